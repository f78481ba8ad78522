/*
 * Finds the slowest calls of some functions, each with everything that happened inside it. The source is read
 * twice: first to rank the calls, then to collect their events.
 */
#pragma once

#include "analysis/calls/walk.h"

struct slow_call {
    uint64_t rank_time; /* See selection_rank_time. */
    struct call call;
    VECTOR(struct call_event) events; /* for calls_walk_events */
};

struct slowest_calls {
    VECTOR(struct slow_call) calls; /* slowest first */
    uint64_t candidates;            /* how many calls were ranked */
    struct arena texts;
};

/* Finds the `count` slowest calls of the functions that match one of the globs in `functions`. */
void slowest_calls_find(struct slowest_calls *slowest, struct call_source *source,
                        const struct call_selection *selection, const text_list *functions, size_t count);
void slowest_calls_free(struct slowest_calls *slowest);
