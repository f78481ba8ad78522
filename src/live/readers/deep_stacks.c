#include "live/readers/deep_stacks.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/workers.h"
#include "kernel/proc.h"
#include "kernel/tasks/process_memory.h"
#include "live/readers/cgo_stacks.h"
#include "model/stacks/unwind.h"

#include <errno.h>

/* The numbers here were chosen by judgement. */
enum {
    /*
     * Each program has a score, called its need. It rises by NEED_PER_DEEP_SAMPLE with each sample whose
     * stack is deeper than the kernel's copy, and falls by one with any other. So the read begins at the
     * second such sample within 200, and goes on while one sample in 200 needs it.
     */
    NEED_PER_DEEP_SAMPLE = 200,
    NEED_TO_BEGIN = NEED_PER_DEEP_SAMPLE + 1,
    GREATEST_NEED = 5000,
    MOST_PROGRAMS = 4096,

    /*
     * Where a stack's end is unknown, this much is read at first. A coroutine's stack may lie in a large
     * heap, so the end of its mapping does not show where the stack ends. The limit grows for a process whose
     * stacks turn out to be deeper.
     */
    FIRST_DEPTH_LIMIT = 1 << 20,
    LAST_DEPTH_LIMIT = 32 << 20,
    OUTERMOST_FRAME_SIZE = 4096,
    MOST_STACK_ENDS = 4096, /* for one process */
};
/* The readers stop when no sample has needed them for this long. */
#define IDLE_TIME (5 * SECOND)

struct process {
    uint64_t program; /* The hash of its name. */
    bool was_refused;
    atomic_size_t references;
    /* The result of cgo_find_truncation, once a stack has been truncated at a cgo call. */
    _Atomic uint64_t cgo_return_address;
    /*
     * Readers ignore the process until this is set. It is set once, under the lock of `struct deep_stacks`.
     */
    struct process_memory *memory;

    pthread_mutex_t lock; /* It guards the rest. */
    u64_vector ends;      /* The stack pointers of outermost frames, sorted. */
    uint64_t depth_limit;
};

struct deep_stacks {
    struct machine *machine;
    atomic_bool has_needs;          /* `needs` is not empty. Workers read this without a lock. */
    pthread_mutex_t learning;       /* Workers hold it in deep_stacks_learn. */
    uint64_t read, missed, refused; /* See `struct account_totals`. */
    struct map needs;               /* by program */
    uint64_t wanted_at;             /* When a sample last needed the readers, or 0. */
    pthread_rwlock_t lock;          /* It guards changes of `processes`, and the readers' look-ups. */
    struct map processes;           /* by pid */
};

bool deep_stacks_suit(const struct sampling_options *options, const struct event_spec *spec)
{
    /* A size that the user has chosen is taken as a limit. */
    bool has_chosen_size =
        spec->call_graph ? strchr(spec->call_graph, ',') != NULL : options->stacks.size != 0;
    return ring_readers_suit(options, spec) && !has_chosen_size;
}

struct deep_stacks *deep_stacks_new(struct machine *machine)
{
    struct deep_stacks *deep = NEW(struct deep_stacks);
    deep->machine = machine;
    pthread_rwlock_init(&deep->lock, NULL);
    return deep;
}

static void release(struct process *process)
{
    if (--process->references)
        return;
    process_memory_close(process->memory);
    vector_free(&process->ends);
    free(process);
}

void deep_stacks_free(struct deep_stacks *deep)
{
    if (!deep)
        return;
    map_each(entry, &deep->processes)
        release(entry->pointer);
    map_free(&deep->processes);
    map_free(&deep->needs);
    pthread_rwlock_destroy(&deep->lock);
    free(deep);
}

static uint64_t program_of(const struct deep_stacks *deep, int32_t pid)
{
    const char *name = tasks_find(&deep->machine->tasks, pid, pid, UINT64_MAX).name ?: "";
    uint64_t hash = 0;
    for (; *name; name++)
        hash = hash_pair(hash, (uint8_t)*name);
    return hash;
}

static struct process *find_process(const struct deep_stacks *deep, int32_t pid)
{
    return map_get_pointer(&deep->processes, (uint32_t)pid, 0);
}

static bool is_alive(const struct deep_stacks *deep, int32_t pid)
{
    return pid > 0 && map_get(&deep->machine->tasks.living_threads, (uint32_t)pid, 0);
}

