/* perf's address filters, "filter|start|stop|tracestop START [/ SIZE] [@FILE]", which may name symbols. */
#pragma once

#include "base/error.h"

/* The filter as the kernel takes it, with numbers and absolute paths; to be freed. NULL on failure. */
char *address_filter_resolve(const char *text, struct error *error);
