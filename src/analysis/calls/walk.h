/*
 * Follows a call stream with a stack for each thread, divides each call's time, and shows a visitor the calls
 * and interrupts that a selection lets through. Memory depends on threads and depth, not on length.
 */
#pragma once

#include "trace/ftrace/call_stream.h"

/* total = self + children + interrupts + sleep. The last two include those in the children. */
struct call_times {
    uint64_t total, self, children, interrupts, sleep;
};

static inline uint64_t call_net_time(const struct call_times *times)
{
    return times->total - times->interrupts;
}

/* A call or an interrupt. The one around it is the item before it; the outermost stands for the thread. */
struct call {
    struct call_times times; /* complete at its end */
    uint64_t own_sleep;      /* outside its children */
    uint64_t start;          /* or NO_TIME */
    uint64_t serial;         /* the same in every walk of a source */
    uint32_t name, thread;
    uint32_t mark;     /* the visitor's own; begins as 0 */
    int16_t cpu;       /* at its start */
    uint16_t level;    /* for what is inside it: how many selected calls are around */
    uint8_t interrupt; /* enum interrupt_kind: what it is */
    uint8_t context;   /* and what it runs in; for an interrupt, itself */
    bool is_thread;
    bool lacks_start, lacks_end, is_timed;
    bool selected;
    bool in_scope; /* what is inside it may be selected */
};

/* Whether its times can be trusted. */
static inline bool call_is_measured(const struct call *call)
{
    return call->is_timed && !call->lacks_start && !call->lacks_end;
}

/* How many selected calls are around it. */
static inline unsigned call_depth(const struct call *call)
{
    return call[-1].level;
}

/* Empty lists and zeroes let everything through. */
struct call_selection {
    text_list functions; /* globs: these and what they call */
    text_list comms;
    int_vector tids, cpus;
    uint64_t max_depth;
    uint64_t min_duration; /* this and `cpus` are for visitors to apply, with the functions below */
    bool no_interrupts;
};

bool selection_has_cpu(const struct call_selection *selection, int cpu);

/* For a selected call that has ended. */
static inline bool selection_counts(const struct call_selection *selection, const struct call *call)
{
    return call->times.total >= selection->min_duration &&
           (!selection->cpus.count || selection_has_cpu(selection, call->cpu));
}

/* Any member may be NULL. For a leaf, `begin` and `end` get the same event. */
struct call_visitor {
    void (*begin)(void *context, struct call *call, const struct call_event *event);
    void (*end)(void *context, struct call *call, const struct call_event *event);
    /* A note, sleep or gap inside this call, which may be the thread. */
    void (*remark)(void *context, struct call *inside, const struct call_event *event);
    void *context;
    const int *stop; /* the walk ends early once this is other than 0 */
    bool wants_text;
};

void calls_walk(struct call_source *source, const struct call_selection *selection,
                const struct call_visitor *visitor);
/* The same for events that were kept from a run of the source. */
void calls_walk_events(const struct call_source *source, const struct call_event *events, size_t count,
                       const struct call_selection *selection, const struct call_visitor *visitor);

/* Tells whether names match any of some globs, and remembers. */
struct name_matcher {
    const text_list *globs;
    VECTOR(uint8_t) verdicts;
};

bool name_matches(struct name_matcher *matcher, const struct call_source *source, uint32_t name);
