/*
 * Reads what `trace-cmd report -R` prints differently: the fields of a function graph's records, and flags.
 */
#pragma once

#include "format/ftrace_text.h"

/*
 * Parses fields such as "func=vfs_read depth=2 overrun=0 calltime=cfdc660f7 rettime=cfdc76588". The line's
 * time must be set already. Returns false if they name no function.
 */
bool ftrace_parse_raw_call(struct bytes fields, struct ftrace_line *line);
/*
 * Converts the digits of flags such as "0x9" to the usual column of flags, of which only the context is set.
 */
const uint8_t *ftrace_raw_flags_column(struct bytes digits);
