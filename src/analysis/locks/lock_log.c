#include "analysis/locks/lock_log.h"

#include "analysis/waits/missed_waits.h"
#include "analysis/waits/wait_site.h"
#include "base/sort.h"

#include <linux/futex.h>

/*
 * A breakpoint only shows that a thread is about to call futex. The call returns at once if the lock has been
 * released meanwhile, and the thread's next sleep then has nothing to do with the lock. A thread that does
 * sleep on the futex needs far less CPU time than this between the breakpoint and the sleep. The value was
 * chosen by judgement, not measured.
 */
#define LONGEST_WAY_TO_SLEEP (100 * MICROSECOND)

/* A thread's latest traced wait for one futex. It is zeroed when the thread releases that futex. */
struct acquisition {
    bool has_waited;
    uint32_t stack;
};

struct reading {
    struct lock_log *log;
    const struct sample_filter *filter;
    const struct schedule *schedule;
    struct resolver *resolver;
    struct map futexes, stacks, stack_kinds, restored;
    struct map acquisitions; /* By thread and futex, because locks nest. */
    struct coverage coverage;
    uint64_t poll_interval;
};

static struct logged_thread *logged(struct reading *reading, struct scheduled_thread *thread)
{
    struct lock_log *log = reading->log;
    if (!thread->data) {
        struct logged_thread *added = thread->data = ARENA_NEW(&log->arena, struct logged_thread);
        added->index = (uint32_t)log->threads.count;
        vector_push(&log->threads, added);
    }
    return thread->data;
}

static uint32_t add_stack(struct reading *reading, const struct location *frames, uint32_t count, bool is_cut)
{
    struct lock_log *log = reading->log;
    struct digest digest = digest_of(frames, count * sizeof *frames);
    struct map_entry *known = map_put(&reading->stacks, digest.low, digest.high + is_cut);
    if (known->value)
        return (uint32_t)known->value;
    struct lock_stack stack = {
        .frames = arena_copy(&log->arena, frames, count * sizeof *frames), .count = count, .is_cut = is_cut};
    for (; stack.library_count < count; stack.library_count++) {
        struct frame frame = frame_of_function(namer_function(&log->namer, frames[stack.library_count]));
        if (!frame_is_wait_wrapper(&frame))
            break;
    }
    known->value = log->stacks.count;
    vector_push(&log->stacks, stack);
    return (uint32_t)known->value;
}

/* The resolver must have entered the sample's task. */
static uint32_t stack_of(struct reading *reading, const struct sample *sample)
{
    const struct stack *stack = &reading->resolver->stack;
    if (sample->callchain.count <= 1 && !sample->user_registers.mask)
        return 0;
    resolver_walk(reading->resolver, sample);
    uint32_t count = stack->count - stack->kernel_count;
    return count ? add_stack(reading, stack->locations + stack->kernel_count, count,
                             stack_is_cut(stack, &reading->log->namer))
                 : 0;
}

/* Returns a stack in which the thread was seen while it held the lock, or 0 if there is none. */
static uint32_t stack_during_hold(const struct logged_thread *thread, const struct futex_log *futex)
{
    uint64_t held_since =
        MAX(futex->last_asked, futex->releases.count ? vector_last(&futex->releases)->time : 0);
    if (thread->sightings.count && vector_last(&thread->sightings)->end > held_since)
        return vector_last(&thread->sightings)->stack;
    return 0;
}

/*
 * Restores a frame that is missing from the stack of a release. A function whose last act is to unlock may do
 * so by a tail call, which removes its frame. The recorder restores the frame if the function was called
 * directly. If it was called through a pointer, the frame is taken from the thread's `earlier` stack,
 * provided that both stacks have the same callers.
 */
