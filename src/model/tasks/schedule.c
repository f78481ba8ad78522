#include "model/tasks/schedule.h"

#include "base/clock.h"
#include "model/event_stream.h"

/* These values were chosen by judgement, not measured. */
/* A thread is switched a few more times after its EXIT record. Later records are of a new thread. */
#define LONGEST_EXIT SECOND
/* A thread can give a sample between its sched_switch and the switch itself. */
#define LONGEST_SWITCH (100 * MICROSECOND)
/* If several events ask for switch records, each writes its own, all within this time. */
#define LONGEST_REPETITION (2 * MICROSECOND)

struct scheduled_thread *schedule_find(const struct schedule *schedule, int32_t tid)
{
    struct scheduled_thread *thread = map_get_pointer(&schedule->by_tid, (uint32_t)tid, 0);
    return thread && thread->is_followed ? thread : NULL;
}

static void report(struct schedule *schedule, struct scheduled_thread *thread, uint64_t time,
                   enum thread_state next)
{
    struct thread_interval *interval = &thread->current;
    interval->end = MAX(time, interval->start);
    interval->next = next;
    thread->times[interval->state] += interval->end - interval->start;
    if (schedule->visit)
        schedule->visit(schedule->context, thread, interval);
}

static void enter(struct schedule *schedule, struct scheduled_thread *thread, enum thread_state state,
                  uint64_t time)
{
    if (thread->is_observed)
        report(schedule, thread, time, state);
    time = MAX(time, thread->current.end);
    thread->current = (struct thread_interval){
        .start = time, .entered = time, .state = state, .cpu = thread->current.cpu, .waker = WAKER_UNKNOWN};
    thread->is_observed = true;
    thread->may_be_runnable = false;
}

static void end_thread(struct schedule *schedule, struct scheduled_thread *thread, uint64_t time)
{
    if (thread->is_observed)
        report(schedule, thread, time, STATE_UNKNOWN);
    thread->is_observed = false;
    thread->end = thread->end ?: MAX(time, 1);
}

/* Replaces any earlier thread with this id. */
static struct scheduled_thread *add_thread(struct schedule *schedule, int32_t tid, uint64_t time)
{
    struct scheduled_thread *earlier = map_get_pointer(&schedule->by_tid, (uint32_t)tid, 0);
    if (earlier && earlier->is_followed)
        end_thread(schedule, earlier, time);
    else
        free(earlier);
    struct scheduled_thread *thread = NEW(struct scheduled_thread);
    thread->tid = tid;
    thread->current.cpu = NO_CPU;
    return map_put(&schedule->by_tid, (uint32_t)tid, 0)->pointer = thread;
}

/* Finds or adds a thread, without following it. Returns NULL for the idle task, and just after an exit. */
static struct scheduled_thread *thread_named(struct schedule *schedule, int32_t tid, uint64_t time)
{
    if (tid <= 0)
        return NULL;
    struct scheduled_thread *thread = map_get_pointer(&schedule->by_tid, (uint32_t)tid, 0);
    if (LIKELY(thread && !thread->end))
        return thread;
    return thread && time - thread->end < LONGEST_EXIT ? NULL : add_thread(schedule, tid, time);
}

static struct scheduled_thread *other_thread(struct schedule *schedule, const struct schedule_event *event)
{
    int32_t tid = event->other_tid;
    if (event->has_kernel_ids && schedule->local_tids.count)
        tid = (int32_t)map_get(&schedule->local_tids, (uint32_t)tid, 0);
    return thread_named(schedule, tid, event->time);
}

static void follow(struct schedule *schedule, struct scheduled_thread *thread, int32_t pid, uint64_t time)
{
    if (thread->is_followed)
        return;
    thread->is_followed = true;
    thread->pid = pid;
    thread->start = time;
    vector_push(&schedule->threads, thread);
}

/*
 * Begins the schedule of a thread that existed before the observation, at its first record. `before` is the
 * state that this record ends. The recorder of `record --wall` states where each thread begins instead.
 */
static void observe_from_start(struct schedule *schedule, struct scheduled_thread *thread,
                               const struct schedule_event *event, enum thread_state before)
{
    const struct schedule_decoder *decoder = schedule->decoder;
    bool was_off_cpu = before == STATE_BLOCKED || thread->ran_at;
    /* Without switch records, a thread that seems to have run all along may have been switched in unseen. */
    bool is_known =
        !decoder->has_role[ROLE_FACT] && !thread->is_followed && (was_off_cpu || decoder->has_switch_records);
    uint64_t start = is_known ? schedule->start : event->time;
    follow(schedule, thread, event->pid, start);
    enter(schedule, thread, was_off_cpu ? STATE_BLOCKED : STATE_RUNNING, start);
    if (was_off_cpu && thread->woken_at)
        enter(schedule, thread, STATE_RUNNABLE, thread->woken_at);
    if (thread->ran_at)
        enter(schedule, thread, STATE_RUNNING, thread->ran_at);
    thread->woken_at = thread->ran_at = 0;
}

