#include "kernel/event_open.h"

#include "base/cursor.h"
#include "kernel/ring.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FORMAT_LOST = 1 << 4 };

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

/* Gives up one thing that may have caused the refusal; false if nothing is left to give up. */
static bool concede(struct event_spec *spec, int cause)
{
    struct perf_event_attr *attr = &spec->attr;
    if (errno_is_permission(cause)) {
        if (!attr->exclude_kernel && !spec->level_given && !event_spec_is_kernel_only(spec))
            event_spec_restrict_to_user(spec);
        else if (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_kernel)
            attr->exclude_callchain_kernel = true;
        else if (attr->sample_type & PERF_SAMPLE_PHYS_ADDR && spec->physical_is_optional)
            attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PHYS_ADDR;
        else
            return false;
        return true;
    }
    if (cause != EINVAL && cause != EOPNOTSUPP)
        return false;
    if (spec->most_precise && attr->precise_ip)
        attr->precise_ip--;
    else if (attr->read_format & FORMAT_LOST) /* Linux 6.0 */
        attr->read_format &= ~(uint64_t)FORMAT_LOST;
    else if (attr->build_id) /* 5.12 */
        attr->build_id = false;
    else if (attr->ksymbol) /* 5.1 */
        attr->ksymbol = false;
    else if (attr->inherit && attr->sample_type & PERF_SAMPLE_READ) /* 6.12 */
        attr->inherit = false;
    else
        return false;
    return true;
}

int event_spec_open(struct event_spec *spec, const struct target *target, int tid, int cpu, int group)
{
    bool in_cgroup = target->cgroup >= 0;
    for (;;) {
        int descriptor = event_open(&spec->attr, in_cgroup ? target->cgroup : tid, cpu, group,
                                    in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
        int cause = errno;
        if (descriptor >= 0 || spec->settled || !concede(spec, cause)) {
            spec->settled |= descriptor >= 0;
            errno = cause;
            return descriptor;
        }
    }
}

bool event_is_available(const char *text, bool system_wide, bool sampling)
{
    CLEANUP(event_specs_free) event_specs specs = {0};
    errno = ENOENT;
    if (!event_specs_parse(text, &specs, &(struct error){0}))
        return false;
    struct event_spec *spec = specs.items;
    spec->attr.disabled = true;
    spec->attr.sample_period = sampling ? 1000000 : 0;
    int cpu = !system_wide ? -1 : spec->cpus.count ? spec->cpus.items[0] : sched_getcpu();
    AUTO_CLOSE int descriptor =
        event_spec_open(spec, &(struct target){.cgroup = -1}, system_wide ? -1 : 0, cpu, -1);
    return descriptor >= 0;
}

uint64_t event_clock_read(void)
{
    /* Setting our own name makes a record, and that record's time is the answer. */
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
