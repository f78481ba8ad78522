/*
 * Each task loses its last partial period, so tasks that live about a period are sampled too little. Their
 * true CPU times, from READ records, tell how much is missing and whose it is.
 */
#pragma once

#include "format/events.h"
#include "model/tasks.h"

struct short_task {
    int32_t pid, tid;
    const char *name;
    double missing; /* nanoseconds; negative if it was lucky */
};

struct short_tasks {
    VECTOR(struct short_task) tasks; /* empty if too little is missing to matter */
    uint64_t missing;
};

/* Both maps are by tid and pid: CPU times, and counts of the samples of `event`. */
struct short_tasks short_tasks_find(const struct tasks *tasks, const struct event *event,
                                    const struct map *task_times, const struct map *task_samples);
