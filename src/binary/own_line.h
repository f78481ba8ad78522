/* Finds the line of the program's own source for an address, skipping code inlined from system headers. */
#pragma once

#include "binary/binary.h"

/*
 * As binary_line_at, but for code inlined from a system library, such as std::atomic, gives the line of the
 * call.
 */
bool binary_own_line_at(struct binary *binary, uint64_t address, struct source_line *line);
