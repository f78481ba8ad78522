/*
 * A thread's state when a timer or a watchpoint sampled it: its registers, and the memory accesses around its
 * instruction.
 */
#pragma once

#include "binary/types/access_plan.h"
#include "model/stacks/resolver.h"

struct sampled_state {
    struct location location;
    const struct access_plan *plan;
    const struct unwind_machine *machine;
    uint64_t registers[GENERAL_REGISTERS + 1]; /* Those that the machine lacks are 0. */
};

/*
 * The architecture whose registers an event's samples have. It is NULL if sampled_state_read cannot use them.
 */
const struct unwind_machine *sampled_state_machine(const struct perf_event_attr *attr);
/* Call resolver_enter for the sample first. Returns false if the sampled code cannot be decoded. */
bool sampled_state_read(struct sampled_state *state, struct planner *planner, struct resolver *resolver,
                        const struct sample *sample);

/*
 * Whether the thread had stalled on this access. A timer sample points just after the instruction that
 * stalled.
 */
static inline bool sampled_state_stalled_on(const struct sampled_state *state,
                                            const struct planned_access *access)
{
    return state->plan->previous_ran && state->plan->previous.size &&
           access->distance == state->plan->previous.distance;
}

#define sampled_state_each_access(access, state)                                                             \
    for (const struct planned_access *access = (state)->plan->nearby;                                        \
         access < (state)->plan->nearby + (state)->plan->count; access++)