static struct scheduled_thread *own_thread(struct schedule *schedule, const struct schedule_event *event,
                                           enum thread_state before)
{
    struct scheduled_thread *thread = thread_named(schedule, event->tid, event->time);
    if (thread && UNLIKELY(!thread->is_observed))
        observe_from_start(schedule, thread, event, before);
    return thread;
}

static bool is_repetition(const struct scheduled_thread *thread, const struct schedule_event *event)
{
    return event->time - thread->current.entered < LONGEST_REPETITION;
}

static void switch_in(struct schedule *schedule, struct scheduled_thread *thread,
                      const struct schedule_event *event)
{
    if (UNLIKELY(thread->current.state == STATE_RUNNING)) {
        if (is_repetition(thread, event))
            return;
        thread->current.state = thread->may_be_runnable ? STATE_RUNNABLE : STATE_UNKNOWN;
    }
    enter(schedule, thread, STATE_RUNNING, event->time);
    thread->current.cpu = event->cpu;
}

/* The thread is running, although no record said that it was switched in. */
static void resume_unseen(struct schedule *schedule, struct scheduled_thread *thread, uint64_t time)
{
    /*
     * The time until now counts as blocked, as an upper bound, since a wait is usually much longer than the
     * run after it. That is not true of a wait for a CPU, so that time becomes unknown.
     */
    if (thread->current.state == STATE_BLOCKED && !schedule->decoder->has_switch_records)
        thread->current.is_upper_bound = true;
    else
        thread->current.state = STATE_UNKNOWN;
    enter(schedule, thread, STATE_RUNNING, time);
}

static void switch_out(struct schedule *schedule, struct scheduled_thread *thread,
                       const struct schedule_event *event)
{
    if (UNLIKELY(thread->current.state != STATE_RUNNING)) {
        if (is_repetition(thread, event))
            return;
        resume_unseen(schedule, thread, event->time);
    }
    thread->current.cpu = event->cpu;
    /* Before Linux 4.17, switch records do not mark preemptions. */
    enter(schedule, thread, thread->will_be_preempted ? STATE_RUNNABLE : event->state, event->time);
    thread->current.is_uninterruptible = event->is_uninterruptible || thread->will_be_uninterruptible;
    thread->will_be_preempted = thread->will_be_uninterruptible = false;
}

static struct scheduled_thread *add_traced_switch(struct schedule *schedule,
                                                  const struct schedule_event *event)
{
    const struct schedule_decoder *decoder = schedule->decoder;
    if (UNLIKELY(event->tid > 0 && event->value != (uint32_t)event->tid))
        map_put(&schedule->local_tids, event->value, 0)->value = (uint32_t)event->tid;
    struct scheduled_thread *thread = own_thread(schedule, event, STATE_RUNNING);
    if (decoder->has_switch_records) {
        if (thread) {
            thread->will_be_preempted = event->state == STATE_RUNNABLE;
            thread->will_be_uninterruptible = event->is_uninterruptible;
        }
        return thread;
    }
    if (thread && event->is_last)
        end_thread(schedule, thread, event->time);
    else if (thread)
        switch_out(schedule, thread, event);
    struct scheduled_thread *next = other_thread(schedule, event);
    if (next && next->is_observed)
        switch_in(schedule, next, event);
    else if (next)
        next->ran_at = event->time;
    return thread;
}

static void note_running(struct schedule *schedule, struct scheduled_thread *thread,
                         const struct schedule_event *event)
{
    const struct thread_interval *current = &thread->current;
    /* Switch records are exact, so a sample cannot correct them. */
    bool corrects = !schedule->decoder->has_switch_records && current->state != STATE_RUNNING &&
                    event->time - current->entered > LONGEST_SWITCH;
    if (corrects || current->state == STATE_UNKNOWN)
        resume_unseen(schedule, thread, event->time);
    thread->may_be_runnable = false;
}

static void add_wake_up(struct schedule *schedule, const struct schedule_event *event)
{
    struct scheduled_thread *waker = event->has_kernel_ids ? schedule_find(schedule, event->tid) : NULL;
    if (waker && waker->is_observed)
        note_running(schedule, waker, event);
    struct scheduled_thread *woken = other_thread(schedule, event);
    if (woken && !woken->is_observed && !woken->ran_at) {
        woken->woken_at = woken->woken_at ?: event->time;
    } else if (woken && woken->is_observed && woken->current.state == STATE_BLOCKED) {
        woken->current.waker_pid = event->pid;
        woken->current.waker = event->in_interrupt ? WAKER_INTERRUPT : event->tid;
        enter(schedule, woken, STATE_RUNNABLE, event->time);
    }
}

