/* The source line that a program's author would look for. */
#pragma once

#include "binary/binary.h"

/* As binary_line_at, but code inlined from a system library, such as std::atomic, counts where it was called.
 */
bool binary_own_line_at(struct binary *binary, uint64_t address, struct source_line *line);
