#include "live/record/replay.h"

#include "live/session/timed_records.h"
#include "model/runtimes/jit.h"

#include <sys/mman.h>

struct replay {
    const struct machine *machine;
    const struct event *layout;
    uint64_t since;
    struct timed_records records;
};

/*
 * A record from before `since` gets the time 0, as do those that describe tasks which were already running.
 */
static void add(struct replay *replay, struct side_band record)
{
    record.event = replay->layout;
    record.id = replay->layout->ids.items[0];
    record.time = record.time > replay->since ? record.time : 0;
    side_band_write(timed_records_room(&replay->records, record.time), &record);
}

static void add_mapping(struct replay *replay, int32_t pid, const struct span *span, uint64_t time)
{
    const struct object *object = span->owner;
    bool in_kernel = pid == NO_TASK;
    struct side_band record = {.type = object->kind == OBJECT_MODULE ? PERF_RECORD_MMAP : PERF_RECORD_MMAP2,
                               .misc = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                               .pid = pid,
                               .tid = in_kernel ? 0 : pid,
                               .time = time,
                               .text = object->jit ? "//anon" : object->path,
                               .mmap = {.start = span->first,
                                        .size = span->last - span->first + 1,
                                        .offset = span->first + span->bias,
                                        .build_id = object->build_id,
                                        .inode = object->inode,
                                        .protection = PROT_READ | PROT_EXEC,
                                        .flags = MAP_PRIVATE}};
    if (object->kind == OBJECT_KERNEL_CODE) {
        record.type = PERF_RECORD_KSYMBOL;
        record.mmap.flags = 0;
    }
    if (object->kind == OBJECT_SHARED) {
        record.mmap.protection = PROT_READ | PROT_WRITE;
        record.mmap.flags = MAP_SHARED;
    }
    add(replay, record);
}

static void add_space(struct replay *replay, int32_t pid, const struct space *space, uint64_t from)
{
    for (struct span place = {.last = UINT64_MAX};;) {
        uint64_t address = place.last + 1;
        place = space_find(space, address, from);
        for (struct span span = place;; span = space_find(space, address, span.until + 1)) {
            span.first = address;
            span.last = place.last;
            if (span.owner)
                add_mapping(replay, pid, &span, MAX(span.from, from));
            if (span.until == UINT64_MAX)
                break;
        }
        if (place.last == UINT64_MAX)
            break;
    }
}

/* Each new address space is written as an exec, followed by all of its mappings, including inherited ones. */
static void add_process(struct replay *replay, int32_t pid)
{
    const struct space *previous = NULL;
    for (struct task task = {.until = replay->since - 1}; task.until != UINT64_MAX || !task.pid;
         previous = task.space) {
        uint64_t time = task.until + 1;
        task = tasks_find(&replay->machine->tasks, pid, pid, time);
        if (task.space == previous)
            continue;
        if (time > replay->since)
            add(replay, (struct side_band){.type = PERF_RECORD_COMM,
                                           .misc = PERF_RECORD_MISC_COMM_EXEC,
                                           .pid = pid,
                                           .tid = pid,
                                           .time = time,
                                           .text = task.name ?: ""});
        add_space(replay, pid, task.space, time);
    }
}

static void add_names(struct replay *replay, struct task_id id)
{
    const char *previous = NULL;
    for (struct task task = {.until = replay->since - 1}; task.until != UINT64_MAX || !task.tid;
         previous = task.name) {
        uint64_t time = task.until + 1;
        task = tasks_find(&replay->machine->tasks, id.pid, id.tid, time);
        if (task.name && task.name != previous)
            add(replay,
                (struct side_band){
                    .type = PERF_RECORD_COMM, .pid = id.pid, .tid = id.tid, .time = time, .text = task.name});
    }
}

static void add_kernel(struct replay *replay)
{
    const struct object *kernel = replay->machine->kernel;
    AUTO_FREE char *name = text_format(KERNEL_NAME "%s", kernel->anchor);
    if (kernel->size || kernel->build_id.size)
        add(replay, (struct side_band){.type = PERF_RECORD_MMAP2,
                                       .misc = PERF_RECORD_MISC_KERNEL,
                                       .pid = NO_TASK,
                                       .text = name,
                                       .mmap = {.start = kernel->start,
                                                .size = kernel->size,
                                                .offset = kernel->anchor_address,
                                                .build_id = kernel->build_id,
                                                .protection = PROT_READ | PROT_EXEC}});
    add_space(replay, NO_TASK, &(struct space){.timeline = replay->machine->kernel_space}, replay->since);
}

void machine_replay(const struct machine *machine, const task_list *tasks, uint64_t since,
                    const struct event *layout, struct output *records)
{
    struct replay replay = {.machine = machine, .layout = layout, .since = since};
    AUTO_MAP struct map processes = {0};
    add_kernel(&replay);
    vector_each(task, tasks) {
        if (task->pid <= 0 || task->tid <= 0)
            continue;
        if (!map_put(&processes, (uint32_t)task->pid, 0)->value++)
            add_process(&replay, task->pid);
        add_names(&replay, *task);
    }
    vector_sort_by_key(&replay.records.order, time);
    for (size_t i = 0; i < replay.records.order.count; i++) {
        struct record record = timed_records_at(&replay.records, i);
        output_bytes(records, record.start, record.size);
    }
    timed_records_free(&replay.records);
}
