#include "live/waits/thread_states.h"

#include "base/clock.h"
#include "format/ftrace_text.h"
#include "format/side_band.h"
#include "kernel/proc.h"

/*
 * A FORK or COMM record takes at most 64 bytes, and sched_waking about 80. Either may follow a LOST record.
 */
enum { ROOM_FOR_ANY_RECORD = 192 };
/* The offsets of a switch record's sample_id fields. A wake-up's sample has its first fields there too. */
enum { PID_OFFSET = 8, TID_OFFSET = 12, TIME_OFFSET = 16, AFTER_TIME_OFFSET = 24 };

/*
 * A wait of this length gives its thread PACE_SLOW. Such a thread has at most 20 waits a second. The value
 * was chosen by judgement.
 */
#define LONG_WAIT (50 * MILLISECOND)

void thread_states_add_fact(struct thread_states *states, const struct followed_thread *thread, uint64_t time,
                            struct wait_fact fact)
{
    if (!states->is_observing)
        return;
    states->raw.size = 0;
    wait_fact_write(&states->raw, &fact);
    wait_sample_write(&states->records, &(struct sample){.event = states->fact_event,
                                                         .cpu_mode = PERF_RECORD_MISC_USER,
                                                         .pid = thread ? thread->pid : 0,
                                                         .tid = thread ? thread->tid : 0,
                                                         .cpu = thread ? thread->cpu : 0,
                                                         .time = MAX(time, states->boundary),
                                                         .raw = output_contents(&states->raw)});
}

static void add_state_fact(struct thread_states *states, const struct followed_thread *thread, uint64_t time)
{
    thread_states_add_fact(states, thread, time,
                           (struct wait_fact){.type = FACT_STATE, .state = thread->state});
}

void thread_states_list_as_changed(struct thread_states *states, struct followed_thread *thread)
{
    if (thread->is_listed[thread->pace])
        return;
    vector_push(&states->changed[thread->pace], thread->tid);
    thread->is_listed[thread->pace] = true;
    if (thread->pace == PACE_SLOW)
        thread->listed_at = MAX(thread->since, states->boundary);
}

ALWAYS_INLINE struct followed_thread *find_or_add(struct thread_states *states, int32_t tid)
{
    struct followed_thread *thread = thread_states_find(states, tid);
    if (UNLIKELY(!thread)) {
        thread = map_put(&states->threads, (uint32_t)tid, 0)->pointer = NEW(struct followed_thread);
        thread->tid = tid;
    }
    return thread;
}

ALWAYS_INLINE void set_state(struct thread_states *states, struct followed_thread *thread, int32_t pid,
                             uint64_t time, enum initial_state state)
{
    if (time < thread->since)
        return;
    if (thread->state == INITIAL_BLOCKED && time > thread->since)
        thread->pace = time - thread->since >= LONG_WAIT ? PACE_SLOW : PACE_FAST;
    thread->pid = pid;
    thread->since = time;
    thread->state = state;
    thread->is_unknown = thread->has_exited = false;
    thread_states_list_as_changed(states, thread);
}

static void note_exit(struct thread_states *states, struct followed_thread *thread, uint64_t time)
{
    vector_push(&states->replaced, thread->tid);
    if (time < thread->since)
        return;
    thread->since = time;
    thread->has_exited = true;
    vector_push(&states->exited[0], thread->tid);
}

void thread_states_init(struct thread_states *states, const struct perf_event_attr *layout)
{
    events_add(&states->layout, layout);
    vector_extend(&states->ring_times, states->rings->rings.count);
    if (states->target->is_command)
        return;
    vector_each(opened, &states->rings->opened) {
        struct followed_thread *thread = find_or_add(states, opened->tid);
        thread->pid = opened->pid;
        thread->is_unknown = states->has_unknown = true;
    }
}

ALWAYS_INLINE void take_switch(struct thread_states *states, const struct record *record, int32_t cpu,
                               uint64_t time)
{
    enum initial_state state = INITIAL_RUNNING;
    if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
        state = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? INITIAL_RUNNABLE : INITIAL_BLOCKED;
    struct followed_thread *thread =
        find_or_add(states, (int32_t)load_u32(record->start + TID_OFFSET, false));
    thread->cpu = cpu;
    set_state(states, thread, (int32_t)load_u32(record->start + PID_OFFSET, false), time, state);
    if (!states->is_observing)
        return;
    output_bytes(&states->records, record->start, record->size);
    /*
     * The kernel was still writing this record when thread_states_begin stored the threads' states. So the
     * record gets a time after those states.
     */
    if (UNLIKELY(time <= states->boundary))
        memcpy(states->records.data + states->records.size - record->size + TIME_OFFSET,
               &(uint64_t){states->boundary + 1}, sizeof time);
}

