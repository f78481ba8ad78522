/* Demangles C++ and Rust symbol names. */
#pragma once

#include "base/output.h"

/* Appends the name without parameter types or version; a name that is not mangled is appended as it is. */
void demangle(const char *symbol, struct output *out);
