/*
 * Works out which memory a thread was accessing when it was sampled. For a sampled address, an access plan
 * lists the accesses that certainly came just before and those that certainly come next. Their addresses are
 * expressions of the sampled registers, so one plan serves every sample at that address.
 */
#pragma once

#include "base/map.h"
#include "binary/binary.h"
#include "binary/code.h"

/* An address as a constant plus two registers, each times a factor. An unused term has the factor 0. */
struct linear {
    uint64_t constant, factors[2];
    uint8_t registers[2];
    bool known; /* False if the address cannot be expressed in this way. */
};

struct planned_access {
    struct linear address;
    int32_t distance; /* in bytes, from the sampled instruction to the one that accesses */
    uint8_t size;
    bool reads, writes, on_stack;
};

struct access_plan {
    /* The access of the instruction before the sampled one. Its size is 0 if that touches no memory. */
    struct planned_access previous;
    /* No jump leads to the sampled instruction, so the previous one was the last to run. */
    bool previous_ran;
    uint32_t count;
    /* The accesses with known addresses. They include `previous` if it ran. */
    struct planned_access nearby[];
};

/* Caches decoded functions and plans. A zeroed struct is empty. It is not thread-safe. */
struct planner {
    struct map functions, plans;
    struct arena arena;
};

/* Returns NULL if no instruction of a known function starts at `address`. */
const struct access_plan *planner_plan(struct planner *planner, struct binary *binary, uint64_t address);
void planner_free(struct planner *planner);

/* Evaluates an address. `registers` holds the general registers, followed by the load bias. */
static inline uint64_t linear_value(const struct linear *linear, const uint64_t *registers)
{
    return linear->constant + linear->factors[0] * registers[linear->registers[0]] +
           linear->factors[1] * registers[linear->registers[1]];
}