static uint32_t restore_holder(struct reading *reading, uint32_t release, uint32_t earlier)
{
    uint32_t known = (uint32_t)map_get(&reading->restored, release, earlier);
    const struct lock_stack *stacks = reading->log->stacks.items, *own = &stacks[release],
                            *other = &stacks[earlier];
    uint32_t outer = own->count - own->library_count;
    if (known || !outer || other->count - other->library_count <= outer)
        return known ?: release;
    const struct location *missing = other->frames + other->count - outer - 1;
    if (memcmp(own->frames + own->library_count, missing + 1, outer * sizeof *missing) != 0)
        return release;
    AUTO_VECTOR VECTOR(struct location) frames = {0};
    vector_append(&frames, own->frames, own->library_count);
    vector_append(&frames, missing, outer + 1);
    uint32_t restored = add_stack(reading, frames.items, (uint32_t)frames.count, own->is_cut);
    map_put(&reading->restored, release, earlier)->value = restored;
    return restored;
}

/*
 * Finds or creates a futex's log. Data mappings are not recorded, so a futex in shared memory is identified
 * only by its address, which is the same in processes forked from one ancestor.
 */
static struct futex_log *futex_of(struct reading *reading, uint64_t address, uint32_t operation)
{
    const struct task *task = &reading->resolver->task;
    const struct space *space = task->space;
    while (!(operation & FUTEX_PRIVATE_FLAG) && space && space->parent)
        space = space->parent;
    uint64_t memory = (uintptr_t)space ?: (uint32_t)task->pid;
    struct map_entry *known = map_put(&reading->futexes, memory, address);
    if (!known->pointer) {
        known->pointer =
            arena_copy(&reading->log->arena, &(struct futex_log){.memory = memory, .address = address},
                       sizeof(struct futex_log));
        vector_push(&reading->log->futexes, known->pointer);
    }
    return known->pointer;
}

static void describe_futex(struct reading *reading, struct futex_log *futex, const struct caught_wait *call,
                           uint32_t stack)
{
    struct lock_log *log = reading->log;
    const struct resolver *resolver = reading->resolver;
    struct map_entry *known = map_put(&reading->stack_kinds, stack, 0);
    known->value = known->value
                       ?: 1 + lock_kind_of_stack(&log->namer, log->stacks.items[stack].frames,
                                                 log->stacks.items[stack].count);
    enum lock_kind kind = (enum lock_kind)(known->value - 1);
    bool is_like_rust =
        call->futex_operation == FUTEX_WAIT_BITSET_PRIVATE && call->futex_value == FUTEX_CONTENDED;
    if (call->kind == WAIT_LOCK && kind <= LOCK_NONE)
        kind = LOCK_MUTEX;
    else if (!kind && !is_like_rust)
        kind = LOCK_NONE;
    futex->last_asked = resolver->time;
    futex->kind = MAX(futex->kind, kind);
    if (call->object && *call->object)
        futex->variable = strings_add(&log->texts, call->object);
    if (futex->time)
        return;
    futex->pid = resolver->task.pid;
    futex->space = resolver->task.space;
    futex->time = MAX(resolver->time, 1);
    futex->value = call->futex_value;
}

/* Reads the sample that a poll wrote for a waiting thread. */
static void read_caught(struct reading *reading, struct logged_thread *thread, const struct sample *sample)
{
    struct caught_wait wait;
    if (!schedule_decode_wait(sample, &wait))
        return;
    uint32_t stack = stack_of(reading, sample);
    reading->poll_interval = wait.poll_interval;
    /* If the recorder was not allowed to read the process, the poll adds nothing to the breakpoint's hit. */
    if (!wait.futex_address && wait.kind == WAIT_FUTEX && thread->hit.futex)
        return;
    thread->caught = (struct pending_wait){.time = MAX(sample->time, 1), .stack = stack};
    if (!wait.futex_address || wait.kind == WAIT_THREAD)
        return;
    struct futex_log *futex = thread->caught.futex =
        futex_of(reading, wait.futex_address, wait.futex_operation);
    describe_futex(reading, futex, &wait, stack);
    bool has_owner = wait.other_tid && (futex->kind == LOCK_MUTEX || futex->kind == LOCK_GLIBC_RWLOCK);
    struct scheduled_thread *owner = has_owner ? schedule_find(reading->schedule, wait.other_tid) : NULL;
    if (owner)
        vector_push(&futex->owners,
                    (struct futex_mark){.time = sample->time, .thread = logged(reading, owner)->index});
}

