/*
 * What the kernel addresses in an event point at: functions, from kallsyms, and constant strings, from
 * tracefs's printk_formats. The results point into the two texts.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct kernel_function {
    uint64_t address;
    uint64_t end; /* the address of the next symbol */
    struct bytes name;
};

struct kernel_addresses {
    VECTOR(struct kernel_function) functions; /* in the order of their addresses */
    VECTOR(struct bytes) strings;
    struct map string_indices; /* from an address to its index in `strings`, plus one */
};

/* Either text may be empty. */
void kernel_addresses_init(struct kernel_addresses *addresses, struct bytes kallsyms,
                           struct bytes printk_formats);
void kernel_addresses_free(struct kernel_addresses *addresses);
/* These return NULL if nothing is known at the address. */
const struct kernel_function *kernel_addresses_function(const struct kernel_addresses *addresses,
                                                        uint64_t address);
const struct bytes *kernel_addresses_string(const struct kernel_addresses *addresses, uint64_t address);
