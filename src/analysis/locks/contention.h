/* Computes the result of `report --locks`: each contended lock, who waited for it, and who held it then. */
#pragma once

#include "analysis/locks/lock_kinds.h"
#include "model/filter.h"
#include "model/recording.h"

struct named_stack {
    const char **names; /* Outermost first, with inlined functions. They are interned. */
    uint32_t count;
    /*
     * The number of names up to and including the innermost function of the program's own code. The remaining
     * names belong to the standard libraries.
     */
    uint32_t own_count;
    /*
     * Like `own_count`, but it also counts a library call that shows what the lock is for, such as malloc or
     * fsync.
     */
    uint32_t telling_count;
};

struct stack_share {
    const struct named_stack *stack;
    uint64_t time;
};
typedef VECTOR(struct stack_share) stack_shares;

/*
 * `wait_time` is the sum of the waiters' times. It also equals the sum of the holders' times, `handoff_time`
 * and `unknown_time`. All times are in nanoseconds.
 */
struct contended_lock {
    const char *name; /* NULL if no name was found. */
    enum lock_kind kind;
    int32_t pid;
    uint64_t address;
    uint64_t wait_time, handoff_time;
    uint64_t unknown_time; /* The waiting time during which the holder is not known. */
    /* The waiting time that breakpoints traced. The rest is estimated from polls. */
    uint64_t traced_time;
    bool is_sampled;               /* The estimated part is too large to be ignored. */
    stack_shares waiters, holders; /* Both are sorted with the largest time first. */
};

struct contention {
    VECTOR(struct contended_lock) locks; /* Sorted with the largest `wait_time` first. */
    uint64_t wait_time;                  /* The sum over all locks. */
    struct health health;
    struct strings texts;
    struct arena arena;
};

/* Whether the recording was made with `record --wall`, which contention_find requires. */
bool recording_can_show_locks(const struct recording *recording);
/* Fills in `contention`. Only waiters that pass the filter's commands, pids and tids are counted. */
void contention_find(struct contention *contention, struct recording *recording,
                     const struct sample_filter *filter);
void contention_free(struct contention *contention);
