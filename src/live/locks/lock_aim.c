#include "live/locks/lock_aim.h"

#include "base/clock.h"

#include <linux/futex.h>

/*
 * A channel that has seen no wait for this long may be moved. The values were chosen by judgement, not
 * measured.
 */
#define IDLE_TIME (200 * MILLISECOND)
enum { MOST_REMEMBERED = 1024 };

enum { SYSTEM_CALL_SIZE = 2 };

bool futex_may_be_lock(const struct caught_wait *wait)
{
    /* Rust's RwLock has its readers wait with this bit set. Its thread parker waits with all bits set. */
    const uint32_t readers_waiting = 1U << 30;
    uint32_t command = wait->futex_operation & (uint32_t)FUTEX_CMD_MASK;
    return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
           (wait->futex_value == FUTEX_CONTENDED ||
            (wait->futex_value & readers_waiting && wait->futex_value != UINT32_MAX));
}

static void forget_sites(struct lock_aim *aim)
{
    map_each(entry, &aim->sites_by_notice)
        free(entry->pointer);
    map_free(&aim->sites_by_notice);
}

/* The address is part of the key, so that a process that has executed another program is read again. */
static const struct process_sites *sites_for(struct lock_aim *aim, struct lock_notice notice)
{
    if (aim->sites_by_notice.count > MOST_REMEMBERED)
        forget_sites(aim);
    struct map_entry *entry = map_put(&aim->sites_by_notice, (uint32_t)notice.pid, notice.return_address);
    if (!entry->pointer) {
        entry->pointer = NEW(struct process_sites);
        *(struct process_sites *)entry->pointer = lock_sites_of(notice.pid);
    }
    return entry->pointer;
}

/*
 * Points the family's channel at `sites`, and returns true, unless the channel is busy with other sites. The
 * program's own mutexes take precedence over glibc's internal locks.
 */
static bool claim(struct lock_aim *aim, enum lock_family family, struct futex_sites sites, uint64_t time)
{
    struct aim_channel *channel = &aim->channels[family == FAMILY_SYSCALL ? SYSCALL_CHANNEL : PAIR_CHANNEL];
    bool may_take = !channel->sites.wait || channel->sites.wait == sites.wait ||
                    time > channel->last_wait + IDLE_TIME || family < channel->family;
    if (may_take)
        *channel = (struct aim_channel){.family = family, .sites = sites, .last_wait = time};
    return may_take;
}

enum untraced_cause lock_aim_notice(struct lock_aim *aim, struct lock_notice notice, uint64_t time)
{
    const struct process_sites *process = sites_for(aim, notice);
    bool is_refused = false;
    for (enum lock_family family = 0; family < LOCK_FAMILIES; family++) {
        struct futex_sites sites = process->families[family];
        bool applies = notice.return_address ? notice.return_address == sites.wait + SYSTEM_CALL_SIZE
                                             : family != FAMILY_INTERNAL;
        if (sites.wait && applies && !claim(aim, family, sites, time))
            is_refused = true;
    }
    if (is_refused)
        return UNTRACED_ELSEWHERE;
    return process->families[FAMILY_MUTEX].wait ? UNTRACED_NO_CAUSE : UNTRACED_UNKNOWN_LIBRARY;
}

struct aim_channel *lock_aim_channel_at(struct lock_aim *aim, uint64_t address)
{
    for (struct aim_channel *channel = aim->channels; channel < aim->channels + CHANNELS; channel++)
        if (address == channel->sites.wait || address == channel->sites.wake)
            return channel;
    return NULL;
}

uint64_t lock_aim_address(const struct lock_aim *aim, size_t breakpoint)
{
    /* The breakpoint on the wake call comes first, so that it is enabled before any wait is traced. */
    const uint64_t addresses[BREAKPOINTS] = {aim->channels[PAIR_CHANNEL].sites.wake,
                                             aim->channels[PAIR_CHANNEL].sites.wait,
                                             aim->channels[SYSCALL_CHANNEL].sites.wait};
    return addresses[breakpoint];
}

void lock_aim_free(struct lock_aim *aim)
{
    forget_sites(aim);
}
