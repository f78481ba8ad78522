/*
 * The totals that a recorder gets from the kernel, independently of the samples, and the other facts about
 * its run that no record holds. Health checks the samples against them. docs/formats.md describes how they
 * are stored (BLOCK_ACCOUNT and BLOCK_UNSAMPLED). All times are nanoseconds, and all zeroes is "no totals".
 */
#pragma once

#include "base/cursor.h"
#include "base/output.h"
#include "base/vector.h"

/* This and account_totals are stored as lists of numbers in member order, so add members at the end. */
struct event_account {
    uint64_t count;
    uint64_t enabled;      /* the time for which the event should have counted */
    uint64_t running;      /* the part of that time in which it had a counter */
    uint64_t timer_period; /* the period of a clock event, as it was opened */
    uint64_t given_up;     /* the attributes without which it was opened: bits of `enum concession` */
};

struct account_totals {
    uint64_t cpu_time;       /* the CPU time that the targets used; 0 if it is not known */
    uint64_t kernel_time;    /* the part of it spent in the kernel, estimated from the scheduler's ticks */
    uint64_t kernel_refused; /* 1 if the user may not sample the kernel */
    uint64_t paranoid_plus_one;
    uint64_t stack_size; /* the size of the stack copies that were unwound */
    uint64_t lost_side_band, resynchronisations;
    uint64_t max_sample_rate;
    uint64_t is_snapshot; /* 1 for a flight recorder's snapshot */

    uint64_t elapsed_time;   /* the time with sampling enabled; 0 in older files, which lack it */
    uint64_t cpu_time_error; /* how far `cpu_time` may be off */
    /* Three parts of `cpu_time` in which no event was enabled. */
    uint64_t forbidden_time; /* in processes that the user may not sample */
    uint64_t detached_time;  /* in processes whose events the kernel removed at exec */
    uint64_t eventless_time; /* the rest, which is mostly spent in exit and in context switches */
    uint64_t stolen_time;    /* at most this much of `cpu_time` was taken by the hypervisor */
    uint64_t threads;        /* how many threads were followed */
    uint64_t cpus;
    uint64_t is_system_wide;
    uint64_t ran_to_end; /* 1 if the totals cover a launched command from its exec to its exit */
    /* Processes that outlived the command, and how many of them were runnable then. */
    uint64_t survivors, runnable_survivors;
    uint64_t runnable_time; /* how long the main threads of the targets waited for a CPU */
    /*
     * The part of `cpu_time` that may have been in user space or in the kernel, because its processes were
     * gone before their tick counts could be read. `kernel_time` includes none of it.
     */
    uint64_t unsplit_time;
    /*
     * How many samples had a stack that was deeper than the kernel's copy. They are counted by the
     * outcome of the deeper read, which reads the rest from the process.
     */
    uint64_t deep_stacks_read, deep_stacks_missed;
    uint64_t deep_stacks_refused; /* The user may not read the process. */
    uint64_t aliased_per_million; /* The share of the samples so far that were misplaced: see aliasing.h. */
    /* The samples in interpreted code, by what became of their interpreted frames (enum capture_outcome). */
    uint64_t interpreted_captured, interpreted_missed, interpreted_refused;
    uint64_t interpreted_unknown_version, interpreted_unknown_build;
};

enum unsampled_cause { UNSAMPLED_FORBIDDEN = 1, UNSAMPLED_DETACHED = 2 };

/* The processes of one name that had no events, for one cause. */
struct unsampled_program {
    enum unsampled_cause cause;
    int32_t pid; /* the pid of the first of them */
    uint64_t processes;
    uint64_t cpu_time; /* the CPU time that they were seen to use, which is a lower bound */
    char name[16];
};
typedef VECTOR(struct unsampled_program) unsampled_programs;

struct account {
    struct account_totals totals;
    VECTOR(struct event_account) events;
    unsampled_programs unsampled;
};

/* Appends the account's blocks to those of an appendix. */
void account_write(const struct account *account, struct output *blocks);
void account_read(struct account *account, struct bytes blocks);
void account_free(struct account *account);

/* All zeroes for an event of which nothing was stored. */
static inline struct event_account account_of_event(const struct account *account, size_t index)
{
    return index < account->events.count ? account->events.items[index] : (struct event_account){0};
}

/*
 * Whether the totals cover exactly the time that the samples cover. In older files, a snapshot's totals do
 * not.
 */
static inline bool account_has_totals(const struct account *account)
{
    return account->totals.elapsed_time || (account->totals.cpu_time && !account->totals.is_snapshot);
}
