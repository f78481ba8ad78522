/* One thread's share of building a profile: samples go in, and its own call tree grows. */
#pragma once

#include "analysis/profile/profile.h"
#include "model/filter.h"
#include "model/namer.h"

/* As a time slice: whatever cuts the recording into a few hundred. */
#define TIME_SLICE_TO_FIT UINT64_MAX
enum { FITTED_SLICES = 230 };

struct profile_options {
    unsigned context_fields;
    const struct sample_filter *filter; /* or NULL */
    bool no_inlines;
    bool branches;       /* count each recorded branch as a stack: its source, then its target */
    bool leaf_only;      /* callers are of no interest */
    bool inline_leaves;  /* look for inlined calls in samples without a stack too */
    uint64_t max_stack;  /* keep this many of the innermost real frames; 0: all */
    uint64_t time_slice; /* also keep moments of this length; 0: none */
    const char *host;    /* instead of the recorded one, or NULL */
    bool wall_clock;     /* put their times on the wall clock */
};

struct collector {
    const struct profile_options *options;
    struct resolver *resolver;
    struct namer namer;
    struct sample_tally tally;
    struct map task_samples; /* of the first event, by tid and pid; only if `count_by_task` */
    bool count_by_task;

    /* The tree's labels are function ids, and at the top indices into `contexts`. */
    struct call_tree tree;
    VECTOR(struct context) contexts;
    VECTOR(struct moment) moments;

    struct map top_by_context, moment_by_key;
    struct context context; /* of the last sample */
    uint32_t top;
    /* The last stack, outermost first, and the node that each frame led to: neighbours share most of it. */
    uint32_t last_count, last_start;
    struct location last_locations[DEEPEST_STACK];
    uint32_t last_nodes[DEEPEST_STACK];
};

/* Takes over the resolver. */
struct collector *collector_new(struct resolver *resolver, const struct profile_options *options);
void collector_free(struct collector *collector);

/* `moment` is the sample's place in the order of records. `counted`: it enters the health account. */
void collector_add(struct collector *collector, const struct sample *sample, uint64_t moment, bool counted);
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
