#include "live/cpu_usage.h"

#include "kernel/proc.h"

#include <unistd.h>

struct cpu_usage_start {
    struct cpu_usage usage;
    struct map thread_times; /* plus one */
};

static struct cpu_usage usage_of(const struct target *target)
{
    if (target->system_wide)
        return proc_cpu_usage(&target->cpus);
    struct cpu_usage sum = {0};
    vector_each(thread, &target->threads) {
        if (thread > target->threads.items && thread[-1].pid == thread->pid)
            continue;
        struct cpu_usage usage = proc_process_usage(thread->pid);
        sum.user += usage.user;
        sum.kernel += usage.kernel;
    }
    return sum;
}

struct cpu_usage_start *cpu_usage_begin(const struct target *target)
{
    struct cpu_usage_start *start = NEW(struct cpu_usage_start);
    start->usage = usage_of(target);
    vector_each(thread, &target->threads)
        map_put(&start->thread_times, (uint32_t)thread->tid, 0)->value = proc_thread_time(thread->tid) + 1;
    return start;
}

void cpu_usage_free(struct cpu_usage_start *start)
{
    if (start)
        map_free(&start->thread_times);
    free(start);
}

void cpu_usage_account(const struct cpu_usage_start *start, const struct target *target,
                       struct account *account)
{
    struct cpu_usage now = usage_of(target);
    double user = (double)subtract_saturating(now.user, start->usage.user);
    double kernel = (double)subtract_saturating(now.kernel, start->usage.kernel);
    double idle = target->cgroup < 0 ? (double)subtract_saturating(now.idle, start->usage.idle) : 0;
    double time = (double)account->events.items[0].enabled;
    /* An idle CPU may or may not be sampled, so only its busy time can be counted on. */
    if (user + kernel + idle > 0)
        time *= (user + kernel) / (user + kernel + idle);
    account->totals.cpu_time = (uint64_t)time;
    account->totals.kernel_time = user + kernel > 0 ? (uint64_t)(time * kernel / (user + kernel)) : 0;
    account->totals.paranoid_plus_one = (uint64_t)(kernel_setting("perf_event_paranoid", 2) + 1);
    account->totals.max_sample_rate = (uint64_t)kernel_setting("perf_event_max_sample_rate", 0);
}

void cpu_usage_visit_survivors(const struct cpu_usage_start *start, const struct target *target,
                               const struct tasks *tasks,
                               void (*visit)(void *context, int32_t pid, int32_t tid, uint64_t time),
                               void *context)
{
    AUTO_VECTOR task_list survivors = {0};
    tasks_list_living(tasks, &survivors);
    struct target_thread first = target->threads.items[0];
    bool has_first = !target->is_command;
    vector_each(task, &survivors)
        has_first |= task->tid == first.tid;
    if (!has_first)
        vector_push(&survivors, (struct task_id){first.pid, first.tid});
    vector_each(task, &survivors) {
        uint64_t before = subtract_saturating(map_get(&start->thread_times, (uint32_t)task->tid, 0), 1);
        uint64_t time = subtract_saturating(proc_thread_time(task->tid), before);
        if (time)
            visit(context, task->pid, task->tid, time);
    }
}