static struct process *add_process(struct deep_stacks *deep, int32_t pid, uint64_t program)
{
    struct process *process = NEW(struct process);
    process->program = program;
    process->references = 1;
    process->depth_limit = FIRST_DEPTH_LIMIT;
    pthread_rwlock_wrlock(&deep->lock);
    map_put(&deep->processes, (uint32_t)pid, 0)->pointer = process;
    pthread_rwlock_unlock(&deep->lock);
    return process;
}

static void forget_process(struct deep_stacks *deep, int32_t pid)
{
    struct process *process = find_process(deep, pid);
    if (!process)
        return;
    pthread_rwlock_wrlock(&deep->lock);
    map_remove(&deep->processes, (uint32_t)pid, 0);
    pthread_rwlock_unlock(&deep->lock);
    release(process);
}

/* Lets the readers read the process, if its program needs that. Returns whether they can. */
static bool open_if_needed(struct deep_stacks *deep, struct process *process, int32_t pid)
{
    if (map_get(&deep->needs, process->program, 0) < NEED_TO_BEGIN)
        return false;
    if (!process->memory && !process->was_refused) {
        struct process_memory *memory = process_memory_open(pid);
        /* The /proc files of a process that has exited belong to root, which is not a refusal. */
        process->was_refused = !memory && errno_is_permission(errno) && proc_thread_lives(pid);
        pthread_rwlock_wrlock(&deep->lock);
        process->memory = memory;
        pthread_rwlock_unlock(&deep->lock);
    }
    return process->memory;
}

void deep_stacks_follow(struct deep_stacks *deep, const struct side_band *record)
{
    if (!deep->needs.count && !deep->processes.count)
        return;
    bool is_new = (record->type == PERF_RECORD_FORK && record->pid == record->tid) ||
                  (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC);
    if (is_new || (record->type == PERF_RECORD_EXIT && !is_alive(deep, record->pid)))
        forget_process(deep, record->pid);
    if (!is_new)
        return;
    uint64_t program = program_of(deep, record->pid);
    if (map_get(&deep->needs, program, 0) &&
        open_if_needed(deep, add_process(deep, record->pid, program), record->pid))
        deep->wanted_at = clock_now();
}

/* Whether more of the same stack would have let the unwinder go on. */
static bool ran_off_the_end(const struct sample *sample, const struct stack *stack)
{
    return stack->ending == STACK_CUT && stack->cut_cause != CUT_OTHER_STACK &&
           stack->wanted_depth > sample->stack.size && stack->wanted_depth < LAST_DEPTH_LIMIT;
}

/* The stack from `start` reaches at least `depth` bytes, and ends there if it is whole. */
static void note_extent(struct process *process, uint64_t start, uint64_t depth, bool is_whole)
{
    LOCKED(&process->lock);
    process->depth_limit = MIN(MAX(process->depth_limit, 4 * depth), LAST_DEPTH_LIMIT);
    if (process->ends.count == MOST_STACK_ENDS)
        process->ends.count = 0;
    /* Any known stack end within this range belongs to an earlier stack, whose memory has been reused. */
    size_t first = numbers_count_up_to(process->ends.items, process->ends.count, start);
    size_t outdated = numbers_count_up_to(process->ends.items, process->ends.count, start + depth) - first;
    vector_splice(&process->ends, first, outdated, is_whole);
    if (is_whole)
        process->ends.items[first] = start + depth;
}

static void change_need(struct deep_stacks *deep, uint64_t program, bool is_deep)
{
    /*
     * A program's need outlasts its processes, so the map would grow without limit if new names kept
     * appearing.
     */
    if (deep->needs.count > MOST_PROGRAMS)
        map_free(&deep->needs);
    uint64_t need = map_get(&deep->needs, program, 0);
    if (is_deep || need > 1)
        map_put(&deep->needs, program, 0)->value =
            is_deep ? MIN(need + NEED_PER_DEEP_SAMPLE, GREATEST_NEED) : need - 1;
    else if (need)
        map_remove(&deep->needs, program, 0);
    deep->has_needs = deep->needs.count != 0;
}

