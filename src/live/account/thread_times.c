#include "live/account/thread_times.h"

#include "kernel/proc.h"

void thread_times_report(struct thread_times *times, const task_list *threads, thread_time_visitor *visit,
                         void *context)
{
    /* The map is rebuilt, which drops the threads that have ended. */
    AUTO_MAP struct map earlier = times->reported;
    times->reported = (struct map){0};
    vector_each(thread, threads) {
        uint64_t before = map_get(&earlier, (uint32_t)thread->tid, 0);
        uint64_t now = MAX(proc_thread_time(thread->tid), before);
        if (now)
            map_put(&times->reported, (uint32_t)thread->tid, 0)->value = now;
        if (visit && now > before)
            visit(context, *thread, now - before);
    }
}

uint64_t thread_times_unreported(struct thread_times *times, int32_t tid, uint64_t time)
{
    uint64_t reported = map_get(&times->reported, (uint32_t)tid, 0);
    thread_times_forget(times, tid);
    return subtract_saturating(time, reported);
}

void thread_times_forget(struct thread_times *times, int32_t tid)
{
    if (map_get(&times->reported, (uint32_t)tid, 0))
        map_remove(&times->reported, (uint32_t)tid, 0);
}

void thread_times_free(struct thread_times *times)
{
    map_free(&times->reported);
}
