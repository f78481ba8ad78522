/*
 * A profile is the result of adding up samples. It is one call tree, whose top nodes are contexts (event,
 * thread, and so on) and whose other nodes are frames. It owns all its strings, so it can outlive its
 * recordings.
 */
#pragma once

#include "analysis/profile/grouping.h"
#include "analysis/profile/time_buckets.h"
#include "analysis/profile/time_histogram.h"
#include "model/health/health.h"
#include "model/tasks/thread_state.h"

/* The event that analysis/waits makes. */
#define WALL_EVENT_NAME "wall"

/* A function, as it appears in stacks. */
struct frame {
    const char *name;
    const char *dso, *path; /* the short name and the path of its file */
    uint64_t start;         /* distinguishes functions of the same name in one file */
    const char *file; /* NULL unless the profile has lines, and so a frame for each line of a function */
    uint32_t line;
    uint64_t function_key; /* Set by profile_add_frame. It is the same for all frames of one function. */
    bool inlined, kernel;
    bool is_interpreted; /* Its file is the script that defines it. */
    bool unnamed;        /* No symbol was found, so the name is made up. */
    bool is_root;        /* Threads begin in it, as in _start or main. */
    bool unseen;         /* It stands for CPU time that gave no samples. */
    bool is_cut;         /* It stands for the missing callers of a truncated stack. */
    bool is_managed;     /* It is code of a language runtime, interpreted or compiled just in time. */
    /*
     * In wall time, every stack ends in a frame that marks the thread's state, unless it is the stack of a
     * CPU sample.
     */
    bool marks_state;
    bool is_estimate; /* The time of the stacks that end in this mark is estimated. */
    enum thread_state state;
};

/* The state of the thread in a stack that ends in this frame. */
static inline enum thread_state frame_state(const struct frame *leaf)
{
    return leaf->marks_state ? leaf->state : STATE_RUNNING;
}

enum side { SIDE_BEFORE, SIDE_AFTER, SIDE_COUNT };

/* One input of a comparison. */
struct profile_run {
    const char *name;
    enum side side;
    uint64_t elapsed_time; /* the time that its selected samples cover; 0 if that is not known */
    bool ran_to_end;       /* it covers a command from its start to its exit */
    bool is_filtered, is_folded_text;
    bool lacks_periods;      /* it is text that leaves out the periods of its samples */
    bool lacks_samples;      /* a notable part was lost or throttled, and no row stands for that part */
    double count_per_sample; /* in folded text, an estimate of what one sample adds to a count */
};

enum weight_unit { UNIT_EVENTS, UNIT_NANOSECONDS, UNIT_SAMPLES };

struct profile_event {
    const char *name;
    struct weight total;
    enum weight_unit unit; /* the unit of the periods */
    /*
     * These two are for a pprof input that gives totals but no numbers of samples. They are the unit of the
     * totals, and an estimate of one sample's period.
     */
    const char *unit_name;
    double typical_period;
    bool has_stacks, is_dummy;
    bool is_wall;     /* It has no samples of its own, and its periods are the lengths of intervals. */
    bool is_hidden;   /* Its samples were left out, because another event was chosen or stands for it. */
    bool weighs_time; /* It comes from a trace, so a weight's `samples` are nanoseconds too. */
    /*
     * Set by profile_order_by_name: the mean period of a sample, and whether some stacks' samples differ from
     * it.
     */
    double sample_period;
    /* A few samples of this clock came late and cover several periods. Each counts as that many samples. */
    bool has_late_samples;
    bool has_unequal_periods;
    double periods_per_ns;    /* 0 unless the recording's totals give it */
    uint64_t sample_interval; /* the time between samples that its frequency asks for, or 0 */
    int32_t read_with;        /* the event whose samples carried this one's counts, or -1 */
};

static inline bool profile_event_is_used(const struct profile_event *event)
{
    return event->total.samples || event->total.period;
}

/* Returns the number of samples in a weight. Unseen time counts as the samples that it would have given. */
static inline uint64_t profile_event_samples(const struct profile_event *event, struct weight weight)
{
    return (weight.samples && !event->has_late_samples) || !event->sample_period
               ? weight.samples
               : (uint64_t)MIN((double)weight.period / event->sample_period + 0.5, 0x1p63);
}

/*
 * The weight of one stack as a single number, for every picture and export. It is in samples where all
 * samples weigh the same, and otherwise in the event's unit. Either way, shares equal those of the periods.
 */
static inline uint64_t profile_event_weigh(const struct profile_event *event, struct weight weight)
{
    return event->has_unequal_periods ? weight.period : profile_event_samples(event, weight);
}

/* What profile_event_weigh counts. */
static inline enum weight_unit profile_event_measure(const struct profile_event *event)
{
    if (event->weighs_time)
        return UNIT_NANOSECONDS;
    return event->has_unequal_periods ? event->unit : UNIT_SAMPLES;
}

