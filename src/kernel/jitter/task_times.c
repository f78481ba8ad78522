#include "kernel/jitter/task_times.h"

#include "base/clock.h"
#include "kernel/proc.h"

/*
 * A task is no longer followed once it has not been seen for this long. The value was chosen by judgement,
 * not measured.
 */
#define FOLLOWING_TIME (5 * SECOND)
/* Every kernel thread is a child of kthreadd, which has this pid. */
enum { KTHREADD = 2 };

bool task_is_kernel_thread(int tid)
{
    return proc_status_number(tid, "PPid") == KTHREADD;
}

void task_times_note_all(struct map *at_start)
{
    AUTO_VECTOR int_vector pids = {0};
    proc_list_processes(&pids);
    vector_each(pid, &pids)
        map_put(at_start, (uint64_t)*pid, 0)->value = proc_thread_time(*pid) + 1;
}

/* Finds the task's entry, or gives it the entry that was seen longest ago. */
static struct followed_task *follow(struct task_times *times, int tid)
{
    struct followed_task *oldest = times->tasks;
    for (struct followed_task *task = times->tasks; task < times->tasks + COUNT_OF(times->tasks); task++) {
        if (task->tid == tid)
            return task;
        oldest = task->seen_at < oldest->seen_at ? task : oldest;
    }
    *oldest = (struct followed_task){.tid = tid};
    return oldest;
}

void task_times_note_preemption(struct task_times *times, int tid, uint32_t label, uint64_t time, uint64_t ns)
{
    struct followed_task *task = follow(times, tid);
    task->label = label;
    task->seen += ns;
    task->seen_at = time;
}

static const struct time_reading *reading_before(const struct followed_task *task, uint64_t time)
{
    const struct time_reading *reading = &task->readings[task->readings[0].at > time];
    return reading->at && reading->at <= time ? reading : NULL;
}

uint64_t task_times_since(struct task_times *times, const struct map *at_start, int tid, uint64_t since)
{
    const struct time_reading *reading = reading_before(follow(times, tid), since);
    uint64_t before = reading ? reading->used : subtract_saturating(map_get(at_start, (uint64_t)tid, 0), 1);
    uint64_t used = proc_thread_time(tid);
    return used > before ? used - before : UINT64_MAX;
}

uint32_t task_times_claim(struct task_times *times, int cpu, uint64_t since, uint64_t ns)
{
    struct followed_task *found = NULL;
    for (struct followed_task *task = times->tasks; task < times->tasks + COUNT_OF(times->tasks); task++) {
        const struct time_reading *reading =
            task->seen_at + FOLLOWING_TIME > since ? reading_before(task, since) : NULL;
        /*
         * The task need only have used three quarters of `ns`. The other quarter is a guessed allowance for
         * interrupts and context switches.
         */
        if (!reading ||
            proc_thread_time(task->tid) < reading->used + (task->seen - reading->seen) + ns - ns / 4 ||
            proc_stat_number(task->tid, STAT_PROCESSOR) != cpu)
            continue;
        if (found)
            return 0;
        found = task;
    }
    if (found)
        found->seen += ns;
    return found ? found->label : 0;
}

void task_times_refresh(struct task_times *times)
{
    uint64_t now = clock_now();
    for (struct followed_task *task = times->tasks; task < times->tasks + COUNT_OF(times->tasks); task++) {
        if (!task->tid || task->seen_at + FOLLOWING_TIME < now)
            continue;
        uint64_t used = proc_thread_time(task->tid);
        task->readings[1] = task->readings[0];
        task->readings[0] = (struct time_reading){.at = clock_now(), .used = used, .seen = task->seen};
    }
}
