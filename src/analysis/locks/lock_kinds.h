/*
 * Decides from a futex call and its stack whether the futex belongs to a lock, and finds the lock's address.
 */
#pragma once

#include "model/names/namer.h"

enum lock_kind {
    LOCK_UNDECIDED, /* The functions have no names, or unknown ones. */
    LOCK_NONE,      /* A condition variable, a semaphore, a barrier or a join: a wait for work. */
    LOCK_MUTEX,
    LOCK_RUST_MUTEX,
    LOCK_GLIBC_RWLOCK,
    LOCK_RUST_READING,
    LOCK_RUST_WRITING,
};

/* Recognises the kind by function names. `frames` are those of a waiting thread, innermost first. */
enum lock_kind lock_kind_of_stack(struct namer *namer, const struct location *frames, size_t count);
/*
 * Returns the address of the lock that contains the futex. They can differ, because a reader-writer lock has
 * several futexes. `value` is the value that the futex call expected.
 */
uint64_t lock_address_of(enum lock_kind kind, uint64_t futex, uint32_t value);
/* Returns "mutex" or "rwlock". */
const char *lock_kind_name(enum lock_kind kind);
