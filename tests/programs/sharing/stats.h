/* Two counters that share a line, and two ways for threads to use one each. */
#pragma once

#include "harness.h"

struct stats {
    long rx;
    int unused;
    APART long tx;
};

static inline void count_atomically(void *object, int thread)
{
    struct stats *stats = object;
    if (thread % 2) {
        REPEAT BUMP(stats->rx);
    } else {
        REPEAT BUMP(stats->tx);
    }
}

static inline void count_plainly(void *object, int thread)
{
    struct stats *stats = object;
    if (thread % 2) {
        REPEAT stats->rx++;
    } else {
        REPEAT stats->tx++;
    }
}
