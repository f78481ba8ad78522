#include "kernel/task_times.h"

#include "base/clock.h"
#include "kernel/proc.h"

#define LATELY (5 * SECOND)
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

static struct followed_task *follow(struct task_times *times, int tid)
{
    struct followed_task *oldest = times->tasks;
    for (struct followed_task *task = times->tasks; task < times->tasks + COUNT_OF(times->tasks); task++) {
        if (task->tid == tid)
            return task;
        oldest = task->asked_at < oldest->asked_at ? task : oldest;
    }
    *oldest = (struct followed_task){tid};
    return oldest;
}

uint64_t task_times_since(struct task_times *times, const struct map *at_start, int tid, uint64_t since)
{
    struct followed_task *task = follow(times, tid);
    const struct time_reading *reading = &task->readings[task->readings[0].at > since];
    uint64_t before = reading->at && reading->at <= since
                          ? reading->used
                          : subtract_saturating(map_get(at_start, (uint64_t)tid, 0), 1);
    uint64_t used = proc_thread_time(tid);
    task->asked_at = since;
    return used > before ? used - before : UINT64_MAX;
}

void task_times_refresh(struct task_times *times)
{
    uint64_t now = clock_now();
    for (struct followed_task *task = times->tasks; task < times->tasks + COUNT_OF(times->tasks); task++) {
        if (!task->tid || task->asked_at + LATELY < now)
            continue;
        uint64_t used = proc_thread_time(task->tid);
        task->readings[1] = task->readings[0];
        task->readings[0] = (struct time_reading){clock_now(), used};
    }
}