static void read_run_delay(struct scheduled_thread *thread, uint64_t reading)
{
    uint64_t runnable = thread->times[STATE_RUNNABLE];
    if (!reading || reading < thread->delay_reading)
        return;
    /* Unsigned arithmetic keeps the sums of a damaged file defined. */
    if (thread->delay_reading)
        thread->wake_up_delay = (int64_t)((uint64_t)thread->wake_up_delay + reading - thread->delay_reading -
                                          (runnable - thread->runnable_at_reading));
    thread->delay_reading = reading;
    thread->runnable_at_reading = runnable;
}

uint64_t scheduled_thread_time(const struct scheduled_thread *thread, enum thread_state state)
{
    uint64_t moved = MIN((uint64_t)MAX(thread->wake_up_delay, 0), thread->times[STATE_BLOCKED]);
    if (state == STATE_RUNNABLE)
        return thread->times[state] + moved;
    return thread->times[state] - (state == STATE_BLOCKED ? moved : 0);
}

static struct scheduled_thread *add_birth(struct schedule *schedule, const struct schedule_event *event,
                                          enum thread_state state)
{
    if (event->tid <= 0)
        return NULL;
    struct scheduled_thread *thread = add_thread(schedule, event->tid, event->time);
    follow(schedule, thread, event->pid, event->time);
    thread->was_born = true;
    enter(schedule, thread, state, event->time);
    if (event->kind == SCHEDULE_FORK)
        read_run_delay(thread, 1);
    return thread;
}

static struct scheduled_thread *add_exec(struct schedule *schedule, const struct schedule_event *event)
{
    struct scheduled_thread *leader = schedule_find(schedule, event->tid);
    if (!leader)
        return schedule->decoder->begins_at_exec || schedule->decoder->has_role[ROLE_FACT]
                   ? add_birth(schedule, event, STATE_RUNNING)
                   : own_thread(schedule, event, STATE_RUNNING);
    if (!leader->end)
        return leader;
    /* Another thread has called exec and taken the leader's id. No record says that its own id has ended. */
    vector_each(each, &schedule->threads)
        if ((*each)->pid == event->pid)
            end_thread(schedule, *each, event->time);
    return add_birth(schedule, event, STATE_RUNNING);
}

static struct scheduled_thread *add_state(struct schedule *schedule, const struct schedule_event *event)
{
    static const enum thread_state states[INITIAL_STATES] = {[INITIAL_RUNNING] = STATE_RUNNING,
                                                             [INITIAL_RUNNABLE] = STATE_RUNNABLE,
                                                             [INITIAL_BLOCKED] = STATE_BLOCKED,
                                                             [INITIAL_RUNNING_OR_RUNNABLE] = STATE_RUNNING};
    struct scheduled_thread *thread = thread_named(schedule, event->tid, event->time);
    if (!thread || (thread->is_observed && thread->current.state != STATE_UNKNOWN))
        return thread;
    follow(schedule, thread, event->pid, event->time);
    enter(schedule, thread, states[event->value], event->time);
    thread->may_be_runnable = event->value == INITIAL_RUNNING_OR_RUNNABLE;
    return thread;
}

static void add_loss(struct schedule *schedule, uint64_t since)
{
    vector_each(each, &schedule->threads) {
        if (!(*each)->is_observed)
            continue;
        enter(schedule, *each, STATE_UNKNOWN, MIN(since, schedule->now));
        (*each)->delay_reading = 0;
    }
}

static bool is_about_life(const struct schedule_event *event)
{
    return event->kind >= SCHEDULE_FORK && event->kind <= SCHEDULE_EXIT;
}

/* Side-band records can be enabled long before the source of the switches is. */
static bool begins_observation(const struct schedule *schedule, const struct schedule_event *event)
{
    if (schedule->decoder->has_role[ROLE_FACT])
        return event->kind == SCHEDULE_BEGIN || (!schedule->is_paused && !is_about_life(event));
    return !is_about_life(event) || (event->kind == SCHEDULE_EXEC && schedule->decoder->begins_at_exec);
}

