#include "model/tasks/lifetimes.h"

#include "base/command_text.h"
#include "base/sort.h"
#include "model/event_stream.h"

/* The members of a FORK, EXIT, COMM or READ record that matter here. */
struct task_record {
    uint64_t time;
    uint64_t cpu_time;
    struct bytes text; /* A name or arguments, with their zero bytes. */
    int32_t pid, tid, parent_pid, parent_tid;
    uint32_t type;
    bool is_exec;
};
typedef VECTOR(struct task_record) task_records;

static void keep_record(struct lifetimes *lifetimes, const struct events *events, const struct record *raw,
                        task_records *records)
{
    struct side_band record;
    if (!side_band_parse(events, raw, &record) || record.tid <= 0 || record.pid <= 0)
        return;
    struct task_record kept = {.time = record.time, .pid = record.pid, .tid = record.tid, .type = raw->type};
    if (raw->type == PERF_RECORD_COMM) {
        kept.text = (struct bytes){.data = (const uint8_t *)record.text, .size = strlen(record.text) + 1};
        kept.is_exec = record.misc & PERF_RECORD_MISC_COMM_EXEC;
    } else if (raw->type == PERF_RECORD_READ) {
        kept.text = record.arguments.text;
        kept.time = kept.text.size ? record.arguments.time : record.time;
        kept.cpu_time = record.event->index ? 0 : record.counters.running;
    } else {
        kept.parent_pid = record.other.pid;
        kept.parent_tid = record.other.tid;
    }
    if (kept.text.size)
        kept.text.data = arena_copy(&lifetimes->texts, kept.text.data, kept.text.size);
    vector_push(records, kept);
}

static void gather_records(struct lifetimes *lifetimes, const struct recording *recording,
                           task_records *records)
{
    AUTO_VECTOR run_batches batches = {0};
    recording_batches(recording, &batches);
    vector_each(batch, &batches) {
        for (const struct record_run *run = batch->first; run < batch->end; run++) {
            struct cursor cursor = recording_run_cursor(recording, run);
            for (struct record raw; run->has_other_records && record_next(&cursor, &raw);)
                if (raw.type == PERF_RECORD_FORK || raw.type == PERF_RECORD_EXIT ||
                    raw.type == PERF_RECORD_COMM || raw.type == PERF_RECORD_READ)
                    keep_record(lifetimes, &recording->file.events, &raw, records);
        }
        recording_release_batch(recording, *batch);
    }
    vector_sort_by_key(records, time);
}

uint32_t lifetimes_find(const struct lifetimes *lifetimes, int32_t tid, uint64_t time)
{
    uint32_t index = (uint32_t)map_get(&lifetimes->newest, (uint32_t)tid, 0) - 1;
    while (index != NO_LIFETIME && lifetimes->list.items[index].start > time &&
           lifetimes->list.items[index].previous != NO_LIFETIME)
        index = lifetimes->list.items[index].previous;
    return index;
}

static uint32_t add_lifetime(struct lifetimes *lifetimes, int32_t pid, int32_t tid, uint64_t time)
{
    uint32_t leader = pid == tid ? NO_LIFETIME : lifetimes_need(lifetimes, pid, pid, time);
    uint32_t index = (uint32_t)lifetimes->list.count;
    struct map_entry *newest = map_put(&lifetimes->newest, (uint32_t)tid, 0);
    vector_push(&lifetimes->list, (struct lifetime){.start = lifetimes->first,
                                                    .end = lifetimes->last,
                                                    .pid = pid,
                                                    .tid = tid,
                                                    .leader = pid == tid ? index : leader,
                                                    .parent = NO_LIFETIME,
                                                    .previous = (uint32_t)newest->value - 1});
    newest->value = index + 1;
    return index;
}

uint32_t lifetimes_need(struct lifetimes *lifetimes, int32_t pid, int32_t tid, uint64_t time)
{
    uint32_t index = lifetimes_find(lifetimes, tid, time);
    return index != NO_LIFETIME && lifetimes->list.items[index].pid == pid
               ? index
               : add_lifetime(lifetimes, pid, tid, time);
}

struct execution lifetimes_execution(const struct lifetimes *lifetimes, const struct lifetime *thread,
                                     uint64_t time)
{
    const struct execution *found =
        vector_floor(&lifetimes->list.items[thread->leader].executions, time, time);
    return found ? *found : (struct execution){0};
}

/* perf describes the tasks that already ran by FORK records with the time 0. */
static void apply_fork(struct lifetimes *lifetimes, const struct task_record *fork)
{
    uint32_t parent = lifetimes_find(lifetimes, fork->parent_tid, fork->time);
    uint32_t index = fork->time ? add_lifetime(lifetimes, fork->pid, fork->tid, fork->time)
                                : lifetimes_need(lifetimes, fork->pid, fork->tid, 0);
    struct lifetime *child = &lifetimes->list.items[index];
    child->has_start = fork->time;
    child->last_seen = fork->time;
    child->start = MAX(fork->time, child->start);
    if (parent >= index)
        return;
    const struct lifetime *forker = &lifetimes->list.items[parent];
    child->name = child->name ?: forker->name;
    if (child->leader != index)
        return;
    child->parent = forker->leader;
    struct execution inherited = lifetimes_execution(lifetimes, forker, fork->time);
    if (inherited.arguments.size && !child->executions.count)
        vector_push(
            &child->executions,
            (struct execution){.time = fork->time, .arguments = inherited.arguments, .is_inherited = true});
}

