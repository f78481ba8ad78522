/* Writes command lines for people to read. Each argument ends in a zero byte, as in /proc/PID/cmdline. */
#pragma once

#include "base/output.h"

/* Appends the arguments as a shell would need them typed. */
void command_text_quote(struct output *out, struct bytes arguments);
/*
 * The same in about `columns`. A command line that is longer keeps the program's name, then its source files,
 * and then what else fits from the left, with "..." for each gap.
 */
void command_text_abbreviate(struct output *out, struct bytes arguments, size_t columns);
