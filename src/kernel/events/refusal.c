#include "kernel/events/refusal.h"

#include "base/text.h"
#include "kernel/events/event_features.h"
#include "kernel/events/event_open.h"
#include "kernel/events/pmu.h"
#include "kernel/events/privileges.h"
#include "kernel/events/ring.h"
#include "kernel/proc.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SYSCTL_COMMAND "sudo sysctl"

/*
 * The highest kernel.perf_event_paranoid that allows each thing without CAP_PERFMON, from the kernel's
 * admin-guide/perf-security.rst. Debian and Ubuntu patch their kernels so that any level above
 * LEVEL_USER_SPACE refuses every event to a process without CAP_SYS_ADMIN.
 */
enum paranoid_level { LEVEL_RAW_TRACEPOINTS = -1, LEVEL_WHOLE_CPUS, LEVEL_KERNEL, LEVEL_USER_SPACE };

static int paranoid_level(void)
{
    return (int)kernel_setting("perf_event_paranoid", LEVEL_USER_SPACE);
}

/*
 * Linux rejects unknown flags with EINVAL before it checks anything else. Any other answer comes from
 * something in front of perf_event_open, and is returned. Returns 0 if the call gets through.
 */
static int interception_errno(void)
{
    const unsigned long unknown_flag = 1UL << 31;
    int cause = event_plainest_refusal(unknown_flag);
    return cause == EINVAL ? 0 : cause;
}

/* The capability that lifts the present kernel.perf_event_paranoid, in Docker's spelling. */
static const char *capability_needed(void)
{
    return paranoid_level() > LEVEL_USER_SPACE ? "SYS_ADMIN" : "PERFMON";
}

static bool explain_interception(int cause, struct error *error)
{
    bool kernel_has_events = access("/proc/sys/kernel/perf_event_paranoid", F_OK) == 0;
    if (cause == ENOSYS && !kernel_has_events) {
        error_set(error, "this kernel has no perf events");
        return REMEDY(error, "Use a kernel that was built with CONFIG_PERF_EVENTS.");
    }
    if (kernel_has_events && prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER) {
        error_set(error, "a seccomp filter blocks perf_event_open (%s)", strerror(cause));
        return REMEDY(error,
                      "Allow that system call in the filter, or run perfglass outside it. Docker allows it "
                      "with --cap-add %s.",
                      capability_needed());
    }
    error_set(error, "this process runs in a sandbox or an emulator that has no perf events (%s)",
              strerror(cause));
    return REMEDY(error, "Record directly on Linux, or in a container that shares the host's kernel.");
}

/* A container cannot change the host's settings: it has /proc/sys read-only, or a user namespace. */
static bool is_in_container(void)
{
    struct statvfs settings;
    return privileges_are_namespaced() ||
           (statvfs("/proc/sys/kernel", &settings) == 0 && settings.f_flag & ST_RDONLY);
}

/* Advises to gain a capability, or to change a setting, in the way that works where this process runs. */
static bool advise_setting(const char *capability, const char *setting, int64_t value, struct error *error)
{
    AUTO_FREE char *command = text_format(SYSCTL_COMMAND " kernel.%s=%lld", setting, (long long)value);
    if (privileges_are_namespaced())
        return REMEDY(error, "Root in a user namespace is not exempt. Allow it on the host with: %s",
                      command);
    if (geteuid() == 0)
        return REMEDY(error, "Grant CAP_%s (in Docker, --cap-add %s), or allow it on the host with: %s",
                      capability, capability, command);
    if (is_in_container())
        return REMEDY(error, "Allow it on the host with: %s", command);
    return REMEDY(error, "Run this with sudo, or allow it with: %s", command);
}

static enum paranoid_level level_needed(const struct event_spec *spec, const struct target *target)
{
    /* An event that the user did not restrict to the kernel falls back to user space by itself. */
    bool insists_on_kernel =
        !spec->attr.exclude_kernel && (spec->level_given || event_spec_is_kernel_only(spec));
    bool needs_physical = spec->attr.sample_type & PERF_SAMPLE_PHYS_ADDR && !spec->physical_is_optional;
    if (spec->attr.type == PERF_TYPE_TRACEPOINT && spec->attr.sample_type & PERF_SAMPLE_RAW)
        return LEVEL_RAW_TRACEPOINTS;
    if (target->system_wide)
        return LEVEL_WHOLE_CPUS;
    if (insists_on_kernel || needs_physical || spec->attr.branch_sample_type & PERF_SAMPLE_BRANCH_KERNEL)
        return LEVEL_KERNEL;
    return LEVEL_USER_SPACE;
}

