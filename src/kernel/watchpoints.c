#include "kernel/watchpoints.h"

#include "kernel/event_open.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Holds all of a round's hits if each takes at most 204 bytes. */
enum { RING_SIZE = 32768 };

static int open_one(struct perf_event_attr attr, int tid, struct watched_bytes bytes, int leader)
{
    attr.type = PERF_TYPE_BREAKPOINT;
    attr.bp_type = HW_BREAKPOINT_RW;
    attr.bp_addr = bytes.address;
    attr.bp_len = bytes.size;
    attr.sample_period = 1;
    attr.disabled = attr.exclude_kernel = attr.exclude_hv = true;
    return event_open(&attr, tid, -1, leader, 0);
}

bool watchpoints_open(struct watchpoints *set, const struct perf_event_attr *model, int tid,
                      const struct watched_bytes wanted[WATCHPOINTS])
{
    *set = (struct watchpoints){{open_one(*model, tid, wanted[0], -1)}, {-1, -1, -1}};
    int leader = set->ring.descriptor;
    if (leader < 0 || !ring_map(&set->ring, RING_SIZE, false))
        return false;
    /* A debugger may hold some of the registers; fewer will do. */
    for (size_t i = 0; i < COUNT_OF(set->others); i++) {
        int other = set->others[i] = open_one(*model, tid, wanted[i + 1], leader);
        if (other >= 0 && ioctl(other, PERF_EVENT_IOC_SET_OUTPUT, leader) == 0)
            ioctl(other, PERF_EVENT_IOC_REFRESH, HITS_PER_WATCHPOINT);
    }
    return true;
}

void watchpoints_start(const struct watchpoints *set)
{
    ioctl(set->ring.descriptor, PERF_EVENT_IOC_REFRESH, HITS_PER_WATCHPOINT);
}

void watchpoints_stop(const struct watchpoints *set)
{
    ioctl(set->ring.descriptor, PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t watchpoints_cpu_time(const struct watchpoints *set)
{
    struct {
        uint64_t hits, running;
    } counter;
    return read(set->ring.descriptor, &counter, sizeof counter) == sizeof counter ? counter.running : 0;
}

void watchpoints_close(struct watchpoints *set)
{
    for (size_t i = 0; i < COUNT_OF(set->others); i++)
        descriptor_close(&set->others[i]);
    ring_close(&set->ring);
}