static void apply_exec(struct lifetimes *lifetimes, struct lifetime *thread, uint64_t time, bool is_first)
{
    /* A launched command is forked before its events are enabled. */
    if (is_first && !thread->has_start) {
        thread->start = time;
        thread->has_start = true;
    }
    /* A thread that calls exec takes over the id of the main thread, which has just exited. */
    thread->has_end = false;
    thread->end = lifetimes->last;
    vector_push(&thread->executions, (struct execution){.time = time});
}

/* The exec itself is missing from a snapshot, and from all but the first of several files. */
static void apply_arguments(struct lifetime *thread, const struct task_record *record)
{
    if (!thread->executions.count || vector_last(&thread->executions)->time != record->time)
        vector_push(&thread->executions, (struct execution){.time = record->time});
    vector_last(&thread->executions)->arguments = record->text;
}

static void apply(struct lifetimes *lifetimes, const struct task_record *record, bool is_first)
{
    if (record->type == PERF_RECORD_FORK)
        return apply_fork(lifetimes, record);
    uint32_t index = lifetimes_need(lifetimes, record->pid, record->tid, record->time);
    struct lifetime *thread = &lifetimes->list.items[index];
    thread->last_seen = record->time;
    if (record->type == PERF_RECORD_EXIT) {
        thread->end = MAX(record->time, thread->start);
        thread->has_end = true;
    } else if (record->type == PERF_RECORD_COMM) {
        thread->name = (const char *)record->text.data;
        if (record->is_exec)
            apply_exec(lifetimes, thread, record->time, is_first);
    } else if (record->text.size) {
        apply_arguments(thread, record);
    } else {
        thread->cpu_time = add_saturating(thread->cpu_time, record->cpu_time);
        thread->has_cpu_time |= record->cpu_time != 0;
    }
}

/* No record ends the old id of a thread that calls exec. */
static void end_threads_at_exec(struct lifetimes *lifetimes)
{
    vector_each(thread, &lifetimes->list) {
        const struct lifetime *leader = &lifetimes->list.items[thread->leader];
        size_t next = vector_count_up_to(&leader->executions, time, thread->last_seen);
        if (thread != leader && !thread->has_end && next < leader->executions.count) {
            thread->end = leader->executions.items[next].time;
            thread->has_end = true;
        }
    }
}

/* A process that was attached to may sleep through the start and the end, and leave no record there. */
static void find_range(struct lifetimes *lifetimes, const struct recording *recording,
                       const task_records *records)
{
    const struct origin *origin = &recording->machine->origin;
    const struct account_totals *totals = &recording->account.totals;
    uint64_t last = origin->last_time, first = last ? origin->first_time : UINT64_MAX;
    if (!totals->ran_to_end && records->count)
        last = MAX(last, vector_last(records)->time);
    bool begins_with_exec = false;
    vector_each(record, records)
        begins_with_exec |= record->is_exec && record->time == first;
    last = MAX(last, totals->elapsed_time);
    lifetimes->first = begins_with_exec ? first : MIN(first, last - totals->elapsed_time);
    lifetimes->last = last;
}

void lifetimes_read(struct lifetimes *lifetimes, const struct recording *recording)
{
    *lifetimes = (struct lifetimes){0};
    AUTO_VECTOR task_records records = {0};
    gather_records(lifetimes, recording, &records);
    find_range(lifetimes, recording, &records);
    bool has_seen_times = false;
    vector_each(record, &records) {
        apply(lifetimes, record, !has_seen_times);
        has_seen_times = record->time;
    }
    end_threads_at_exec(lifetimes);
}

void lifetimes_free(struct lifetimes *lifetimes)
{
    vector_each(thread, &lifetimes->list)
        vector_free(&thread->executions);
    vector_free(&lifetimes->list);
    map_free(&lifetimes->newest);
    arena_free(&lifetimes->texts);
}

static void name_by_command_line(void *context, int32_t tid, uint64_t time, struct output *name)
{
    const struct lifetimes *lifetimes = context;
    uint32_t index = lifetimes_find(lifetimes, tid, time);
    if (index == NO_LIFETIME)
        return;
    const struct lifetime *thread = &lifetimes->list.items[index];
    command_text_quote(name, lifetimes_execution(lifetimes, thread, MAX(time, thread->start)).arguments);
}

void recording_name_by_command_lines(const struct recording *recording)
{
    CLEANUP(lifetimes_free) struct lifetimes lifetimes;
    lifetimes_read(&lifetimes, recording);
    tasks_replace_names(&recording->machine->tasks, name_by_command_line, &lifetimes);
}
