#include "model/tasks/tasks.h"

#include "base/sort.h"

/*
 * These values were chosen by judgement, not measured. MOST_GENERATIONS bounds the chain of parents that a
 * look-up follows, and the others keep pruning from running too often.
 */
enum { MOST_GENERATIONS = 16, FEWEST_LAYERS_TO_PRUNE = 1024, FEWEST_NAMES_TO_PRUNE = 1024 };

struct change {
    uint64_t time;
    void *value;
};

/* What a thread was called, or which space a process had, from each time on. */
struct history {
    VECTOR(struct change) changes;
    uint64_t exited; /* 0 while it lives */
    int32_t pid;
    bool has_threads; /* during a sweep */
};

static struct history *history_of(struct map *histories, int32_t id)
{
    struct map_entry *entry = map_put(histories, (uint32_t)id, 0);
    if (!entry->pointer)
        entry->pointer = NEW(struct history);
    return entry->pointer;
}

static void history_add(struct history *history, uint64_t time, const void *value)
{
    if (history->changes.count)
        time = MAX(time, vector_last(&history->changes)->time);
    vector_push(&history->changes, (struct change){.time = time, .value = (void *)value});
}

/* The value at `time`, narrowing the task's times to those for which it holds. */
static void *history_at(const struct map *histories, int32_t id, uint64_t time, struct task *task)
{
    const struct history *history = map_get_pointer(histories, (uint32_t)id, 0);
    if (!history)
        return NULL;
    size_t index = vector_count_up_to(&history->changes, time, time);
    if (index < history->changes.count)
        task->until = MIN(task->until, history->changes.items[index].time - 1);
    if (!index)
        return NULL;
    task->from = MAX(task->from, history->changes.items[index - 1].time);
    return history->changes.items[index - 1].value;
}

struct task tasks_find(const struct tasks *tasks, int32_t pid, int32_t tid, uint64_t time)
{
    struct task task = {.pid = pid, .tid = tid, .until = UINT64_MAX};
    task.name = history_at(&tasks->threads, tid, time, &task);
    task.space = history_at(&tasks->processes, pid, time, &task);
    return task;
}

struct span space_find(const struct space *space, uint64_t address, uint64_t time)
{
    struct span span = {.last = UINT64_MAX, .until = UINT64_MAX};
    if (space)
        span = timeline_find(&space->timeline, address, time);
    for (; space && space->parent && !span.owner; space = space->parent) {
        struct span inherited = timeline_find(&space->parent->timeline, address, space->born);
        span.first = MAX(span.first, inherited.first);
        span.last = MIN(span.last, inherited.last);
        span.owner = inherited.owner;
        span.bias = inherited.bias;
    }
    return span;
}

static void space_release(struct space *space)
{
    while (space && --space->references == 0) {
        struct space *parent = space->parent;
        timeline_free(&space->timeline);
        free(space);
        space = parent;
    }
}

/* Copies the inherited mappings into the space, so that it no longer needs its parent. */
static void space_detach(struct space *space)
{
    struct timeline merged = {0};
    for (struct span place = {.last = UINT64_MAX};;) {
        uint64_t address = place.last + 1;
        place = space_find(space, address, 0);
        for (struct span span = place;; span = space_find(space, address, span.until + 1)) {
            if (span.owner)
                timeline_add(&merged, address, place.last - address + 1, span.from, span.owner, span.bias);
            if (span.until == UINT64_MAX)
                break;
        }
        if (place.last == UINT64_MAX)
            break;
    }
    timeline_free(&space->timeline);
    space->timeline = merged;
    space_release(space->parent);
    space->parent = NULL;
    space->generations = 0;
}

static struct space *add_space(struct tasks *tasks, uint64_t time, int32_t pid, struct space *parent)
{
    struct space *space = NEW(struct space);
    *space = (struct space){.parent = parent, .born = time, .references = 1};
    if (parent) {
        parent->references++;
        space->generations = parent->generations + 1;
        space->program_start = parent->program_start;
        space->program_end = parent->program_end;
    }
    if (space->generations > MOST_GENERATIONS)
        space_detach(space);
    history_add(history_of(&tasks->processes, pid), time, space);
    return space;
}

