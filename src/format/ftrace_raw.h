/*
 * Reads the two things that `trace-cmd report -R` prints differently from the kernel: the fields of a
 * function graph's records, and the flags.
 */
#pragma once

#include "format/ftrace_text.h"

/*
 * Parses fields such as "func=vfs_read depth=2 overrun=0 calltime=cfdc660f7 rettime=cfdc76588". The line's
 * time must be set already. Returns false if they name no function.
 */
bool ftrace_parse_raw_call(struct bytes fields, struct ftrace_line *line);
/*
 * Converts hex flags such as "0x9" to ftrace's usual column of flags, such as "..h". Only the character for
 * the interrupt context is set.
 */
const uint8_t *ftrace_raw_flags_column(struct bytes digits);
