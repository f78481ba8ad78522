#include "kernel/event_open.h"

#include "base/cursor.h"
#include "base/text.h"
#include "kernel/pmu.h"
#include "kernel/proc.h"
#include "kernel/ring.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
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

static bool explain_permission(const struct event_spec *spec, const struct target *target, int tid,
                               struct error *error)
{
    int level = (int)kernel_setting("perf_event_paranoid", 2);
    bool needs_kernel = !spec->attr.exclude_kernel;
    int needed = target->system_wide ? 0 : needs_kernel ? 1 : 2;
    int64_t owner = tid > 0 ? proc_status_number(tid, "Uid") : -1;
    if (owner >= 0 && owner != getuid() && geteuid() != 0) {
        error_set(error, "no permission to measure task %d, which belongs to user %d", tid, (int)owner);
        return REMEDY(error, "Run this as that user, or with sudo.");
    }
    if (level > needed && geteuid() != 0) {
        error_set(error, "no permission to measure %s: kernel.perf_event_paranoid is %d",
                  target->system_wide ? "whole CPUs"
                  : needs_kernel      ? "the kernel"
                                      : "anything",
                  level);
        return REMEDY(
            error, "Run this with sudo, or allow it with: sudo sysctl kernel.perf_event_paranoid=%d", needed);
    }
    error_set(error, "no permission to open the event %s (kernel.perf_event_paranoid is %d)", spec->name,
              level);
    return REMEDY(error, "%s",
                  geteuid() == 0
                      ? "A seccomp filter or security module forbids it; a container needs --cap-add PERFMON."
                      : "Run this with sudo; a container also needs --cap-add PERFMON.");
}

bool event_explain_failure(const struct event_spec *spec, const struct target *target, int tid, int cause,
                           struct error *error)
{
    struct rlimit files;
    CLEANUP(text_list_free) text_list cores = {0};
    if (errno_is_permission(cause))
        return explain_permission(spec, target, tid, error);
    if (cause == EMFILE && getrlimit(RLIMIT_NOFILE, &files) == 0) {
        error_set(
            error,
            "too many open files: %zu threads on %zu CPUs need one for each event, and ulimit -n is %llu",
            target->threads.count, target->cpus.count, (unsigned long long)files.rlim_cur);
        return REMEDY(error, "Raise ulimit -n, or measure fewer threads (-t), CPUs (-C) or events.");
    }
    if (cause == ENOSYS)
        return FAIL(error, "this kernel has no perf events (CONFIG_PERF_EVENTS), or a sandbox hides them");
    error_set(error, "cannot open the event %s: %s", spec->name,
              errno_is_unsupported(cause) ? "this machine does not support it in this form"
                                          : strerror(cause));
    pmu_list_cores(&cores);
    bool is_hardware = spec->attr.type == PERF_TYPE_HARDWARE || spec->attr.type == PERF_TYPE_HW_CACHE ||
                       spec->attr.type == PERF_TYPE_RAW;
    if (is_hardware && !cores.count)
        return REMEDY(error, "There is no hardware PMU here, as in most VMs. Use -e cpu-clock.");
    if (target->cgroup >= 0)
        return REMEDY(
            error,
            "-G needs a kernel with CONFIG_CGROUP_PERF, and the perf_event controller in that hierarchy.");
    if (spec->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
        return REMEDY(
            error,
            "Branch stacks (-b, --call-graph lbr) need a hardware event on a CPU with LBR or the like.");
    if (spec->attr.precise_ip)
        return REMEDY(error, "Try it without :p.");
    if (spec->cpus.count && !target->system_wide)
        return REMEDY(error, "This PMU may count for whole CPUs only: try -a.");
    return REMEDY(error, "perfglass list shows what can be opened here.");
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
