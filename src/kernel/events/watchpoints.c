#include "kernel/events/watchpoints.h"

#include "kernel/events/event_open.h"
#include "kernel/events/refusal.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* This holds all hits of all four watchpoints, if each takes at most 204 bytes. */
enum { RING_SIZE = 32768 };

static struct perf_event_attr attr_for(const struct perf_event_attr *model, struct watched_bytes bytes)
{
    struct perf_event_attr attr = *model;
    attr.type = PERF_TYPE_BREAKPOINT;
    attr.bp_type = HW_BREAKPOINT_RW;
    attr.bp_addr = bytes.address;
    attr.bp_len = bytes.size;
    attr.sample_period = 1;
    attr.disabled = attr.exclude_kernel = attr.exclude_hv = true;
    return attr;
}

/* A thread that has ended is no failure to report, so it leaves `error` alone. */
static bool explain_failure(const struct perf_event_attr *attr, int tid, int cause, struct error *error)
{
    if (cause == ESRCH)
        return false;
    if (cause == ENOSPC) {
        error_set(error, "a debugger or another tool holds debug registers");
        return REMEDY(error, "Record without it.");
    }
    if (errno_is_unsupported(cause))
        return FAIL(error, "this machine does not support them (%s)", strerror(cause));
    return event_explain_failure(&(struct event_spec){.attr = *attr, .name = "for a watchpoint"},
                                 &(struct target){.cgroup = -1}, tid, cause, error);
}

bool watchpoints_open(struct watchpoints *set, const struct perf_event_attr *model, int tid,
                      const struct watched_bytes wanted[WATCHPOINTS], struct error *error)
{
    struct perf_event_attr attr = attr_for(model, wanted[0]);
    int leader = event_open(&attr, tid, -1, -1, 0);
    *set = (struct watchpoints){.ring.descriptor = leader, .others = {-1, -1, -1}};
    if (leader < 0)
        return explain_failure(&attr, tid, errno, error);
    if (!ring_map(&set->ring, RING_SIZE, false))
        return ring_explain_failure("the watchpoints' rings", RING_SIZE + (size_t)sysconf(_SC_PAGESIZE),
                                    MOST_WATCHED_THREADS, errno, error);
    for (size_t i = 0; i < COUNT_OF(set->others); i++) {
        attr = attr_for(model, wanted[i + 1]);
        int other = set->others[i] = event_open(&attr, tid, -1, leader, 0);
        if (other >= 0 && ioctl(other, PERF_EVENT_IOC_SET_OUTPUT, leader) == 0)
            ioctl(other, PERF_EVENT_IOC_REFRESH, HITS_PER_WATCHPOINT);
        else
            explain_failure(&attr, tid, errno, error);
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

size_t watchpoints_locked_size(void)
{
    return MOST_WATCHED_THREADS * (RING_SIZE + (size_t)sysconf(_SC_PAGESIZE));
}
