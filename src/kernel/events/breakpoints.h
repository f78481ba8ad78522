/*
 * Sets hardware instruction breakpoints on all threads of a target, present and future. They are opened
 * disabled, before the addresses are known, and are aimed (given their addresses) later. All processes of the
 * target get the same addresses. Each breakpoint takes one of a thread's four debug registers even while it
 * is disabled. A zeroed struct is closed.
 */
#pragma once

#include "kernel/events/ring.h"
#include "kernel/tasks/target.h"

enum { BREAKPOINTS = 3 };

struct breakpoints {
    struct perf_event_attr attr;
    VECTOR(struct ring) rings; /* One for each of the target's CPUs. */
    int_vector descriptors[BREAKPOINTS];
    uint64_t addresses[BREAKPOINTS]; /* 0 for one that has not been aimed. */
};

/*
 * `model` gives the layout of the samples and their clock, apart from the size of the stack copy, which is
 * chosen to suit the rings. A ring is readable after every `hits_per_wakeup` samples. Returns 0 or an errno,
 * which is ENOSYS for a kernel that is too old, and ENOMEM if the rings do not fit.
 */
int breakpoints_open(struct breakpoints *set, const struct perf_event_attr *model,
                     const struct target *target, unsigned hits_per_wakeup);
/* Sets a breakpoint's address, and leaves it disabled. The address 0 takes it out of use. */
void breakpoints_aim(struct breakpoints *set, size_t index, uint64_t address);
/* Enables or disables the breakpoints that have an address. That interrupts each running thread. */
void breakpoints_enable(const struct breakpoints *set, bool enabled);
void breakpoints_close(struct breakpoints *set);

/* The locked memory that full-size rings need for this many CPUs. */
size_t breakpoints_locked_size(size_t cpu_count);