/* Reads a breakpoint's hit: the thread is about to wait on a futex, or to wake its waiters. */
static void read_futex_call(struct reading *reading, struct logged_thread *thread,
                            const struct sample *sample, const struct wait_fact *fact)
{
    struct futex_log *futex = futex_of(reading, fact->futex.address, fact->futex.operation);
    uint32_t stack = stack_of(reading, sample);
    thread->hit = (struct pending_wait){0};
    struct map_entry *known = map_put(&reading->acquisitions, (uintptr_t)thread, (uintptr_t)futex);
    known->pointer = known->pointer ?: ARENA_NEW(&reading->log->arena, struct acquisition);
    struct acquisition *acquisition = known->pointer;
    if (fact->type == FACT_FUTEX_WAKE) {
        stack = restore_holder(reading, stack, stack_during_hold(thread, futex) ?: acquisition->stack);
        futex->was_released_by_waiter |= acquisition->has_waited;
        *acquisition = (struct acquisition){0};
        thread->last_wait.futex = NULL;
        vector_push(&futex->releases, (struct futex_mark){.time = sample->time, .stack = stack});
        return;
    }
    *acquisition = (struct acquisition){.has_waited = true, .stack = stack};
    describe_futex(reading, futex,
                   &(struct caught_wait){.kind = fact->futex.is_mutex ? WAIT_LOCK : WAIT_FUTEX,
                                         .futex_operation = fact->futex.operation,
                                         .futex_value = fact->futex.value},
                   stack);
    /* A thread that asks for a mutex again, with no release in between, has been waiting all along. */
    bool asks_again =
        thread->last_wait.futex == futex && (futex->kind == LOCK_MUTEX || futex->kind == LOCK_RUST_MUTEX) &&
        reading->coverage.tracing_since && thread->last_wait.time >= reading->coverage.tracing_since;
    thread->asked_at = asks_again ? thread->last_wait.time : sample->time;
    thread->hit = (struct pending_wait){.futex = futex, .time = sample->time, .stack = stack};
    thread->last_wait = (struct pending_wait){.futex = futex, .time = thread->asked_at};
    thread->ran_since_hit = 0;
}

static void read_record(void *context, struct scheduled_thread *unused, const struct typed_record *record)
{
    struct reading *reading = context;
    const struct sample *sample = &record->sample;
    if (record->kind != KIND_SAMPLE)
        return;
    enum schedule_role role = schedule_role_of(reading->schedule->decoder, sample->event);
    struct wait_fact fact = {0};
    if (role == ROLE_FACT && schedule_decode_fact(sample, &fact) && fact.type == FACT_UNTRACED) {
        reading->log->has_cause[fact.untraced] = true;
        if (fact.untraced <= UNTRACED_LOST)
            vector_push(&reading->log->stops, sample->time);
    }
    reading->log->has_tracing |= fact.type == FACT_TRACING;
    coverage_add_fact(&reading->coverage, &fact, sample->time);
    bool is_call = fact.type == FACT_FUTEX_WAIT || fact.type == FACT_FUTEX_WAKE;
    struct scheduled_thread *scheduled = schedule_find(reading->schedule, sample->tid);
    if (!scheduled || (!is_call && role != ROLE_WAIT && role != ROLE_CPU_TIME))
        return;
    struct logged_thread *thread = logged(reading, scheduled);
    resolver_enter(reading->resolver, sample->pid, sample->tid, sample->time);
    if (is_call)
        read_futex_call(reading, thread, sample, &fact);
    else if (role == ROLE_WAIT)
        read_caught(reading, thread, sample);
    else
        vector_push(&thread->sightings, (struct sighting){.start = sample->time,
                                                          .end = sample->time,
                                                          .stack = stack_of(reading, sample)});
}

bool lock_log_has_stop(const struct lock_log *log, uint64_t start, uint64_t end)
{
    const uint64_t *last = numbers_floor(&log->stops, end);
    return last && *last > start;
}

/*
 * Whether this interval is the futex wait that the thread's last breakpoint hit announced. Such a wait must
 * have been ended by another thread's release. If the thread got the lock instead, and then slept while
 * holding it, there is no such release.
 */
