/* Keeps the average cost of some recurring work to a share of one CPU, while allowing it a burst. */
#pragma once

#include "base/memory.h"

struct cpu_budget {
    uint64_t time_per_cost; /* The work may use one part in this many of a CPU. */
    uint64_t burst;         /* This much CPU time may be used at once, after a pause. */
    uint64_t paid_until;    /* The time by which the work so far is within its share. */
};

/* Records that the work has just used `cost` of CPU time. */
static inline void cpu_budget_charge(struct cpu_budget *budget, uint64_t now, uint64_t cost)
{
    budget->paid_until = MAX(budget->paid_until, now) + cost * budget->time_per_cost;
}

/* How much of the burst is used up at present, in CPU time. */
static inline uint64_t cpu_budget_debt(const struct cpu_budget *budget, uint64_t now)
{
    return subtract_saturating(budget->paid_until, now) / budget->time_per_cost;
}

/* How long the work must wait before it goes on; 0 if it need not. */
static inline uint64_t cpu_budget_delay(const struct cpu_budget *budget, uint64_t now)
{
    return subtract_saturating(cpu_budget_debt(budget, now), budget->burst) * budget->time_per_cost;
}
