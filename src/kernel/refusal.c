#include "kernel/refusal.h"

#include "base/text.h"
#include "kernel/event_open.h"
#include "kernel/pmu.h"
#include "kernel/proc.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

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