static bool hit_led_to(const struct lock_log *log, const struct logged_thread *thread,
                       const struct thread_interval *blocked)
{
    const struct futex_log *futex = thread->hit.futex;
    if (!futex || thread->ran_since_hit > LONGEST_WAY_TO_SLEEP || !futex->releases.count ||
        lock_log_has_stop(log, thread->hit.time, blocked->start))
        return false;
    uint64_t released_at = vector_last(&futex->releases)->time;
    if (thread->caught.time)
        return thread->caught.futex == futex && released_at > thread->hit.time;
    return released_at > blocked->start ||
           (released_at > thread->hit.time && blocked->end - blocked->start < LONGEST_WAY_TO_SLEEP);
}

static void add_wait(struct reading *reading, struct scheduled_thread *scheduled, struct futex_log *futex,
                     struct futex_wait wait)
{
    struct logged_thread *thread = scheduled->data;
    const char *name =
        tasks_find(&reading->resolver->machine->tasks, scheduled->pid, scheduled->tid, wait.start).name;
    if (!sample_filter_passes_task(reading->filter, scheduled->pid, scheduled->tid, name ?: ""))
        return;
    wait.thread = thread->index;
    thread->woken_from = futex;
    thread->woken_wait = futex->waits.count;
    vector_push(&futex->waits, wait);
}

static void end_blocking(struct reading *reading, struct scheduled_thread *scheduled,
                         const struct thread_interval *blocked)
{
    struct logged_thread *thread = scheduled->data;
    const struct pending_wait *hit = &thread->hit, *caught = &thread->caught;
    uint64_t length = blocked->end - blocked->start;
    uint8_t stratum = (uint8_t)MIN(63 - __builtin_clzll(length | 1), POLLED_STRATA - 1);
    struct coverage_place coverage = coverage_add_wait(&reading->coverage, scheduled->pid, blocked);
    if (caught->time)
        vector_push(&thread->sightings,
                    (struct sighting){.start = blocked->start, .end = blocked->end, .stack = caught->stack});
    if (hit_led_to(reading->log, thread, blocked)) {
        /* A breakpoint copies less of the stack than a poll. */
        bool prefers_poll = caught->stack && reading->log->stacks.items[hit->stack].is_cut;
        add_wait(reading, scheduled, hit->futex,
                 (struct futex_wait){.start = thread->asked_at,
                                     .coverage = coverage,
                                     .end = blocked->end,
                                     .stack = prefers_poll ? caught->stack : hit->stack});
    } else if (caught->time) {
        thread->strata[stratum].catches += !blocked->is_unfinished;
        thread->strata[stratum].expected += (double)missed_beside_catch(length, reading->poll_interval);
        if (caught->futex)
            add_wait(reading, scheduled, caught->futex,
                     (struct futex_wait){.start = blocked->start,
                                         .end = blocked->end,
                                         .stratum = blocked->is_unfinished ? 0 : stratum + 1,
                                         .coverage = coverage,
                                         .stack = caught->stack});
    } else if (missed_wait_is_pooled(length, reading->poll_interval)) {
        thread->strata[stratum].uncaught_time += (double)length;
    }
}

/*
 * Logs a preemption as a wait for a lock if the lock was released during it. A thread can be preempted
 * between the breakpoint and its sleep, and then find the lock free when it runs again.
 */
static void end_preemption(struct reading *reading, struct scheduled_thread *scheduled,
                           const struct thread_interval *runnable)
{
    struct logged_thread *thread = scheduled->data;
    if (!hit_led_to(reading->log, thread, runnable) ||
        vector_last(&thread->hit.futex->releases)->time <= runnable->start)
        return;
    add_wait(
        reading, scheduled, thread->hit.futex,
        (struct futex_wait){.start = thread->asked_at, .end = runnable->end, .stack = thread->hit.stack});
    thread->asked_at = thread->last_wait.time = runnable->end;
    thread->woken_from = NULL;
}

