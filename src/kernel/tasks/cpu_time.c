#include "kernel/tasks/cpu_time.h"

#include "base/clock.h"
#include "base/map.h"
#include "kernel/proc.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static struct cpu_time time_of_ticks(struct cpu_usage ticks)
{
    uint64_t user = ticks.user * proc_tick_length(), kernel = ticks.kernel * proc_tick_length();
    return (struct cpu_time){.total = user + kernel, .user = user, .kernel = kernel};
}

static struct cpu_time own_time(int pid, struct cpu_usage ticks)
{
    struct cpu_time time = time_of_ticks(ticks);
    clockid_t clock;
    struct timespec exact;
    if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &exact) == 0)
        time.total = nanoseconds_of(exact);
    return time;
}

struct cpu_time cpu_time_of_process(int pid)
{
    return own_time(pid, proc_process_usage(pid).own);
}

struct cpu_time cpu_time_of_processes(const int_vector *pids)
{
    struct cpu_time sum = {0};
    vector_each(pid, pids)
        cpu_time_add(&sum, cpu_time_of_process(*pid));
    return sum;
}

/*
 * Adds the time of a child of this process that has exited, with the children that it waited for. False for
 * any other process. The system call gives microseconds where /proc gives ticks.
 */
static bool add_exited_child(int pid, struct cpu_time *sum)
{
    siginfo_t info = {0};
    struct rusage usage;
    if (syscall(SYS_waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT, &usage) != 0 || !info.si_pid)
        return false;
    uint64_t user = nanoseconds_of_timeval(usage.ru_utime), kernel = nanoseconds_of_timeval(usage.ru_stime);
    cpu_time_add(sum, (struct cpu_time){.total = user + kernel, .user = user, .kernel = kernel});
    return true;
}

static struct cpu_time time_with_waited_children(int pid)
{
    struct process_usage ticks = proc_process_usage(pid);
    struct cpu_time time = own_time(pid, ticks.own);
    cpu_time_add(&time, time_of_ticks(ticks.children));
    return time;
}

struct cpu_time cpu_time_of_families(int_vector *pids)
{
    struct cpu_time sum = {0};
    AUTO_MAP struct map seen = {0};
    AUTO_VECTOR int_vector roots = *pids;
    *pids = (int_vector){0};
    /* A parent is read before its children: a child that it waits for in between is then in neither. */
    size_t next = 0;
    vector_each(root, &roots) {
        if (!map_put(&seen, (uint32_t)*root, 0)->value++)
            vector_push(pids, *root);
        for (; next < pids->count; next++) {
            AUTO_VECTOR int_vector children = {0};
            /* Such a process has no children left, since the kernel has given them to another parent. */
            if (add_exited_child(pids->items[next], &sum))
                continue;
            cpu_time_add(&sum, time_with_waited_children(pids->items[next]));
            proc_list_children_quickly(pids->items[next], &children);
            vector_each(child, &children)
                if (!map_put(&seen, (uint32_t)*child, 0)->value++)
                    vector_push(pids, *child);
        }
    }
    return sum;
}