struct space *tasks_newest_space(struct tasks *tasks, int32_t pid)
{
    const struct history *process = history_of(&tasks->processes, pid);
    return process->changes.count ? vector_last(&process->changes)->value : add_space(tasks, 0, pid, NULL);
}

/*
 * Counts a thread's start or exit, and returns how many of the process's threads are then known to be alive.
 */
static uint32_t count_living(struct tasks *tasks, int32_t pid, int change)
{
    uint64_t count = map_get(&tasks->living_threads, (uint32_t)pid, 0);
    count = change > 0 ? count + 1 : subtract_saturating(count, 1);
    if (count)
        map_put(&tasks->living_threads, (uint32_t)pid, 0)->value = count;
    else
        map_remove(&tasks->living_threads, (uint32_t)pid, 0);
    return (uint32_t)count;
}

/* A thread that calls exec takes over its process's id, and no record says that its own id has ended. */
static bool vanished_in_exec(const struct tasks *tasks, int32_t tid, const struct history *thread)
{
    const struct history *process = map_get_pointer(&tasks->processes, (uint32_t)thread->pid, 0);
    return tid != thread->pid && thread->changes.count && process && process->changes.count &&
           vector_last(&thread->changes)->time < vector_last(&process->changes)->time;
}

static bool is_living(const struct tasks *tasks, int32_t tid, const struct history *thread)
{
    return thread->changes.count && !thread->exited && !vanished_in_exec(tasks, tid, thread);
}

static void name_thread(struct tasks *tasks, uint64_t time, int32_t pid, int32_t tid, const char *name)
{
    struct history *thread = history_of(&tasks->threads, tid);
    bool was_living = is_living(tasks, tid, thread);
    if (was_living)
        count_living(tasks, thread->pid, -1);
    count_living(tasks, pid, 1);
    tasks->exited -= thread->exited != 0;
    thread->exited = 0;
    thread->pid = pid;
    history_add(thread, time, name);
}

void tasks_rename(struct tasks *tasks, uint64_t time, int32_t pid, int32_t tid, const char *name)
{
    name_thread(tasks, time, pid, tid, strings_add(&tasks->names, name));
}

void tasks_fork(struct tasks *tasks, uint64_t time, int32_t pid, int32_t tid, int32_t parent_pid,
                int32_t parent_tid, bool inherit_mappings)
{
    struct task parent = tasks_find(tasks, parent_pid, parent_tid, time);
    /* Records made up for tasks that already ran have no time, and may follow the task's own. */
    bool already_named = !time && tasks_find(tasks, pid, tid, time).name;
    if (!already_named)
        name_thread(tasks, time, pid, tid, parent.name);
    if (pid == tid && pid != parent_pid && !already_named)
        add_space(tasks, time, pid, inherit_mappings ? (struct space *)parent.space : NULL);
}

void tasks_exec(struct tasks *tasks, uint64_t time, int32_t pid)
{
    add_space(tasks, time, pid, NULL);
    map_remove(&tasks->living_threads, (uint32_t)pid, 0);
    if (is_living(tasks, pid, history_of(&tasks->threads, pid)))
        count_living(tasks, pid, 1);
}

bool tasks_exit(struct tasks *tasks, uint64_t time, int32_t pid, int32_t tid)
{
    struct history *thread = history_of(&tasks->threads, tid);
    bool was_living = is_living(tasks, tid, thread);
    bool was_last = was_living && count_living(tasks, thread->pid, -1) == 0;
    tasks->exited += !thread->exited;
    thread->exited = MAX(time, 1);
    thread->pid = pid;
    return was_last;
}

void tasks_list_living(const struct tasks *tasks, task_list *living)
{
    map_each(entry, &tasks->threads) {
        const struct history *thread = entry->pointer;
        if (!thread->exited)
            vector_push(living, (struct task_id){.pid = thread->pid, .tid = (int32_t)entry->first});
    }
}

static void visit_space(const struct space *space, void (*visit)(void *owner))
{
    for (; space; space = space->parent) {
        if (space->anonymous)
            visit(space->anonymous);
        vector_each(segment, &space->timeline.segments)
            for (const struct layer *layer = segment->top; layer; layer = layer->below)
                visit(layer->owner);
    }
}

