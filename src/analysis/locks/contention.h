/* The answer of `report --locks`: each contended lock, who waited for it, and who held it meanwhile. */
#pragma once

#include "analysis/locks/lock_kinds.h"
#include "model/filter.h"
#include "model/recording.h"

struct named_stack {
    const char **names; /* Outermost first, with inlined functions. They are interned. */
    uint32_t count;
    uint32_t own_count;     /* The names after this many are those of the standard libraries. */
    uint32_t telling_count; /* The same, but it includes a call such as malloc or fsync that is no lock
                               function. */
};

struct stack_share {
    const struct named_stack *stack;
    uint64_t time;
};
typedef VECTOR(struct stack_share) stack_shares;

/* `wait_time` is the sum of the waiters' times. It is also that of the holders', `handoff_time` and
 * `unknown_time`. */
struct contended_lock {
    const char *name; /* or NULL */
    enum lock_kind kind;
    int32_t pid;
    uint64_t address;
    uint64_t wait_time, handoff_time;
    uint64_t unknown_time;         /* Its holder is not known. */
    uint64_t traced_time;          /* The rest comes from polls, and is an estimate. */
    bool is_sampled;               /* That rest is too large to be ignored. */
    stack_shares waiters, holders; /* The largest first. */
};

struct contention {
    VECTOR(struct contended_lock) locks; /* The longest wait first. */
    uint64_t wait_time;
    struct health health;
    struct strings texts;
    struct arena arena;
};

/* Whether it was made with `record --wall`, as the next function needs. */
bool recording_can_show_locks(const struct recording *recording);
/* The filter's commands, pids and tids choose the waiters. */
void contention_find(struct contention *contention, struct recording *recording,
                     const struct sample_filter *filter);
void contention_free(struct contention *contention);
