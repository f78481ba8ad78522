/*
 * Decides at which futex calls the breakpoints that trace locks are set. Every process has its libraries at
 * other addresses, and an armed breakpoint makes each sleep cost more. So breakpoints are set for a process
 * and a family of locks only after a poll has found one of its threads waiting for such a lock. There are
 * three breakpoints. Two trace either pthread mutexes or glibc's internal locks, and the third traces the
 * locks that call syscall(). This module is not thread-safe, and a zeroed struct sets no breakpoint.
 */
#pragma once

#include "base/map.h"
#include "format/waits/wait_records.h"
#include "kernel/events/breakpoints.h"
#include "live/locks/lock_sites.h"

/* A poll has found a thread of this process in a futex call that may be waiting for a lock. */
struct lock_notice {
    int32_t pid;
    uint64_t return_address; /* the return address of the system call; 0 if the process may not be read */
};

/*
 * A channel is the breakpoints that trace one family of locks in one process. PAIR_CHANNEL has two, for the
 * wait and the wake. SYSCALL_CHANNEL has one, in syscall().
 */
enum { PAIR_CHANNEL, SYSCALL_CHANNEL, CHANNELS };

struct lock_aim {
    struct aim_channel {
        enum lock_family family;
        struct futex_sites sites;
        uint64_t last_wait; /* When a thread was last known to wait at these sites. */
    } channels[CHANNELS];
    /* Caches a `struct process_sites` for each pid and return address. */
    struct map sites_by_notice;
};

/* Whether a futex call has the arguments with which a lock waits. */
bool futex_may_be_lock(const struct caught_wait *wait);
/*
 * Points a channel at the locks that the notice is about, if a channel is free. Returns why that process's
 * locks of this family go untraced, or UNTRACED_NO_CAUSE.
 */
enum untraced_cause lock_aim_notice(struct lock_aim *aim, struct lock_notice notice, uint64_t time);
/* The channel that has a breakpoint at this address, or NULL. */
struct aim_channel *lock_aim_channel_at(struct lock_aim *aim, uint64_t address);
/* The address that a breakpoint should have, or 0. */
uint64_t lock_aim_address(const struct lock_aim *aim, size_t breakpoint);
void lock_aim_free(struct lock_aim *aim);
