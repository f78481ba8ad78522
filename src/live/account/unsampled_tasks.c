#include "live/account/unsampled_tasks.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/tasks/cpu_time.h"

#include <stdio.h>

/* Bounds the memory and the stored list. Further programs share an entry without a name. */
enum { MOST_PROGRAMS = 64 };

static size_t program_named(struct unsampled_tasks *tasks, enum unsampled_cause cause, int pid,
                            const char *name)
{
    vector_each(program, &tasks->programs)
        if (program->cause == cause && text_equal(program->name, name))
            return (size_t)(program - tasks->programs.items);
    if (tasks->programs.count >= MOST_PROGRAMS && !text_equal(name, "[unknown]"))
        return program_named(tasks, cause, pid, "[unknown]");
    struct unsampled_program *added =
        vector_push(&tasks->programs, (struct unsampled_program){.cause = cause, .pid = pid});
    snprintf(added->name, sizeof added->name, "%s", name);
    vector_push(&tasks->last_alive, 0);
    return tasks->programs.count - 1;
}

/* The children of a detached process have no events either. Those of a forbidden one are not targets. */
static uint64_t read_time(enum unsampled_cause cause, int pid)
{
    if (cause == UNSAMPLED_FORBIDDEN)
        return cpu_time_of_process(pid).total;
    AUTO_VECTOR int_vector family = {0};
    vector_push(&family, pid);
    return cpu_time_of_families(&family).total;
}

static void add_process(struct unsampled_tasks *tasks, enum unsampled_cause cause, int pid, const char *name,
                        uint64_t time)
{
    size_t program = program_named(tasks, cause, pid, name);
    tasks->programs.items[program].processes++;
    tasks->last_alive.items[program] = MAX(tasks->last_alive.items[program], time);
    vector_push(&tasks->living, (struct unsampled_process){
                                    .pid = pid, .program = program, .cpu_time = read_time(cause, pid)});
}

void unsampled_tasks_add_forbidden(struct unsampled_tasks *tasks, int pid)
{
    AUTO_FREE char *name = file_text("/proc/%d/comm", pid);
    /* The names of kernel threads are longer here than in records. */
    if (name)
        name[strnlen(name, sizeof tasks->programs.items->name - 1)] = 0;
    add_process(tasks, UNSAMPLED_FORBIDDEN, pid, name ?: "[unknown]", 0);
}

/*
 * exec writes a COMM record, and then maps the new program. If the process is no longer dumpable by its user,
 * begin_new_exec() removes its events in between, which writes an EXIT record although the process lives on.
 */
void unsampled_tasks_follow(struct unsampled_tasks *tasks, const struct side_band *record)
{
    bool is_exec = record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
    if (!is_exec && record->type != PERF_RECORD_MMAP2 && record->type != PERF_RECORD_EXIT)
        return;
    AUTO_FREE char *name = map_get_pointer(&tasks->executing, (uint32_t)record->pid, 0);
    if (name)
        map_remove(&tasks->executing, (uint32_t)record->pid, 0);
    if (is_exec)
        map_put(&tasks->executing, (uint32_t)record->pid, 0)->pointer = text_copy(record->text);
    else if (name && record->type == PERF_RECORD_EXIT)
        add_process(tasks, UNSAMPLED_DETACHED, record->pid, name, record->time);
}

void unsampled_tasks_read(struct unsampled_tasks *tasks, uint64_t now)
{
    size_t kept = 0;
    vector_each(process, &tasks->living) {
        struct unsampled_program *program = &tasks->programs.items[process->program];
        uint64_t time = read_time(program->cause, process->pid);
        tasks->last_alive.items[process->program] = now;
        if (!time)
            continue;
        program->cpu_time += subtract_saturating(time, process->cpu_time);
        process->cpu_time = MAX(process->cpu_time, time);
        tasks->living.items[kept++] = *process;
    }
    tasks->living.count = kept;
}

uint64_t unsampled_tasks_time(const struct unsampled_tasks *tasks, enum unsampled_cause cause)
{
    uint64_t time = 0;
    vector_each(program, &tasks->programs)
        time += program->cause == cause ? program->cpu_time : 0;
    return time;
}

void unsampled_tasks_list(const struct unsampled_tasks *tasks, uint64_t time, unsampled_programs *list)
{
    for (size_t i = 0; i < tasks->programs.count; i++)
        if (tasks->last_alive.items[i] >= time)
            vector_push(list, tasks->programs.items[i]);
}

void unsampled_tasks_free(struct unsampled_tasks *tasks)
{
    map_each(entry, &tasks->executing)
        free(entry->pointer);
    map_free(&tasks->executing);
    vector_free(&tasks->living);
    vector_free(&tasks->programs);
    vector_free(&tasks->last_alive);
}
