#include "live/readers/interpreters.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernel/events/event_open.h"
#include "kernel/name_sources.h"
#include "kernel/proc.h"
#include "model/tasks/object_file.h"

#include <errno.h>
#include <sys/mman.h>

/*
 * The readers stop when no interpreter has started or given a sample for this long. The value was chosen by
 * judgement.
 */
#define IDLE_TIME (5 * SECOND)
/*
 * A reader empties its map `threads` or `memo` when that has more entries than this. The limits were chosen
 * by judgement.
 */
enum { MOST_THREADS = 4096, LARGEST_MEMO = 1 << 17 };

/* One image of a process that has an interpreter. Only `references` changes. */
struct process {
    atomic_size_t references;
    const struct interpreter_build *build;
    uint64_t bias, serial;
    struct process_memory *memory; /* NULL if it cannot be read */
    bool was_refused, has_own_pids;
};

struct interpreters {
    struct machine *machine;
    struct arena builds;
    const struct interpreter_build *previewed; /* The one that interpreters_preview has found, or NULL. */
    bool is_expected;
    struct splicing_state {
        struct map loop_callers;
        uint64_t outcomes[CAPTURE_OUTCOMES];
    } workers[MOST_WORKERS];
    uint64_t wanted_at; /* When a process last needed the readers, or 0. */
    uint64_t samples_by_then;
    uint64_t last_serial;
    pthread_rwlock_t lock; /* It guards changes of `processes`, and the readers' look-ups. */
    struct map processes;  /* by pid */
};

struct interpreters *interpreters_new(struct machine *machine, bool is_expected)
{
    struct interpreters *interpreters = NEW(struct interpreters);
    interpreters->machine = machine;
    interpreters->is_expected = is_expected;
    pthread_rwlock_init(&interpreters->lock, NULL);
    return interpreters;
}

static struct process *open_process(struct interpreters *interpreters, int32_t pid,
                                    const struct interpreter_build *build, uint64_t bias)
{
    struct process *process = NEW(struct process);
    *process = (struct process){
        .references = 1, .build = build, .bias = bias, .serial = ++interpreters->last_serial};
    process->memory = process_memory_open(pid);
    /* The /proc files of a process that has exited belong to root, which is not a refusal. */
    process->was_refused = !process->memory && errno_is_permission(errno) && proc_thread_lives(pid);
    int inner_pid = pid;
    process_identity(pid, &inner_pid, &(uid_t){0});
    process->has_own_pids = inner_pid != pid;
    return process;
}

static void release(struct process *process)
{
    if (!process || --process->references)
        return;
    process_memory_close(process->memory);
    free(process);
}

void interpreters_free(struct interpreters *interpreters)
{
    if (!interpreters)
        return;
    map_each(entry, &interpreters->processes)
        release(entry->pointer);
    map_free(&interpreters->processes);
    for (size_t i = 0; i < MOST_WORKERS; i++)
        map_free(&interpreters->workers[i].loop_callers);
    arena_free(&interpreters->builds);
    pthread_rwlock_destroy(&interpreters->lock);
    free(interpreters);
}

static struct process *find_process(const struct interpreters *interpreters, int32_t pid)
{
    return map_get_pointer(&interpreters->processes, (uint32_t)pid, 0);
}

/* With a NULL `process`, the pid is forgotten. */
static void set_process(struct interpreters *interpreters, int32_t pid, struct process *process)
{
    struct process *earlier = find_process(interpreters, pid);
    if (!earlier && !process)
        return;
    pthread_rwlock_wrlock(&interpreters->lock);
    if (process)
        map_put(&interpreters->processes, (uint32_t)pid, 0)->pointer = process;
    else
        map_remove(&interpreters->processes, (uint32_t)pid, 0);
    pthread_rwlock_unlock(&interpreters->lock);
    release(earlier);
    if (process && process->memory)
        interpreters->wanted_at = clock_now();
}

