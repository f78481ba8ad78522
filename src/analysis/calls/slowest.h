/* The slowest calls of some functions, each with all that happened inside it. It takes two runs of the
 * source. */
#pragma once

#include "analysis/calls/walk.h"

struct slow_call {
    uint64_t rank_time; /* gross, or net if the selection has no interrupts */
    struct call call;
    VECTOR(struct call_event) events; /* for calls_walk_events */
};

struct slowest_calls {
    VECTOR(struct slow_call) calls; /* slowest first */
    uint64_t candidates;
    struct arena texts;
};

void slowest_calls_find(struct slowest_calls *slowest, struct call_source *source,
                        const struct call_selection *selection, const text_list *functions, size_t count);
void slowest_calls_free(struct slowest_calls *slowest);