static const char *what_level_allows(enum paranoid_level level)
{
    switch (level) {
    case LEVEL_RAW_TRACEPOINTS:
        return "tracepoints";
    case LEVEL_WHOLE_CPUS:
        return "whole CPUs";
    case LEVEL_KERNEL:
        return "the kernel";
    default:
        return "anything";
    }
}

/* The kernel guards /proc/TID/exe with the same ptrace check as a task's events. */
static bool task_is_protected(int tid)
{
    AUTO_FREE char *path = text_format("/proc/%d/exe", tid);
    char first;
    return readlink(path, &first, sizeof first) < 0 && errno == EACCES;
}

static bool explain_protected_task(int tid, struct error *error)
{
    int64_t owner = proc_status_number(tid, "Uid");
    bool is_foreign = owner >= 0 && owner != getuid();
    if (is_foreign)
        error_set(error, "no permission to measure task %d, which belongs to user %d", tid, (int)owner);
    else
        error_set(error, "no permission to measure task %d, which has more privileges or is not dumpable",
                  tid);
    if (privileges_are_namespaced())
        return REMEDY(error, "Run this with sudo on the host.");
    if (geteuid() == 0)
        return REMEDY(error, "Grant CAP_%s (in Docker, --cap-add %s).", capability_needed(),
                      capability_needed());
    return REMEDY(error, "Run this %swith sudo.", is_foreign ? "as that user, or " : "");
}

static bool explain_permission(const struct event_spec *spec, const struct target *target, int tid,
                               struct error *error)
{
    int level = paranoid_level();
    bool may_monitor = privileges_allow_monitoring();
    bool all_are_refused = errno_is_permission(event_plainest_refusal(0));
    bool level_refuses_all =
        all_are_refused && level > LEVEL_USER_SPACE && !privileges_include(CAP_SYS_ADMIN);
    enum paranoid_level needed = may_monitor ? LEVEL_USER_SPACE : level_needed(spec, target);
    if (!may_monitor && tid > 0 && task_is_protected(tid))
        return explain_protected_task(tid, error);
    if (level_refuses_all) {
        error_set(error, "no permission to measure anything: kernel.perf_event_paranoid is %d%s", level,
                  may_monitor ? ", which on this kernel CAP_PERFMON does not lift" : "");
        return advise_setting("SYS_ADMIN", "perf_event_paranoid", needed, error);
    }
    if (!all_are_refused && !may_monitor && needed < LEVEL_USER_SPACE && level > needed) {
        error_set(error, "no permission to measure %s: kernel.perf_event_paranoid is %d",
                  what_level_allows(needed), level);
        return advise_setting("PERFMON", "perf_event_paranoid", needed, error);
    }
    /*
     * Some drivers have checks of their own: those of uprobes and of watchpoints in the kernel, for example.
     */
    if (!all_are_refused && !privileges_include(CAP_SYS_ADMIN)) {
        error_set(error, "no permission to open the event %s, which needs privileges", spec->name);
        return REMEDY(error, "%s",
                      geteuid() != 0 ? "Run this with sudo."
                                     : "Run this as root on the host, with CAP_SYS_ADMIN.");
    }
    error_set(error, "a security module, such as SELinux, forbids %s%s",
              all_are_refused ? "perf events" : "the event ", all_are_refused ? "" : spec->name);
    return REMEDY(error, "Allow perf_event in its policy; the audit log names the rule that refused it.");
}

static bool explain_open_files(const struct target *target, struct error *error)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    error_set(
        error,
        "too many open files: each event needs one for %zu thread%s on %zu CPU%s, and ulimit -n is %llu",
        target->threads.count, PLURAL(target->threads.count), target->cpus.count, PLURAL(target->cpus.count),
        (unsigned long long)files.rlim_cur);
    return REMEDY(error, "Measure fewer threads (-t), CPUs (-C) or events, or raise the hard limit as root: "
                         "sudo prlimit --pid $$ --nofile=1048576");
}

