/*
 * Walks a call stream, keeping a stack for each thread. It divides each call's time into its parts, and
 * passes the selected calls and interrupts to a visitor. Its memory depends on the threads and their depth,
 * not on the length of the trace.
 */
#pragma once

#include "trace/ftrace/call_stream.h"

/*
 * total = self + children + interrupts + sleep. `interrupts` and `sleep` include those inside the children.
 */
struct call_times {
    uint64_t total, self, children, interrupts, sleep;
};

/* A call's time without the interrupts in it. */
static inline uint64_t call_net_time(const struct call_times *times)
{
    return times->total - times->interrupts;
}

/*
 * A call or an interrupt. These lie on their thread's stack, so call[-1] is the enclosing one. The bottom of
 * the stack is a placeholder for the thread itself.
 */
struct call {
    struct call_times times;     /* complete only when the call ends */
    uint64_t own_sleep;          /* the time asleep outside its children */
    uint64_t start;              /* or NO_TIME */
    uint64_t serial;             /* identifies the call in every walk of the same source */
    uint32_t name, thread;       /* indexes into the source's tables */
    uint32_t mark;               /* for the visitor's own use; initially 0 */
    int16_t cpu;                 /* at its start */
    uint16_t level;              /* the number of selected calls that are open, this one included */
    uint8_t interrupt;           /* enum interrupt_kind; INTERRUPT_NONE for a call */
    uint8_t context;             /* the kind of the innermost interrupt that is open, this one included */
    bool is_thread;              /* It is the placeholder at the bottom of the stack. */
    bool lacks_start, lacks_end; /* Its entry, or its exit, is not in the trace. */
    bool is_timed;               /* The trace gives its duration. */
    bool selected;               /* It is passed to the visitor. */
    bool in_scope;               /* The calls inside it may be selected. */
};

/*
 * Whether the call's whole duration is known. The trace gives a function's duration at its exit, so the entry
 * is not needed if the exit names the function. An interrupt's duration is added up from its calls, so it
 * needs both ends.
 */
static inline bool call_is_measured(const struct call *call)
{
    return call->is_timed && !call->lacks_end && (!call->lacks_start || (call->name && !call->interrupt));
}

/* The number of selected calls that enclose it. */
static inline unsigned call_depth(const struct call *call)
{
    return call[-1].level;
}

/* Which calls a walk reports. An empty list or a zero does not restrict anything. */
struct call_selection {
    text_list functions; /* Globs. Matching functions are selected with all that they call. */
    text_list comms;
    int_vector tids, cpus;
    uint64_t max_depth;
    /* The walk ignores this and `cpus`. Visitors apply them with selection_counts. */
    uint64_t min_duration;
    bool no_interrupts;
};

bool selection_has_cpu(const struct call_selection *selection, int cpu);

/* Whether a selected call that has ended also passes `min_duration` and `cpus`. */
static inline bool selection_counts(const struct call_selection *selection, const struct call *call)
{
    return call->times.total >= selection->min_duration &&
           (!selection->cpus.count || selection_has_cpu(selection, call->cpu));
}

/*
 * The time by which a call is ranked among those of its name. An interrupt's is always net of the interrupts
 * nested in it, as in its percentiles.
 */
static inline uint64_t selection_rank_time(const struct call_selection *selection, const struct call *call)
{
    return selection->no_interrupts || call->interrupt ? call_net_time(&call->times) : call->times.total;
}

/* The callbacks of a walk. Any member may be NULL. For a leaf call, `begin` and `end` get the same event. */
struct call_visitor {
    void (*begin)(void *context, struct call *call, const struct call_event *event);
    void (*end)(void *context, struct call *call, const struct call_event *event);
    /*
     * Called for a note, a sleep or lost events. `inside` is the innermost call, or the thread's placeholder.
     */
    void (*remark)(void *context, struct call *inside, const struct call_event *event);
    void *context;
    const int *stop; /* The walk ends early once this is not 0. */
    bool wants_text; /* Events need their `text`. */
};

/* Reads the source from its start, and calls the visitor for what the selection lets through. */
void calls_walk(struct call_source *source, const struct call_selection *selection,
                const struct call_visitor *visitor);
/* As calls_walk, over events that were saved from an earlier walk of the source. */
void calls_walk_events(const struct call_source *source, const struct call_event *events, size_t count,
                       const struct call_selection *selection, const struct call_visitor *visitor);

/* Matches names against globs, and caches the answer for each name. */
struct name_matcher {
    const text_list *globs;
    VECTOR(uint8_t) verdicts;
};

bool name_matches(struct name_matcher *matcher, const struct call_source *source, uint32_t name);
