/*
 * Keeps descriptors open without counting them against ulimit -n. That limit applies to each descriptor
 * table, so a sleeping thread, the keeper, holds them in a table of its own. They can no longer be used, but
 * a perf event goes on writing to its ring.
 */
#pragma once

#include "base/vector.h"

struct keeper;

/* Whether ulimit -n has room for this many descriptors, besides those reserved for files. */
bool descriptors_fit(size_t count);
/*
 * Hands the open descriptors to a new keeper, and sets them to -1. Returns NULL, and changes nothing, on
 * failure.
 */
struct keeper *keeper_take(int_vector *descriptors);
/* Ends the keeper's thread, which closes its descriptors. */
void keeper_free(struct keeper *keeper);
