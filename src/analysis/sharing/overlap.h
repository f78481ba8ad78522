/*
 * Measures for how long threads ran at the same time, since only then can they contend. Time is divided into
 * slots of one sampling period, so a thread that keeps running has a sample in each.
 */
#pragma once

#include "base/vector.h"

/* A thread was sampled on a CPU during a slot. */
struct presence {
    uint64_t slot;
    int32_t pid, tid, cpu;
};

/* A zeroed struct is empty, and ignores samples until it has a slot length. */
struct presences {
    uint64_t slot_length;
    VECTOR(struct presence) list; /* overlap_measure sorts it by slot. */
};

/*
 * The overlap is too small if the threads ran together for less than this share of the time in which they
 * were active. Two threads that have their CPUs to themselves reach over 90%. With one more busy task, they
 * reach 50% at most.
 */
enum { SMALLEST_PERCENT_TOGETHER = 75 };

/* The times are in nanoseconds. They describe the multi-threaded process that ran most. */
struct overlap {
    bool is_known;          /* The samples have times and CPUs, and come at a steady rate. */
    bool is_too_small;      /* The threads ran together so little that contention may have been missed. */
    uint64_t threads, cpus; /* How many threads were sampled, and on how many CPUs. */
    uint64_t running;       /* At least one thread ran. */
    uint64_t active;        /* At least two threads ran, or had run just before and ran again just after. */
    uint64_t together;      /* At least two threads ran, on different CPUs. */
};

ALWAYS_INLINE void presences_add(struct presences *presences, uint64_t time, struct presence seen)
{
    if (!presences->slot_length)
        return;
    const struct presence *last = presences->list.count ? vector_last(&presences->list) : NULL;
    if (last && last->tid == seen.tid && last->cpu == seen.cpu &&
        time - last->slot * presences->slot_length < presences->slot_length)
        return;
    seen.slot = time / presences->slot_length;
    vector_push(&presences->list, seen);
}

/* Measures the overlap, and sorts `presences` by slot. */
struct overlap overlap_measure(struct presences *presences);
/*
 * Whether a thread in `tids`, which must be sorted, ran in the slot of `time`. The thread and the CPU of
 * `own` do not count. Call overlap_measure first.
 */
bool presences_have_other(const struct presences *presences, uint64_t time, struct presence own,
                          const int_vector *tids);
