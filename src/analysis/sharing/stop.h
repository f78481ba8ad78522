/* A thread that a timer or a watchpoint stopped: its registers, and the accesses around its instruction. */
#pragma once

#include "binary/access_plan.h"
#include "model/stacks/resolver.h"

struct stop {
    struct location location;
    const struct access_plan *plan;
    uint64_t registers[GENERAL_REGISTERS + 1];
};

/* Whether an event's samples have what stop_read needs. */
bool stop_is_in_samples(const struct perf_event_attr *attr);
/* The resolver must have entered the sample. False if its code cannot be decoded. */
bool stop_read(struct stop *stop, struct planner *planner, struct resolver *resolver,
               const struct sample *sample);

/* A sample lands just after the instruction that stalled. */
static inline bool stop_stalled_on(const struct stop *stop, const struct planned_access *access)
{
    return stop->plan->previous_ran && stop->plan->previous.size &&
           access->distance == stop->plan->previous.distance;
}

#define stop_each_access(access, stop)                                                                       \
    for (const struct planned_access *access = (stop)->plan->nearby;                                         \
         access < (stop)->plan->nearby + (stop)->plan->count; access++)