void tasks_visit_owners(const struct tasks *tasks, void (*visit)(void *owner))
{
    map_each(entry, &tasks->processes)
        vector_each(change, &((struct history *)entry->pointer)->changes)
            visit_space(change->value, visit);
}

void tasks_replace_names(struct tasks *tasks, name_chooser *choose, void *context)
{
    AUTO_OUTPUT struct output name = {0};
    map_each(entry, &tasks->threads) {
        vector_each(change, &((struct history *)entry->pointer)->changes) {
            name.size = 0;
            choose(context, (int32_t)entry->first, change->time, &name);
            if (name.size)
                change->value = (void *)strings_add(&tasks->names, output_string(&name));
        }
    }
}

static void history_drop_first(struct history *history, size_t count, bool holds_spaces)
{
    for (size_t i = 0; holds_spaces && i < count; i++)
        space_release(history->changes.items[i].value);
    vector_splice(&history->changes, 0, count, 0);
}

static void history_free(struct history *history, bool holds_spaces)
{
    history_drop_first(history, history->changes.count, holds_spaces);
    vector_free(&history->changes);
    free(history);
}

static void sweep(struct map *histories, uint64_t time, bool holds_spaces)
{
    struct map kept = {0};
    map_each(entry, histories) {
        struct history *history = entry->pointer;
        if (holds_spaces ? !history->has_threads : history->exited && history->exited < time) {
            history_free(history, holds_spaces);
            continue;
        }
        history->has_threads = false;
        history_drop_first(history, subtract_saturating(vector_count_up_to(&history->changes, time, time), 1),
                           holds_spaces);
        map_put(&kept, entry->first, 0)->pointer = history;
    }
    map_free(histories);
    *histories = kept;
}

/*
 * A long-lived child would keep its parent's old mappings from being freed, so it first gets its own copy of
 * them.
 */
static void prune_spaces(struct tasks *tasks, uint64_t time)
{
    for (int pass = 0; pass < 2; pass++) {
        map_each(entry, &tasks->processes) {
            struct space *space = ((struct history *)entry->pointer)->changes.items[0].value;
            if (pass == 0 && space->parent && space->born < time)
                space_detach(space);
            if (pass == 1 &&
                space->timeline.layer_count > 2 * space->layers_when_pruned + FEWEST_LAYERS_TO_PRUNE) {
                timeline_forget_before(&space->timeline, time);
                space->layers_when_pruned = space->timeline.layer_count;
            }
        }
    }
}

/* A server may name its threads after each request, so the names that no thread has any more must go. */
static void prune_names(struct tasks *tasks)
{
    if (tasks->names.by_digest.count <= 2 * tasks->names_when_pruned + FEWEST_NAMES_TO_PRUNE)
        return;
    struct strings kept = {0};
    map_each(entry, &tasks->threads)
        vector_each(change, &((struct history *)entry->pointer)->changes)
            change->value = change->value ? (void *)strings_add(&kept, change->value) : NULL;
    strings_free(&tasks->names);
    tasks->names = kept;
    tasks->names_when_pruned = kept.by_digest.count;
}

void tasks_forget_before(struct tasks *tasks, uint64_t time)
{
    map_each(entry, &tasks->threads) {
        struct history *thread = entry->pointer;
        if (!thread->exited && vanished_in_exec(tasks, (int32_t)entry->first, thread))
            thread->exited = tasks_newest_space(tasks, thread->pid)->born;
    }
    sweep(&tasks->threads, time, false);
    tasks->exited = 0;
    map_each(entry, &tasks->threads) {
        const struct history *thread = entry->pointer;
        struct history *process = map_get_pointer(&tasks->processes, (uint32_t)thread->pid, 0);
        tasks->exited += thread->exited != 0;
        if (process)
            process->has_threads = true;
    }
    sweep(&tasks->processes, time, true);
    prune_spaces(tasks, time);
    prune_names(tasks);
}

void tasks_free(struct tasks *tasks)
{
    map_each(entry, &tasks->threads)
        history_free(entry->pointer, false);
    map_each(entry, &tasks->processes)
        history_free(entry->pointer, true);
    map_free(&tasks->threads);
    map_free(&tasks->processes);
    map_free(&tasks->living_threads);
    strings_free(&tasks->names);
}