static struct scheduled_thread *add_observed(struct schedule *schedule, const struct schedule_event *event)
{
    struct scheduled_thread *thread = NULL;
    switch (event->kind) {
    case SCHEDULE_SWITCH_IN:
        if ((thread = own_thread(schedule, event, STATE_BLOCKED)))
            switch_in(schedule, thread, event);
        return thread;
    case SCHEDULE_SWITCH_OUT:
        if ((thread = own_thread(schedule, event, STATE_RUNNING)))
            switch_out(schedule, thread, event);
        return thread;
    case SCHEDULE_TRACED_SWITCH:
        return add_traced_switch(schedule, event);
    case SCHEDULE_WAKE_UP:
        add_wake_up(schedule, event);
        return NULL;
    case SCHEDULE_ON_CPU:
        if ((thread = own_thread(schedule, event, STATE_RUNNING)))
            note_running(schedule, thread, event);
        return thread;
    case SCHEDULE_CAUGHT:
        if (!(thread = own_thread(schedule, event, STATE_BLOCKED)))
            return NULL;
        if (thread->current.state == STATE_UNKNOWN)
            enter(schedule, thread, STATE_BLOCKED, event->time);
        read_run_delay(thread, event->value);
        return thread;
    case SCHEDULE_FORK:
        return add_birth(schedule, event, STATE_RUNNABLE);
    case SCHEDULE_EXEC:
        return add_exec(schedule, event);
    case SCHEDULE_STATE:
        return add_state(schedule, event);
    case SCHEDULE_END:
        schedule_finish(schedule);
        return NULL;
    case SCHEDULE_LOST:
        add_loss(schedule, event->value);
        return NULL;
    default:
        return schedule_find(schedule, event->tid);
    }
}

struct scheduled_thread *schedule_add(struct schedule *schedule, const struct schedule_event *event)
{
    if (event->kind == SCHEDULE_NOTHING)
        return NULL;
    schedule->now = MAX(schedule->now, event->time);
    if (UNLIKELY(!schedule->start || schedule->is_paused) && begins_observation(schedule, event)) {
        schedule->start = MAX(event->time, 1);
        schedule->is_paused = false;
    }
    if (event->kind != SCHEDULE_EXIT && event->kind != SCHEDULE_RUN_DELAY)
        return schedule->start && !schedule->is_paused ? add_observed(schedule, event) : NULL;
    struct scheduled_thread *thread = schedule_find(schedule, event->tid);
    if (thread && event->kind == SCHEDULE_RUN_DELAY) {
        read_run_delay(thread, event->value);
    } else if (thread) {
        if (thread->is_observed)
            note_running(schedule, thread, event);
        end_thread(schedule, thread, event->time);
    }
    return thread;
}

void schedule_advance(struct schedule *schedule, uint64_t time)
{
    vector_each(each, &schedule->threads) {
        struct thread_interval *current = &(*each)->current;
        if (!(*each)->is_observed)
            continue;
        current->is_unfinished = true;
        report(schedule, *each, time, current->state);
        current->is_unfinished = false;
        current->start = current->end;
    }
}

void schedule_finish(struct schedule *schedule)
{
    vector_each(each, &schedule->threads) {
        struct scheduled_thread *thread = *each;
        thread->current.is_unfinished = true;
        if (thread->is_observed)
            report(schedule, thread, schedule->now, STATE_UNKNOWN);
        thread->is_observed = false;
        /* The delay during a pause belongs to no interval. */
        thread->delay_reading = 0;
    }
    schedule->is_paused = true;
}

void schedule_forget_exited(struct schedule *schedule)
{
    size_t kept = 0;
    vector_each(each, &schedule->threads) {
        struct scheduled_thread *thread = *each;
        if (!thread->end || schedule->now - thread->end < LONGEST_EXIT) {
            schedule->threads.items[kept++] = thread;
            continue;
        }
        if (schedule_find(schedule, thread->tid) == thread)
            map_remove(&schedule->by_tid, (uint32_t)thread->tid, 0);
        free(thread);
    }
    schedule->threads.count = kept;
}

void schedule_free(struct schedule *schedule)
{
    map_each(entry, &schedule->by_tid)
        if (!((struct scheduled_thread *)entry->pointer)->is_followed)
            free(entry->pointer);
    vector_each(each, &schedule->threads)
        free(*each);
    vector_free(&schedule->threads);
    map_free(&schedule->by_tid);
    map_free(&schedule->local_tids);
}

void schedule_read_recording(struct schedule *schedule, const struct recording *recording,
                             scheduled_record_visitor *visit)
{
    CLEANUP(event_stream_free) struct event_stream stream;
    event_stream_init(&stream, recording, true);
    AUTO_VECTOR ordered_records records = {0};
    struct typed_record typed = {0};
    for (size_t window = 0; window < stream.windows.count; window++) {
        event_stream_gather(&stream, window, &records);
        vector_each(record, &records) {
            event_stream_decode(recording, record, &typed);
            struct schedule_event event = schedule_decode(schedule->decoder, &typed);
            struct scheduled_thread *thread = schedule_add(schedule, &event);
            if (visit)
                visit(schedule->context, thread, &typed);
        }
        event_stream_release(&stream, window);
    }
    schedule_finish(schedule);
}
