/*
 * Which memory a thread was touching when it was stopped at an address, in terms of its registers at that
 * moment: the accesses that certainly came just before, and those that certainly come next.
 */
#pragma once

#include "base/map.h"
#include "binary/binary.h"
#include "binary/code.h"

/* constant + the sum of two registers, each times a factor. An unused term has the factor 0. */
struct linear {
    uint64_t constant, factors[2];
    uint8_t registers[2];
    bool known;
};

struct planned_access {
    struct linear address;
    int32_t distance; /* from the sampled instruction to its instruction */
    uint8_t size;
    bool reads, writes, on_stack;
};

struct access_plan {
    /* The instruction that lies before the sampled instruction; its size is 0 if it touches no memory. */
    struct planned_access previous;
    bool previous_ran; /* no jump leads to the sampled instruction, so that instruction was the last to run */
    uint32_t count;
    struct planned_access nearby[]; /* those with known addresses, `previous` among them if it ran */
};

/* Remembers functions and plans. All zeroes is empty. One thread at a time. */
struct planner {
    struct map functions, plans;
    struct arena arena;
};

/* NULL if no instruction of a known function starts at `address`. */
const struct access_plan *planner_plan(struct planner *planner, struct binary *binary, uint64_t address);
void planner_free(struct planner *planner);

/* `registers` are the general ones, then the load bias. */
static inline uint64_t linear_value(const struct linear *linear, const uint64_t *registers)
{
    return linear->constant + linear->factors[0] * registers[linear->registers[0]] +
           linear->factors[1] * registers[linear->registers[1]];
}
