/* The rows of the process tree, which the text and the profile page share. */
#pragma once

#include "analysis/tasks/task_times.h"

/* A thread, or a whole process. For a process, `task` is the index of its main thread. */
struct task_row {
    uint32_t task, depth;
    bool is_thread;
};
typedef VECTOR(struct task_row) task_rows;

struct task_row_times {
    struct task_states states;
    uint64_t end;
    bool is_whole; /* Both its start and its end lie within the recording. */
};

/* Appends each process and then its threads, unless it has only its main thread. */
void task_rows_list(const struct task_times *times, task_rows *rows);
struct task_row_times task_row_times(const struct task_times *times, struct task_row row);
