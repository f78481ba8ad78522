/* Finds where a running process's locks sleep and wake. It reads /proc and files, and is not thread-safe. */
#pragma once

#include "binary/futex_sites.h"

/* Addresses in the process. Those of a family that it lacks are 0. */
struct process_sites {
    struct futex_sites families[LOCK_FAMILIES];
};

struct process_sites lock_sites_of(int32_t pid);
