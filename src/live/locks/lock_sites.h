/*
 * Finds the addresses of the futex calls with which a running process waits for locks and wakes their
 * waiters. It reads /proc and files, and is not thread-safe.
 */
#pragma once

#include "binary/futex_sites.h"

/* The addresses in the process. They are 0 for a family of locks that the process does not have. */
struct process_sites {
    struct futex_sites families[LOCK_FAMILIES];
};

struct process_sites lock_sites_of(int32_t pid);
