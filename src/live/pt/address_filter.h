/*
 * Parses perf's address filters, "filter|start|stop|tracestop START [/ SIZE] [@FILE]", and resolves their
 * symbols.
 */
#pragma once

#include "base/error.h"

/*
 * Returns the filter as the kernel takes it, with numbers and absolute paths, or NULL. The caller frees it.
 */
char *address_filter_resolve(const char *text, struct error *error);
