#include "view/tasks/task_rows.h"

void task_rows_list(const struct task_times *times, task_rows *rows)
{
    vector_each(process, &times->tree) {
        const u32_vector *threads = &times->entries.items[process->leader].threads;
        vector_push(rows, (struct task_row){.task = process->leader, .depth = process->depth});
        vector_each(thread, threads)
            if (threads->count > 1 || *thread != process->leader)
                vector_push(
                    rows, (struct task_row){.task = *thread, .depth = process->depth + 1, .is_thread = true});
    }
}

struct task_row_times task_row_times(const struct task_times *times, struct task_row row)
{
    const struct lifetime *task = &times->lifetimes.list.items[row.task];
    const struct task_entry *entry = &times->entries.items[row.task];
    if (row.is_thread)
        return (struct task_row_times){
            .states = entry->own, .end = task->end, .is_whole = task->has_start && task->has_end};
    return (struct task_row_times){.states = entry->process,
                                   .end = entry->process_end,
                                   .is_whole = task->has_start && entry->process_has_end};
}
