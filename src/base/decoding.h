/*
 * Undoes what was done to a file to store or send it: gzip, zstd, and the UTF-16 in which Windows PowerShell
 * saves a program's output. It also removes the line numbers and times that `cat -n` and logs put before each
 * line. The result goes to a spool, so it need not fit in memory.
 */
#pragma once

#include "base/error.h"

/*
 * Replaces a mapping from file_map with one of its decoded contents, if it is encoded. `name` stands for it
 * in errors. If its end is missing, this keeps what comes before, and sets `*is_truncated`.
 */
bool input_decode(struct bytes *mapped, const char *name, bool *is_truncated, struct error *error);
/* Fails, naming the cause, if the contents are in a form that input_decode leaves alone, such as xz. */
bool input_check_form(struct bytes contents, const char *name, struct error *error);