void deep_stacks_learn(struct deep_stacks *deep, const struct sample *sample, const struct stack *stack,
                       struct stack_extension extension)
{
    bool ran_off = ran_off_the_end(sample, stack);
    uint64_t cgo_return_address = stack->ending == STACK_CUT ? cgo_find_truncation(deep->machine, stack) : 0;
    if (LIKELY(!ran_off && !cgo_return_address && !deep->has_needs))
        return;
    uint64_t start = unwind_stack_start(deep->machine, sample), depth = ran_off ? stack->wanted_depth : 0;
    if (!ran_off && stack->unwound_end > stack->kernel_count)
        depth = subtract_saturating(stack->stack_pointers[stack->unwound_end - 1], start);
    bool is_deep = ran_off || (extension.is_longer && depth > extension.copied_size);
    if (cgo_return_address || extension.goroutine) {
        is_deep = true;
        ran_off = cgo_return_address;
        depth = 0;
    }

    LOCKED(&deep->learning);
    struct process *process = find_process(deep, sample->pid);
    uint64_t program = process ? process->program : program_of(deep, sample->pid);
    change_need(deep, program, is_deep);
    if (!process && is_alive(deep, sample->pid))
        process = add_process(deep, sample->pid, program);
    if (process && cgo_return_address)
        process->cgo_return_address = cgo_return_address;
    bool is_open = process && open_if_needed(deep, process, sample->pid);
    if (ran_off && process && process->was_refused)
        deep->refused++;
    else if (ran_off)
        deep->missed++;
    else if (is_deep)
        deep->read++;
    if (!is_open)
        return;
    if (is_deep)
        deep->wanted_at = clock_now();
    if (depth && depth < LAST_DEPTH_LIMIT)
        note_extent(process, start, depth,
                    stack->ending == STACK_WHOLE && stack->unwound_end == stack->count);
}

void deep_stacks_account(const struct deep_stacks *deep, struct account_totals *totals)
{
    totals->deep_stacks_read = deep->read;
    totals->deep_stacks_missed = deep->missed;
    totals->deep_stacks_refused = deep->refused;
}

void deep_stacks_restart_account(struct deep_stacks *deep)
{
    deep->read = deep->missed = deep->refused = 0;
}

bool deep_stacks_are_wanted(const struct deep_stacks *deep)
{
    return deep->wanted_at && deep->needs.count && clock_now() < deep->wanted_at + IDLE_TIME;
}

static struct process *borrow_process(struct deep_stacks *deep, int32_t pid)
{
    pthread_rwlock_rdlock(&deep->lock);
    struct process *process = find_process(deep, pid);
    if (process && process->memory)
        process->references++;
    else
        process = NULL;
    pthread_rwlock_unlock(&deep->lock);
    return process;
}

/* How far the stack from `start` may reach, to judge by the earlier ones. */
static uint64_t expected_depth(struct process *process, uint64_t start)
{
    LOCKED(&process->lock);
    size_t next = numbers_count_up_to(process->ends.items, process->ends.count, start);
    if (next == process->ends.count)
        return process->depth_limit;
    return MIN(process->ends.items[next] + OUTERMOST_FRAME_SIZE - start, process->depth_limit);
}

static bool capture_stack(struct process *process, const struct sample *sample, uint64_t start,
                          struct captured_memory *memory)
{
    struct bytes copy = sample->stack;
    uint64_t from = start + copy.size, end = start + expected_depth(process, start);
    if (from >= end)
        return false;
    struct memory_range mapping = process_memory_find_anonymous(process->memory, start);
    end = MIN(end, mapping.end);
    /*
     * The mapping of the main thread's stack grows only when the stack is touched, so a large local array can
     * begin below the mapping.
     */
    uint64_t unmapped = subtract_saturating(mapping.start, from);
    from += unmapped;
    if (from >= end)
        return false;
    output_bytes(&memory->stack, copy.data, copy.size);
    output_repeat(&memory->stack, 0, unmapped);
    char *rest = output_room(&memory->stack, end - from);
    memory->stack.size += process_memory_read(process->memory, from, rest, end - from);
    return process_memory_still_has(process->memory, start, sample_settled_stack(sample));
}

bool deep_stacks_capture(struct deep_stacks *deep, const struct sample *sample,
                         struct captured_memory *memory)
{
    struct process *process = sample->user_registers.mask ? borrow_process(deep, sample->pid) : NULL;
    if (!process)
        return false;
    uint64_t start = unwind_stack_start(deep->machine, sample),
             cgo_return_address = process->cgo_return_address;
    bool has_read = (cgo_return_address &&
                     cgo_capture(process->memory, sample, start, cgo_return_address, &memory->goroutine)) ||
                    capture_stack(process, sample, start, memory);
    release(process);
    return has_read;
}
