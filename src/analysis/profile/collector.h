/*
 * Turns samples into a call tree. Each worker thread has a collector of its own, so that they share nothing.
 * At the end, collector_drain merges each into the profile.
 */
#pragma once

#include "analysis/profile/leaf_counts.h"
#include "analysis/profile/profile.h"
#include "model/filter.h"
#include "model/names/namer.h"

/* A value for `time_slice` that chooses the shortest slices whose data still fit into an HTML page. */
#define TIME_SLICE_TO_FIT UINT64_MAX

struct profile_options {
    unsigned context_fields;            /* bits of enum context_field */
    const struct sample_filter *filter; /* or NULL */
    bool no_inlines;
    bool branches;      /* Count each recorded branch as a stack of its source and its target. */
    bool leaf_only;     /* Keep only the innermost frame of each stack. */
    bool skips_stacks;  /* Do not even unwind stacks to count the truncated ones. */
    bool inline_leaves; /* Look for inlined calls also in samples without a stack. */
    /* Make a frame for each source line. For samples without stacks, this also needs `inline_leaves`. */
    bool with_lines;
    bool full_paths;    /* Name source files by their paths. */
    bool with_timeline; /* Fill in the profile's `histogram`, if the input is a single recording. */
    /* Keep this many innermost frames, not counting inlined ones. 0 keeps all. */
    uint64_t max_stack;
    uint64_t time_slice; /* If not 0, also keep time buckets of this length. */
    bool by_name;        /* Order the result by name. */
    bool wall_clock;     /* Convert the times of the buckets to the wall clock. */
    /* If not NULL, a recording's samples are also counted here, by instruction. */
    struct leaf_counts *leaves;

    /* These are about the event "wall". */
    /* The only event that is wanted, or NULL. If it names another event, no wall time is made. */
    const char *event;
    unsigned wall_fields;       /* Wall time distinguishes these too, besides `context_fields`. */
    bool needs_wall;            /* Make wall time even from a recording that has only switch records. */
    bool keeps_sources_of_wall; /* Also add the events from which wall time is made. */
    bool drops_idle;            /* Leave out the threads that waited for work all along. */
    bool compares_runs;         /* Name only the kind of each wait, and not its object. */
};

struct collector {
    const struct profile_options *options;
    struct resolver *resolver;
    struct namer namer;
    struct sample_tally tally;
    /* The sum of the periods, by task_key and the event's `profile_index`. Only if `sums_by_task`. */
    struct map task_periods;
    bool sums_by_task;
    struct leaf_counter *leaves; /* or NULL */

    /* The tree's labels are function ids, and at the top indices into `contexts`. */
    struct call_tree tree;
    VECTOR(struct context) contexts;
    struct time_bucket_counter time_buckets;
    /*
     * The histogram uses the samples' event indexes, and not the profile's. It stays empty until it is given
     * an axis.
     */
    struct time_histogram histogram;

    /* Maps the location of a caller that is not inlined code to its label plus one. */
    struct map caller_labels;
    struct map known_contexts; /* maps a context's digest to its index << 32 | its top node */
    /* The context of the previous sample. */
    struct context context;
    uint32_t context_index, top;
    /* The event of the previous sample if the filter rejected it, or NULL. */
    const struct event *rejected_event;
    /* The previous stack. The next one usually begins with the same frames. */
    struct {
        uint32_t count;
        uint32_t start;                           /* the node below which it was inserted */
        struct location locations[DEEPEST_STACK]; /* outermost first */
        /* Where each location's labels end. Inlined code has several. */
        uint32_t ends[DEEPEST_STACK];
        u32_vector labels, nodes;
    } last;
};

static inline uint64_t task_key(int32_t pid, int32_t tid)
{
    return (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid;
}

/* Takes ownership of the resolver. */
struct collector *collector_new(struct resolver *resolver, const struct profile_options *options);
void collector_free(struct collector *collector);
/* Drops the stacks, and keeps the names and the tally. */
void collector_restart(struct collector *collector);

/*
 * Adds a sample. `order_time` comes from recording_order_time. If `counted`, the sample also goes into the
 * tally for the health notes.
 */
void collector_add(struct collector *collector, const struct sample *sample, uint64_t order_time,
                   bool counted);
/*
 * A fast path that adds the next samples in `records`, for as long as they have no stack and have the same
 * event and task as the previous sample. That applies to nearly all samples without stacks, and takes a
 * quarter of the usual time.
 */
void collector_skim(struct collector *collector, const struct events *events, struct cursor *records);
/* Whether collector_add leaves the stack of such a sample in the resolver. */
bool collector_walks(const struct collector *collector, const struct sample *sample);
/* As collector_add, for a sample whose stack the resolver already holds. */
void collector_add_walked(struct collector *collector, const struct sample *sample, struct weight weight);
/*
 * Returns the node of a sample's stack, and gives it no weight. The resolver must have entered the sample's
 * task. If `counted`, the sample's names go into the tally.
 */
uint32_t collector_find_stack(struct collector *collector, const struct sample *sample, bool counted);
/* Forgets the names of locations, after the machine's JIT code or binaries have changed. */
void collector_forget_names(struct collector *collector);

/* Moves what was collected into the profile. `events` maps the samples' event indexes to the profile's. */
void collector_drain(struct collector *collector, struct profile *profile, const uint32_t *events,
                     const char *host);