static bool explain_unsupported(const struct event_spec *spec, const struct target *target, int cause,
                                struct error *error)
{
    CLEANUP(text_list_free) text_list cores = {0};
    error_set(error, "cannot open the event %s: %s", spec->name,
              errno_is_unsupported(cause) ? "this machine does not support it in this form"
                                          : strerror(cause));
    pmu_list_cores(&cores);
    bool is_hardware = spec->attr.type == PERF_TYPE_HARDWARE || spec->attr.type == PERF_TYPE_HW_CACHE ||
                       spec->attr.type == PERF_TYPE_RAW;
    if (is_hardware && !cores.count)
        return REMEDY(error, "There is no hardware PMU here, as in most VMs. Use -e cpu-clock.");
    if (cause == ENOSPC && spec->attr.type == PERF_TYPE_BREAKPOINT)
        return REMEDY(error,
                      "All debug registers are in use. Detach any debugger, or set fewer watchpoints.");
    if (cause == EBUSY)
        return REMEDY(error, "Another program has exclusive use of this PMU. End that program first.");
    if (target->cgroup >= 0)
        return REMEDY(
            error,
            "-G needs a kernel with CONFIG_CGROUP_PERF, and the perf_event controller in that hierarchy.");
    if (spec->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
        return REMEDY(error, "Branch stacks (-b, --call-graph lbr) need a hardware event on a CPU with LBR "
                             "or a similar feature.");
    if (spec->attr.precise_ip)
        return REMEDY(error, "Try it without :p.");
    if (spec->cpus.count && !target->system_wide)
        return REMEDY(error, "This PMU may count for whole CPUs only: try -a.");
    return REMEDY(error, "perfglass list shows what can be opened here.");
}

bool event_explain_failure(const struct event_spec *spec, const struct target *target, int tid, int cause,
                           struct error *error)
{
    int intercepted = interception_errno();
    if (intercepted)
        return explain_interception(intercepted, error);
    if (errno_is_permission(cause))
        return explain_permission(spec, target, tid, error);
    if (cause == EMFILE)
        return explain_open_files(target, error);
    return explain_unsupported(spec, target, cause, error);
}

bool event_check_available(const char *text, bool system_wide, struct error *error)
{
    if (event_is_available(text, system_wide, true))
        return true;
    int cause = errno;
    CLEANUP(event_specs_free) event_specs specs = {0};
    struct target target = {.system_wide = system_wide, .cgroup = -1};
    return event_specs_parse(text, &specs, error) &&
           event_explain_failure(specs.items, &target, 0, cause, error);
}

bool events_check_allowed(struct error *error)
{
    return event_check_available("cpu-clock:u", false, error);
}

/*
 * Rings are charged first to an allowance that all of a user's processes share, perf_event_mlock_kb for each
 * online CPU, and then to RLIMIT_MEMLOCK. perfglass has already raised that limit as far as it may, so the
 * remedy is a larger allowance: what other recordings can hold now, plus all that was asked for.
 */
bool ring_explain_failure(const char *what, size_t size, size_t count, int cause, struct error *error)
{
    uint64_t wanted_kb = (size * count + 1023) / 1024, cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    if (cause != EPERM) {
        error_set(error, "cannot map %s KB for %s: %s", GROUPED(wanted_kb), what, strerror(cause));
        return REMEDY(error, "Use a smaller -m.");
    }
    int64_t allowance_kb = kernel_setting("perf_event_mlock_kb", 0), page_kb = sysconf(_SC_PAGESIZE) / 1024;
    if (size * count <= ring_budget())
        error_set(error, "cannot lock %s KB for %s: other rings of this user already hold the locked memory",
                  GROUPED(wanted_kb), what);
    else
        error_set(error,
                  "cannot lock %s KB for %s: kernel.perf_event_mlock_kb and ulimit -l allow %s KB of locked "
                  "memory",
                  GROUPED(wanted_kb), what, GROUPED(ring_budget() / 1024));
    return advise_setting("IPC_LOCK", "perf_event_mlock_kb",
                          allowance_kb + (int64_t)(wanted_kb / cpus) + page_kb, error);
}

const char *refusal_shortest_remedy(const struct error *error)
{
    const char *command = strstr(error->remedy, SYSCTL_COMMAND);
    return command && !is_in_container() ? command : error->remedy;
}