static void read_interval(void *context, struct scheduled_thread *scheduled,
                          const struct thread_interval *interval)
{
    struct reading *reading = context;
    struct logged_thread *thread = logged(reading, scheduled);
    bool is_waking = thread->woken_from && interval->state == STATE_RUNNABLE;
    if (is_waking)
        thread->woken_from->waits.items[thread->woken_wait].end = interval->end;
    thread->woken_from = NULL;
    if (interval->state == STATE_RUNNING)
        thread->ran_since_hit += subtract_saturating(interval->end, MAX(interval->start, thread->hit.time));
    if (interval->state == STATE_BLOCKED || is_waking)
        thread->last_wait.time = interval->end;
    if (interval->state == STATE_RUNNABLE)
        end_preemption(reading, scheduled, interval);
    if (interval->state == STATE_BLOCKED)
        end_blocking(reading, scheduled, interval);
    if (interval->state == STATE_BLOCKED || interval->state == STATE_UNKNOWN)
        thread->hit = thread->caught = (struct pending_wait){0};
}

/*
 * Moves the uncaught time of a stratum without catches to a neighbouring stratum that has some. The waits at
 * one place in the code can lie on both sides of the boundary between two strata.
 */
static void fill_in_strata(struct polled_stratum *strata)
{
    for (size_t i = 0; i < POLLED_STRATA; i++) {
        size_t neighbour = i + 1 < POLLED_STRATA && strata[i + 1].catches ? i + 1 : i - (i > 0);
        if (!strata[i].catches && strata[neighbour].catches)
            strata[neighbour].uncaught_time += strata[i].uncaught_time;
    }
}

/*
 * Returns the uncaught time that each catch in a stratum represents. For long waits it is capped at the
 * expected time. The reason is that the long strata also contain short waits of any kind that only seem long
 * because a wait for a CPU followed them. No poll can catch a wait during that part.
 */
static double missed_per_catch(const struct logged_thread *thread, size_t index)
{
    const struct polled_stratum *stratum = &thread->strata[index];
    double missed =
        index < FIRST_LONG_STRATUM ? stratum->uncaught_time : MIN(stratum->uncaught_time, stratum->expected);
    return missed / (double)stratum->catches;
}

static void weigh_waits(struct lock_log *log, const struct coverage *coverage)
{
    vector_each(thread, &log->threads)
        fill_in_strata((*thread)->strata);
    vector_each(each, &log->futexes) {
        vector_each(wait, &(*each)->waits) {
            const struct logged_thread *thread = log->threads.items[wait->thread];
            wait->end = MAX(wait->end, wait->start);
            wait->weight = (double)(wait->end - wait->start) +
                           (wait->stratum ? missed_per_catch(thread, wait->stratum - 1U) : 0);
            if ((*each)->releases.count)
                wait->weight *= coverage_factor(coverage, wait->coverage);
        }
    }
}

void lock_log_read(struct lock_log *log, struct recording *recording, const struct sample_filter *filter)
{
    *log = (struct lock_log){0};
    namer_init(&log->namer, recording->machine, true);
    vector_extend(&log->stacks, 1);
    CLEANUP(schedule_decoder_free) struct schedule_decoder decoder;
    schedule_decoder_init(&decoder, &recording->file.events, recording->tracepoints);
    struct reading reading = {.log = log, .filter = filter, .resolver = recording_new_resolver(recording)};
    CLEANUP(schedule_free)
    struct schedule schedule = {.decoder = &decoder, .visit = read_interval, .context = &reading};
    reading.schedule = &schedule;
    schedule_read_recording(&schedule, recording, read_record);
    coverage_finish(&reading.coverage);
    weigh_waits(log, &reading.coverage);
    coverage_free(&reading.coverage);
    resolver_free(reading.resolver);
    map_free(&reading.futexes);
    map_free(&reading.stacks);
    map_free(&reading.stack_kinds);
    map_free(&reading.restored);
    map_free(&reading.acquisitions);
}

void lock_log_free(struct lock_log *log)
{
    vector_each(futex, &log->futexes) {
        vector_free(&(*futex)->waits);
        vector_free(&(*futex)->releases);
        vector_free(&(*futex)->owners);
    }
    vector_each(thread, &log->threads)
        vector_free(&(*thread)->sightings);
    vector_free(&log->futexes);
    vector_free(&log->stacks);
    vector_free(&log->threads);
    vector_free(&log->stops);
    namer_free(&log->namer);
    strings_free(&log->texts);
    arena_free(&log->arena);
}