/* Which frames count as the same. */
enum frame_identity { SAME_FUNCTION, SAME_NAME_AND_FILE, SAME_NAME_AND_INLINING, SAME_NAME };

struct profile {
    VECTOR(struct profile_event) events;
    VECTOR(struct context) contexts;
    VECTOR(struct frame) frames;
    VECTOR(struct profile_run) runs; /* empty unless it is a comparison; new contexts belong to the last */
    struct map builds;       /* the builds of the files that the runs mapped: see comparison_names.c */
    double folded_total;     /* the sum of the counts of all folded text, as written */
    unsigned decimal_places; /* the counts of folded text were multiplied by ten to this power */
    struct call_tree tree;
    /*
     * Empty unless the options ask for them. If they do, only the buckets distinguish threads, and the tree
     * does not. They are in time order after profile_order_by_name.
     */
    time_bucket_list time_buckets;
    uint64_t wall_offset; /* what was added to their times to put them on the wall clock; or 0 */
    uint64_t time_slice;
    struct time_histogram histogram; /* Empty unless the options ask for it. */
    bool has_fractions;              /* Its counts are multiplied by COUNT_FRACTIONS: see profile_absorb. */
    struct weight *totals;           /* by node; set by profile_finish */
    struct health health;
    enum frame_identity identity;
    unsigned lacked_sort_keys; /* a bit for each key for which some input has no data */

    struct strings strings;
    struct map frame_ids, context_ids;
};

void profile_init(struct profile *profile, enum frame_identity identity);
void profile_free(struct profile *profile);
/* Each returns the number of an equal item, or adds one with copies of the strings. */
uint32_t profile_add_frame(struct profile *profile, const struct frame *frame);
uint32_t profile_add_context(struct profile *profile, const struct context *context);
/*
 * In `top`, old weights decay. Most stacks have a single sample, which would be rounded to zero at the first
 * decay. So while weights decay, numbers of samples and of events are multiplied by this. Nanoseconds are
 * fine enough as they are.
 */
enum { COUNT_FRACTIONS = 1 << 10 };
/*
 * Adds `source`'s stacks, with each weight multiplied by `factor`; what rounds to nothing is left out. With a
 * factor between 0 and 1, the profile gets `has_fractions`. Both must have the same events.
 */
void profile_absorb(struct profile *profile, const struct profile *source, double factor);
/* The number of the event with this name, which is added if there is none. */
uint32_t profile_event_named(struct profile *profile, const char *name);
/* The same for the event "wall". */
uint32_t profile_add_wall_event(struct profile *profile);
/* Removes the stacks of the hidden events. */
void profile_drop_hidden_events(struct profile *profile);
/* Computes the totals, once all weights are in. */
void profile_finish(struct profile *profile);
/*
 * Does what profile_finish does, and also renumbers the contexts, frames and nodes in the order of their
 * names. The numbers then do not depend on which worker thread saw an item first. No stack may be added
 * afterwards.
 */
void profile_order_by_name(struct profile *profile);

static inline const struct frame *profile_frame_of(const struct profile *profile, uint32_t node)
{
    return &profile->frames.items[profile->tree.nodes.items[node].label];
}

/* For a top node. */
static inline const struct context *profile_context_of(const struct profile *profile, uint32_t node)
{
    return &profile->contexts.items[profile->tree.nodes.items[node].label];
}

/* Only for a comparison. */
static inline enum side profile_side_of(const struct profile *profile, const struct context *context)
{
    return profile->runs.items[context->run].side;
}

static inline bool profile_is_top(const struct profile *profile, uint32_t node)
{
    return !profile->tree.nodes.items[node].parent;
}

/* Replaces `path` by the nodes from `node` up to and including its top node. */
void profile_path(const struct profile *profile, uint32_t node, u32_vector *path);
/* The node of the function into which a node's frame was inlined, or else the node itself. */
uint32_t profile_host_of(const struct profile *profile, uint32_t node);
/*
 * Returns the node that gets a stack's weight as its self time. As in perf, inlined code belongs to the
 * function into which it was inlined, unless `keeps_inlined`. A wait belongs to its wait site
 * (analysis/waits/wait_site.h).
 */
uint32_t profile_owner_of(const struct profile *profile, uint32_t leaf, bool keeps_inlined);
struct frame frame_of_function(const struct function *function);
/* Unlike a frame's address, this is the same for equal frames of different profiles. */
uint64_t frame_hash(const struct frame *frame);
int frame_compare(const struct frame *a, const struct frame *b);
/* How many events have any weight. */
size_t profile_used_events(const struct profile *profile);
/* The first event whose periods add up to more than 0, or else event 0. */
uint32_t profile_first_used_event(const struct profile *profile);
