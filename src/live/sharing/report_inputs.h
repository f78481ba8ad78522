/* Adds to a c2c recording what its report needs from this machine: the line size, and the sampled files. */
#pragma once

#include "live/record/recorder.h"

/* The size of this machine's cache lines, in bytes. */
unsigned local_line_size(void);
/* Has the form of the recorder's hook on_finishing, and ignores `context`. */
void report_inputs_add(void *context, struct recorder *recorder, struct recording_file *file);
