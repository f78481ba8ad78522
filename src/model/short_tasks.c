#include "model/short_tasks.h"

#include "model/health.h"

enum { LONGEST_IN_PERIODS = 20, FEWEST_PERIODS_MISSING = 5, SMALLEST_PERCENT = 1 };

struct short_tasks short_tasks_find(const struct tasks *tasks, const struct event *event,
                                    const struct map *task_times, const struct map *task_samples)
{
    struct short_tasks result = {0};
    /* A hardware event's periods adapt, and its weights stay true. */
    uint64_t period = attr_is_clock(&event->attr) ? event_time_per_sample(&event->attr) : 0;
    double missing = 0, sampled = 0;
    map_each(entry, task_samples)
        sampled += (double)entry->value * (double)period;
    map_each(entry, task_times) {
        if (entry->value / LONGEST_IN_PERIODS >= period)
            continue;
        struct short_task task = {(int32_t)entry->second, (int32_t)entry->first};
        task.name = tasks_find(tasks, task.pid, task.tid, UINT64_MAX).name ?: "[unknown]";
        task.missing = (double)entry->value -
                       (double)map_get(task_samples, entry->first, entry->second) * (double)period;
        missing += task.missing;
        vector_push(&result.tasks, task);
    }
    if (missing < FEWEST_PERIODS_MISSING * (double)period ||
        percent_of(missing, missing + sampled) < SMALLEST_PERCENT)
        vector_free(&result.tasks);
    else
        result.missing = (uint64_t)missing;
    return result;
}
