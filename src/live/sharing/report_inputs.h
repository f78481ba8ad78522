/* Adds to a c2c recording what its report needs from this machine: the line size, and the sampled files. */
#pragma once

#include "live/record/recorder.h"

/* The size of this machine's cache lines, in bytes. */
unsigned local_line_size(void);
/*
 * Adds the line size and the sampled files to the file's appendix. It is meant as the recorder's on_finishing
 * hook, and ignores `context`.
 */
void report_inputs_add(void *context, struct recorder *recorder, struct recording_file *file);
