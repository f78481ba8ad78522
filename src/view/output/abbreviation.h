/* Shortens a function's name by leaving out the parts that say least about what it does. */
#pragma once

#include "base/output.h"

/*
 * Appends untrusted text, made printable. If it is wider than `columns`, a Java method loses its package and
 * signature, a Go function its import path, and a C++ or Rust function its template arguments. The result may
 * still be too wide.
 */
void output_abbreviated(struct output *out, const char *text, size_t columns);