/* Does nothing unless frames can be read from the build, and the record maps the build's bytecode loop. */
static void add_process(struct interpreters *interpreters, const struct side_band *record,
                        const struct interpreter_build *build)
{
    if (!build || build->obstacle || build->loop_offset - record->mmap.offset >= record->mmap.size)
        return;
    uint64_t bias = record->mmap.start + (build->loop_offset - record->mmap.offset) - build->loop_address;
    set_process(interpreters, record->pid, open_process(interpreters, record->pid, build, bias));
}

static bool maps_code_of_file(const struct side_band *record)
{
    return record->type == PERF_RECORD_MMAP2 && record->mmap.protection & PROT_EXEC &&
           mapping_kind(record) == OBJECT_FILE;
}

void interpreters_preview(struct interpreters *interpreters, const struct side_band *record)
{
    if (!interpreters || interpreters->previewed || !maps_code_of_file(record) ||
        !runtime_interpreter_owns(text_base_name(record->text)))
        return;
    AUTO_FREE char *root = process_root_path(record->pid);
    AUTO_FREE char *path = text_format("%s%s", root, record->text);
    struct elf_image *image = elf_image_open(path);
    interpreters->previewed = image ? runtime_examine_interpreter(image, &interpreters->builds) : NULL;
    elf_image_close(image);
    add_process(interpreters, record, interpreters->previewed);
}

static void follow_mapping(struct interpreters *interpreters, const struct side_band *record)
{
    const struct space *space =
        tasks_find(&interpreters->machine->tasks, record->pid, record->pid, UINT64_MAX).space;
    struct object *object = space_find(space, record->mmap.start, UINT64_MAX).owner;
    if (!object)
        return;
    if (object->binary && !object->was_examined) {
        object->interpreter =
            runtime_examine_interpreter(binary_image(object->binary), &interpreters->builds);
        object->was_examined = true;
    }
    /* If a process maps two interpreters, the dynamic linker makes it use the first. */
    const struct process *known = find_process(interpreters, record->pid);
    if (!known || known->build == interpreters->previewed)
        add_process(interpreters, record, object->interpreter);
}

void interpreters_follow(struct interpreters *interpreters, const struct side_band *record)
{
    if (!interpreters || record->pid <= 0)
        return;
    if (maps_code_of_file(record)) {
        follow_mapping(interpreters, record);
    } else if (record->type == PERF_RECORD_FORK && record->pid == record->tid) {
        const struct process *parent = find_process(interpreters, record->other.pid);
        set_process(interpreters, record->pid,
                    parent ? open_process(interpreters, record->pid, parent->build, parent->bias) : NULL);
    } else if ((record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) ||
               (record->type == PERF_RECORD_EXIT &&
                !map_get(&interpreters->machine->tasks.living_threads, (uint32_t)record->pid, 0))) {
        set_process(interpreters, record->pid, NULL);
    }
}

static uint64_t count_outcome(const struct interpreters *interpreters, enum capture_outcome outcome)
{
    uint64_t count = 0;
    for (size_t i = 0; i < MOST_WORKERS; i++)
        count += interpreters->workers[i].outcomes[outcome];
    return count;
}

bool interpreters_are_wanted(struct interpreters *interpreters)
{
    if (!interpreters || interpreters->is_expected || !interpreters->wanted_at)
        return interpreters && interpreters->is_expected;
    uint64_t samples =
        count_outcome(interpreters, CAPTURE_DONE) + count_outcome(interpreters, CAPTURE_MISSED);
    if (samples != interpreters->samples_by_then)
        interpreters->wanted_at = clock_now();
    interpreters->samples_by_then = samples;
    return clock_now() < interpreters->wanted_at + IDLE_TIME;
}

struct splicing interpreters_splicing(struct interpreters *interpreters, unsigned worker, int32_t pid,
                                      const struct interpreted_frames *frames, bool is_counted)
{
    if (!interpreters || !interpreters->machine->has_interpreted_frames)
        return (struct splicing){0};
    const struct process *process = find_process(interpreters, pid);
    struct splicing_state *state = &interpreters->workers[worker];
    return (struct splicing){.frames = frames,
                             .is_refused = process && process->was_refused,
                             .outcomes = is_counted ? state->outcomes : NULL,
                             .loop_callers = &state->loop_callers};
}

