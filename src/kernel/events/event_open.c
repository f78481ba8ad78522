#include "kernel/events/event_open.h"

#include "base/cursor.h"
#include "kernel/events/event_features.h"
#include "kernel/events/event_plan.h"
#include "kernel/events/ring.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Any period will do for an event that is never enabled, if no driver finds it too short. */
enum { TRIAL_PERIOD = 1000000 };

int event_open(struct perf_event_attr *attr, int tid, int cpu, int group, unsigned long flags)
{
    attr->size = sizeof *attr;
    return (int)syscall(SYS_perf_event_open, attr, tid, cpu, group, flags | PERF_FLAG_FD_CLOEXEC);
}

void descriptors_enable(const int_vector *descriptors, bool enabled)
{
    vector_each(descriptor, descriptors)
        if (*descriptor >= 0)
            ioctl(*descriptor, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void descriptors_close(int_vector *descriptors)
{
    vector_each(descriptor, descriptors)
        descriptor_close(descriptor);
    vector_free(descriptors);
}

bool errno_is_permission(int cause)
{
    return cause == EACCES || cause == EPERM;
}

bool errno_is_unsupported(int cause)
{
    return cause == ENOENT || cause == EOPNOTSUPP || cause == ENODEV || cause == ENXIO || cause == EINVAL;
}

/* Gives up one thing that needs the right to measure the kernel; false if nothing optional is left. */
static bool give_up_privilege(struct event_spec *spec)
{
    struct perf_event_attr *attr = &spec->attr;
    if (!attr->exclude_kernel && !spec->level_given && !event_spec_is_kernel_only(spec)) {
        event_spec_restrict_to_user(spec);
    } else if (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_kernel) {
        attr->exclude_callchain_kernel = true;
        spec->given_up |= GAVE_UP_KERNEL_CALL_CHAINS;
    } else if (attr->sample_type & PERF_SAMPLE_PHYS_ADDR && spec->physical_is_optional) {
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PHYS_ADDR;
        spec->given_up |= GAVE_UP_PHYSICAL_ADDRESSES;
    } else {
        return false;
    }
    return true;
}

/* The arguments of perf_event_open, apart from the attributes. */
struct place {
    int tid_or_cgroup, cpu, group;
    unsigned long flags;
};

static int open_at(struct perf_event_attr *attr, struct place place)
{
    return event_open(attr, place.tid_or_cgroup, place.cpu, place.group, place.flags);
}

/* Apple's PMU demands exclude_guest, and IBS and most uncore PMUs forbid it, so it is set only on demand. */
static int open_with_or_without_guests(struct event_spec *spec, struct place place)
{
    int descriptor = open_at(&spec->attr, place);
    if (descriptor >= 0 || errno != EOPNOTSUPP || spec->guest_given)
        return descriptor;
    spec->attr.exclude_guest = true;
    descriptor = open_at(&spec->attr, place);
    if (descriptor >= 0) {
        spec->given_up |= GAVE_UP_GUESTS;
    } else {
        spec->attr.exclude_guest = false;
        /* A refusal for lack of permission has its own remedy, which the caller may try next. */
        errno = errno_is_permission(errno) ? errno : EOPNOTSUPP;
    }
    return descriptor;
}

/*
 * Implements the :P modifier. Drivers refuse a level of precision with several errnos, all of which have
 * other causes too. So a lower level is kept only if that one change makes the event open.
 */
static int open_most_precisely(struct event_spec *spec, struct place place)
{
    struct perf_event_attr *attr = &spec->attr;
    unsigned wanted = attr->precise_ip;
    int descriptor = open_with_or_without_guests(spec, place);
    while (descriptor < 0 && spec->most_precise && attr->precise_ip && errno_is_unsupported(errno)) {
        attr->precise_ip--;
        descriptor = open_with_or_without_guests(spec, place);
    }
    if (descriptor < 0)
        attr->precise_ip = wanted & 3;
    else if (wanted && !attr->precise_ip)
        spec->given_up |= GAVE_UP_PRECISION;
    return descriptor;
}

int event_spec_open(struct event_spec *spec, const struct target *target, int tid, int cpu, int group)
{
    bool in_cgroup = target->cgroup >= 0;
    struct place place = {.tid_or_cgroup = in_cgroup ? target->cgroup : tid,
                          .cpu = cpu,
                          .group = group,
                          .flags = in_cgroup ? PERF_FLAG_PID_CGROUP : 0};
    if (spec->settled)
        return open_at(&spec->attr, place);
    spec->given_up |= event_features_remove_missing(&spec->attr);
    for (;;) {
        int descriptor = open_most_precisely(spec, place), cause = errno;
        if (descriptor >= 0 || !errno_is_permission(cause) || !give_up_privilege(spec)) {
            spec->settled = descriptor >= 0;
            errno = cause;
            return descriptor;
        }
    }
}

static bool opens_alone(struct event_spec *spec, bool system_wide, bool sampling)
{
    spec->attr.disabled = true;
    spec->attr.sample_period = sampling ? TRIAL_PERIOD : 0;
    int cpu = -1;
    if (spec->cpus.count && (system_wide || spec->needs_cpu))
        cpu = spec->cpus.items[0];
    else if (system_wide)
        cpu = sched_getcpu();
    AUTO_CLOSE int descriptor =
        event_spec_open(spec, &(struct target){.cgroup = -1}, system_wide ? -1 : 0, cpu, -1);
    return descriptor >= 0;
}

bool event_is_available(const char *text, bool system_wide, bool sampling)
{
    CLEANUP(event_specs_free) event_specs specs = {0};
    bool is_known = event_specs_parse(text, &specs, &(struct error){0});
    errno = ENOENT;
    if (!is_known)
        return false;
    event_plan_for_counting(&specs, &(struct target){.cgroup = -1});
    vector_each(spec, &specs) {
        bool is_first_or_copy =
            spec == specs.items || (spec->copy_set && spec->copy_set == specs.items[0].copy_set);
        if (is_first_or_copy && opens_alone(spec, system_wide, sampling))
            return true;
    }
    return false;
}

uint64_t event_clock_read(void)
{
    /*
     * No system call reads this clock. Setting this thread's name makes the kernel write a COMM record, which
     * has its time.
     */
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .sample_type = PERF_SAMPLE_TIME,
                                   .exclude_kernel = true,
                                   .exclude_hv = true,
                                   .comm = true,
                                   .sample_id_all = true};
    CLEANUP(ring_close) struct ring ring = {.descriptor = event_open(&attr, 0, -1, -1, 0)};
    char name[16];
    struct bytes record;
    if (ring.descriptor < 0 || !ring_map(&ring, (size_t)sysconf(_SC_PAGESIZE), false) ||
        prctl(PR_GET_NAME, name) != 0 || prctl(PR_SET_NAME, name) != 0 ||
        !ring_next(&ring, ring_head(&ring), &record))
        return 0;
    return load_u64(record.data + record.size - sizeof(uint64_t), false);
}