/* Returns the woken thread's id. Some kernels report a wake-up twice, for the waker and for that thread. */
static int32_t take_wake_up(struct thread_states *states, const struct record *record, uint64_t time,
                            int32_t just_woken)
{
    struct cursor cursor = cursor_over((struct bytes){.data = record->start, .size = record->size}, false);
    cursor_bytes(&cursor, AFTER_TIME_OFFSET);
    struct bytes raw = cursor_bytes(&cursor, cursor_u32(&cursor));
    int32_t tid = (int32_t)tracepoint_number(states->rings->woken_tid, raw, false);
    const struct followed_thread *woken = thread_states_find(states, tid);
    struct wait_fact fact = {.type = FACT_WAKE_UP};
    if (!(tracepoint_number(states->rings->trace_flags, raw, false) & FTRACE_IN_INTERRUPT)) {
        fact.waker.pid = (int32_t)load_u32(record->start + PID_OFFSET, false);
        fact.waker.tid = (int32_t)load_u32(record->start + TID_OFFSET, false);
    }
    /* The woken thread's EXIT record may have been read already, from another ring. */
    if (woken && (!woken->has_exited || time < woken->since) && tid != just_woken)
        thread_states_add_fact(states, woken, time, fact);
    return tid;
}

/*
 * If a thread other than the main one executes a program, it takes the main thread's id without an EXIT
 * record.
 */
static void end_other_threads(struct thread_states *states, const struct side_band *exec)
{
    map_each(entry, &states->threads) {
        struct followed_thread *other = entry->pointer;
        if (other->pid == exec->pid && other->tid != exec->tid && !other->has_exited)
            note_exit(states, other, exec->time);
    }
}

static void take_exec(struct thread_states *states, const struct side_band *exec)
{
    struct followed_thread *thread = thread_states_find(states, exec->tid);
    bool is_new = !thread || thread->has_exited;
    vector_push(&states->replaced, exec->tid);
    if (!is_new)
        return;
    end_other_threads(states, exec);
    thread = find_or_add(states, exec->tid);
    set_state(states, thread, exec->pid, exec->time, INITIAL_RUNNING);
    add_state_fact(states, thread, exec->time);
}

static void take_task_record(struct thread_states *states, const struct record *record)
{
    struct side_band parsed;
    if (record->type == PERF_RECORD_LOST || !side_band_parse(&states->layout, record, &parsed))
        return;
    if (record->type == PERF_RECORD_FORK && states->target->inherit)
        set_state(states, find_or_add(states, parsed.tid), parsed.pid, parsed.time, INITIAL_RUNNABLE);
    else if (record->type == PERF_RECORD_EXIT)
        note_exit(states, find_or_add(states, parsed.tid), parsed.time);
    else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
        take_exec(states, &parsed);
}

/* Returns whether the ring was so full that the kernel may have dropped records. */
static bool sweep_ring(struct thread_states *states, size_t index)
{
    struct ring *ring = &states->rings->rings.items[index];
    uint64_t head = ring_head(ring), *time = &states->ring_times.items[index];
    if (head == ring->tail)
        return false;
    int32_t just_woken = 0;
    for (struct bytes bytes; ring_next(ring, head, &bytes);) {
        struct record record = record_at(bytes.data, false);
        if (record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SAMPLE)
            *time = load_u64(record.start + TIME_OFFSET, false);
        if (LIKELY(record.type == PERF_RECORD_SWITCH))
            take_switch(states, &record, states->target->cpus.items[index], *time);
        else if (record.type != PERF_RECORD_SAMPLE)
            take_task_record(states, &record);
        just_woken = record.type == PERF_RECORD_SAMPLE ? take_wake_up(states, &record, *time, just_woken) : 0;
    }
    ring->peak_use = 0;
    ring_commit(ring);
    return ring->peak_use + ROOM_FOR_ANY_RECORD > ring->size;
}

