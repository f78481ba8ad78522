/*
 * While recording, opens and identifies the file of each new mapping, before the process exits or the file
 * changes.
 */
#pragma once

#include "model/tasks/machine.h"

/*
 * Call this before applying a MMAP2 record. It opens the file at once, and completes the record's identity so
 * that a reader can tell this version of the file, or this process image's memory, from all others.
 */
void machine_capture(struct machine *machine, struct side_band *record);
