/*
 * Names a lock after its static variable or its struct member, as c2c names the members on a cache line. A
 * lock outside static data is found by the type of the pointer that its callers pass to the lock function. It
 * is not thread-safe, and a struct with only `functions` set is empty.
 */
#pragma once

#include "model/names/namer.h"

struct lock_namer {
    struct namer *functions;
    struct map flows;   /* Maps a binary to its `struct type_flow`. */
    struct map statics; /* Maps a binary and a link-time address to a name. */
    struct map calls;   /* Maps a call's location to its `struct lock_argument`. */
    struct strings names;
    struct arena arena;
};

/* Names a lock in static data. Both functions return NULL if they find no name. The namer owns the result. */
const char *lock_name_by_address(struct lock_namer *namer, const struct space *space, uint64_t address,
                                 uint64_t time);
/* Names a lock by its callers. `frames` are those of a thread that takes or releases it, innermost first. */
const char *lock_name_by_callers(struct lock_namer *namer, const struct location *frames, size_t count);
void lock_namer_free(struct lock_namer *namer);
