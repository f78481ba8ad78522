/*
 * Works out which memory a thread was accessing when it was sampled. For a sampled address, an access plan
 * lists the accesses that certainly came just before and those that certainly come next. Their addresses are
 * expressions of the sampled registers, so one plan serves every sample at that address.
 */
#pragma once

#include "base/map.h"
#include "binary/binary.h"
#include "binary/code.h"

/* Added to a register's number in a term, it stands for the lower 32 bits, as a signed number. */
enum { LOWER_HALF = 0x80 };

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
    uint8_t base; /* the register that the instruction adds its offset to, or NO_REGISTER */
    bool reads, writes;
};

struct access_plan {
    /* The access of the instruction before the sampled one. Its size is 0 if that touches no memory. */
    struct planned_access previous;
    struct planned_access current; /* the same for the sampled instruction, which has not yet run */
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
    uint64_t sum = linear->constant;
    for (size_t term = 0; term < 2; term++) {
        uint64_t value = registers[linear->registers[term] & ~LOWER_HALF];
        sum +=
            linear->factors[term] * (linear->registers[term] & LOWER_HALF ? (uint64_t)(int32_t)value : value);
    }
    return sum;
}