void interpreters_account(const struct interpreters *interpreters, struct account_totals *totals)
{
    if (!interpreters)
        return;
    totals->interpreted_captured = count_outcome(interpreters, CAPTURE_DONE);
    totals->interpreted_missed = count_outcome(interpreters, CAPTURE_MISSED);
    totals->interpreted_refused = count_outcome(interpreters, CAPTURE_REFUSED);
    totals->interpreted_unknown_version = count_outcome(interpreters, CAPTURE_UNKNOWN_VERSION);
    totals->interpreted_unknown_build = count_outcome(interpreters, CAPTURE_UNKNOWN_BUILD);
}

void interpreters_restart_account(struct interpreters *interpreters)
{
    for (size_t i = 0; interpreters && i < MOST_WORKERS; i++)
        memset(interpreters->workers[i].outcomes, 0, sizeof interpreters->workers[i].outcomes);
}

static struct process *borrow_process(struct interpreters *interpreters, int32_t pid)
{
    pthread_rwlock_rdlock(&interpreters->lock);
    struct process *process = find_process(interpreters, pid);
    if (process)
        process->references++;
    pthread_rwlock_unlock(&interpreters->lock);
    return process;
}

/* What a reader remembers of one thread, to make the next walk quick. */
struct known_thread {
    int inner_tid;
    uint64_t state;
    u64_vector blocks;
};

static void forget_threads(struct interpreter_reader *reader)
{
    map_each(entry, &reader->threads) {
        vector_free(&((struct known_thread *)entry->pointer)->blocks);
        free(entry->pointer);
    }
    map_free(&reader->threads);
}

static struct known_thread *find_thread(struct interpreter_reader *reader, const struct process *process,
                                        int32_t tid)
{
    if (reader->threads.count > MOST_THREADS)
        forget_threads(reader);
    struct map_entry *entry = map_put(&reader->threads, process->serial, (uint32_t)tid);
    if (!entry->pointer) {
        struct known_thread *thread = entry->pointer = NEW(struct known_thread);
        thread->inner_tid = tid;
        if (process->has_own_pids)
            process_identity(tid, &thread->inner_tid, &(uid_t){0});
    }
    return entry->pointer;
}

static bool walk_thread(struct interpreters *interpreters, struct interpreter_reader *reader,
                        const struct process *process, int32_t tid, struct interpreted_frames *frames)
{
    struct known_thread *thread = find_thread(reader, process, tid);
    if (reader->memo.count > LARGEST_MEMO)
        map_free(&reader->memo);
    struct interpreter_walk walk = {.build = process->build,
                                    .bias = process->bias,
                                    .serial = process->serial,
                                    .tid = thread->inner_tid,
                                    .memory = {.read = prefetched_memory_read, .context = &reader->memory},
                                    .thread_state = thread->state,
                                    .memo = &reader->memo,
                                    .functions = &interpreters->machine->runtime_functions,
                                    .frames = frames};
    prefetched_memory_begin(&reader->memory, process->memory, &thread->blocks);
    bool is_consistent = process->build->runtime->interpreter->walk(&walk);
    prefetched_memory_end(&reader->memory, &thread->blocks);
    thread->state = walk.thread_state;
    return is_consistent;
}

bool interpreters_capture(struct interpreters *interpreters, struct interpreter_reader *reader,
                          struct task_id thread, uint64_t stack_start, struct bytes stack,
                          struct interpreted_frames *frames)
{
    frames->list.count = 0;
    frames->is_truncated = false;
    struct process *process = interpreters ? borrow_process(interpreters, thread.pid) : NULL;
    frames->is_captured = process && process->memory &&
                          walk_thread(interpreters, reader, process, thread.tid, frames) &&
                          process_memory_still_has(process->memory, stack_start, stack);
    release(process);
    return frames->is_captured;
}

void interpreter_reader_free(struct interpreter_reader *reader)
{
    prefetched_memory_free(&reader->memory);
    forget_threads(reader);
    map_free(&reader->memo);
}