static void note_loss(struct thread_states *states, uint64_t since)
{
    uint64_t now = clock_read(states->clock);
    states->losses += states->is_observing;
    thread_states_add_fact(states, NULL, now,
                           (struct wait_fact){.type = FACT_LOST, .lost.since = MAX(since, states->boundary)});
    map_each(entry, &states->threads) {
        struct followed_thread *thread = entry->pointer;
        thread->is_unknown = states->has_unknown = true;
        thread->since = MAX(thread->since, now);
        /* The record of an exec may be among those lost. */
        vector_push(&states->replaced, thread->tid);
    }
}

static void forget_exited(struct thread_states *states)
{
    vector_each(tid, &states->exited[1]) {
        struct followed_thread *thread = thread_states_find(states, *tid);
        if (thread && thread->has_exited) {
            map_remove(&states->threads, (uint32_t)*tid, 0);
            free(thread);
        }
    }
    states->exited[1].count = 0;
    SWAP(states->exited[0], states->exited[1]);
}

void thread_states_sweep(struct thread_states *states)
{
    uint64_t lost_since = UINT64_MAX;
    for (size_t i = 0; i < states->ring_times.count; i++)
        if (sweep_ring(states, i))
            lost_since = MIN(lost_since, states->ring_times.items[i]);
    if (lost_since != UINT64_MAX)
        note_loss(states, lost_since);
    forget_exited(states);
}

void thread_states_recover(struct thread_states *states)
{
    if (!states->has_unknown)
        return;
    states->has_unknown = false;
    map_each(entry, &states->threads) {
        struct followed_thread *thread = entry->pointer;
        if (!thread->is_unknown || thread->has_exited)
            continue;
        /* If the state changes during the read, the kernel writes a record with a time later than `time`. */
        uint64_t time = clock_read(states->clock);
        int state = proc_thread_state(thread->tid);
        if (state == 'Z' || state == 'X') {
            note_exit(states, thread, thread->since);
            continue;
        }
        set_state(states, thread, thread->pid, thread->since,
                  state == 'R' ? INITIAL_RUNNING_OR_RUNNABLE : INITIAL_BLOCKED);
        add_state_fact(states, thread, time);
    }
}

void thread_states_begin(struct thread_states *states)
{
    /* When one file ends and the next begins, the records in between belong to the next. */
    bool follows_at_once = states->is_observing;
    bool is_first = !states->boundary;
    if (!follows_at_once) {
        thread_states_sweep(states);
        thread_states_recover(states);
        thread_states_sweep(states);
    }
    states->boundary = follows_at_once ? states->boundary + 1 : clock_read(states->clock);
    states->is_observing = true;
    thread_states_add_fact(states, NULL, states->boundary, (struct wait_fact){.type = FACT_BEGIN});
    map_each(entry, &states->threads) {
        struct followed_thread *thread = entry->pointer;
        if (thread->has_exited || thread->is_unknown)
            continue;
        if (!is_first && thread->state == INITIAL_BLOCKED && states->boundary - thread->since >= LONG_WAIT)
            thread->pace = PACE_SLOW;
        add_state_fact(states, thread, states->boundary);
        thread_states_list_as_changed(states, thread);
    }
}

static void add_last_run_delays(struct thread_states *states, const int_vector *tids)
{
    vector_each(tid, tids) {
        const struct followed_thread *thread = thread_states_find(states, *tid);
        uint64_t delay = thread && !thread->has_exited ? proc_thread_runnable_time(*tid) : 0;
        if (delay)
            thread_states_add_fact(states, thread, clock_read(states->clock),
                                   (struct wait_fact){.type = FACT_RUN_DELAY, .run_delay = delay});
    }
}

void thread_states_end(struct thread_states *states)
{
    thread_states_sweep(states);
    for (enum thread_pace pace = 0; pace < PACES; pace++)
        add_last_run_delays(states, &states->changed[pace]);
    thread_states_sweep(states);
    states->boundary = clock_read(states->clock);
    thread_states_add_fact(states, NULL, states->boundary, (struct wait_fact){.type = FACT_END});
}

void thread_states_free(struct thread_states *states)
{
    map_each(entry, &states->threads)
        free(entry->pointer);
    map_free(&states->threads);
    events_free(&states->layout);
    for (enum thread_pace pace = 0; pace < PACES; pace++)
        vector_free(&states->changed[pace]);
    vector_free(&states->replaced);
    vector_free(&states->ring_times);
    vector_free(&states->exited[0]);
    vector_free(&states->exited[1]);
    output_free(&states->records);
    output_free(&states->raw);
}
