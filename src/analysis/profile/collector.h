/* One thread's share of building a profile: samples go in, and its own call tree grows. */
#pragma once

#include "analysis/profile/profile.h"
#include "model/filter.h"
#include "model/names/namer.h"

/* As a time slice: whatever cuts the recording into a few hundred. */
#define TIME_SLICE_TO_FIT UINT64_MAX

struct profile_options {
    unsigned context_fields;
    const struct sample_filter *filter; /* or NULL */
    bool no_inlines;
    bool branches;       /* count each recorded branch as a stack: its source, then its target */
    bool leaf_only;      /* callers are of no interest */
    bool skips_stacks;   /* nor is how many stacks are cut, so they are not read */
    bool inline_leaves;  /* look for inlined calls in samples without a stack too */
    uint64_t max_stack;  /* keep this many of the innermost real frames; 0: all */
    uint64_t time_slice; /* also keep time buckets of this length; 0: none */
    bool by_name;        /* order the result by name */
    bool wall_clock;     /* put their times on the wall clock */
};

struct collector {
    const struct profile_options *options;
    struct resolver *resolver;
    struct namer namer;
    struct sample_tally tally;
    /* The sum of the periods, by task_key and the event's `profile_index`. Only if `sums_by_task`. */
    struct map task_periods;
    bool sums_by_task;

    /* The tree's labels are function ids, and at the top indices into `contexts`. */
    struct call_tree tree;
    VECTOR(struct context) contexts;
    struct time_bucket_counter time_buckets;

    struct map caller_labels;  /* by location, plus one: of those callers that are not inlined code */
    struct map known_contexts; /* by digest: the index, above the top node */
    struct context context;    /* of the last sample, */
    uint32_t context_index, top;
    struct {
        uint32_t count, start;
        struct location locations[DEEPEST_STACK]; /* outermost first */
        uint32_t ends[DEEPEST_STACK];             /* of each location's labels, as it may be inlined code */
        u32_vector labels, nodes;
    } last; /* stack, which its neighbours mostly share */
};

static inline uint64_t task_key(int32_t pid, int32_t tid)
{
    return (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid;
}

/* Takes over the resolver. */
struct collector *collector_new(struct resolver *resolver, const struct profile_options *options);
void collector_free(struct collector *collector);
/* Drops the stacks, and keeps the names and the tally. */
void collector_restart(struct collector *collector);

/* `order_time` is the sample's place in the order of records. `counted`: it enters the health account. */
void collector_add(struct collector *collector, const struct sample *sample, uint64_t order_time,
                   bool counted);
/*
 * Takes the samples without stacks that follow, for as long as they are of the last sample's event and task
 * and the caches know their address. That is nearly all of them, at a quarter of the cost.
 */
void collector_skim(struct collector *collector, const struct events *events, struct cursor *records);
/* As collector_add, for a sample whose stack the resolver already holds. */
void collector_add_walked(struct collector *collector, const struct sample *sample, struct weight weight);
/* Forgets the names of locations, after the machine's JIT code or binaries have changed. */
void collector_forget_names(struct collector *collector);

/* Moves what was collected into the profile. `events` gives the profile's event for each of the samples'. */
void collector_drain(struct collector *collector, struct profile *profile, const uint32_t *events,
                     const char *host);
