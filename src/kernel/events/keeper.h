/*
 * Keeps files open without their counting against ulimit -n, which applies to each table of descriptors: a
 * waiting thread holds them in a table of its own. They cannot be used any more, but a perf event goes on.
 */
#pragma once

#include "base/vector.h"

struct keeper;

/* Whether the limit has room for this many descriptors besides the usual ones. */
bool descriptors_fit(size_t count);
/* Takes over the open ones, which become -1. NULL, with nothing changed, if it cannot. */
struct keeper *keeper_take(int_vector *descriptors);
/* Closes them. */
void keeper_free(struct keeper *keeper);
