#include "live/waits/wait_poller.h"

#include "base/clock.h"
#include "base/workers.h"
#include "kernel/tasks/prompt_thread.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The intervals are spread evenly from half to one and a half times this, so that no loop keeps step with
 * them. */
#define MEAN_INTERVAL (2 * MILLISECOND)
/*
 * The polls may use one part in this many of a CPU, and a first allowance. If they need more, as with
 * hundreds of busy threads, they come less often.
 */
enum { TIME_PER_POLLING_TIME = 50 };
#define ALLOWANCE (10 * MILLISECOND)

/* These times and sizes were chosen by judgement. */
#define RUN_DELAY_INTERVAL (10 * MILLISECOND) /* For a thread that switches but is not caught. */
#define PAUSED_INTERVAL (100 * MILLISECOND)
#define POLLING_FACT_INTERVAL SECOND
enum {
    LARGE_BATCH = 1 << 20,
    LARGEST_BATCH = 128 << 20, /* If the owner is stuck, as on a full pipe, records are lost beyond this. */
};

static void catch_free(struct wait_catch *caught)
{
    output_free(&caught->object.text);
    output_free(&caught->stack);
    free(caught->kernel_stack);
}

void wait_batch_clear(struct wait_batch *batch)
{
    vector_each(caught, &batch->catches)
        catch_free(caught);
    batch->catches.count = batch->records.size = batch->stack_bytes = 0;
}

void wait_batch_free(struct wait_batch *batch)
{
    wait_batch_clear(batch);
    vector_free(&batch->catches);
    output_free(&batch->records);
}

static size_t batch_size(const struct wait_poller *poller)
{
    return poller->states.records.size + poller->batch.stack_bytes;
}

/* The caller holds the mutex, here and in the next two functions. */
static void write_polling_fact(struct wait_poller *poller)
{
    poller->polling.type = FACT_POLLING;
    poller->polling.polling.limits = poller->limits;
    thread_states_add_fact(&poller->states, NULL, clock_read(poller->states.clock), poller->polling);
    poller->polling = (struct wait_fact){0};
    poller->polling_written_at = clock_now();
}

static void move_batch(struct wait_poller *poller, struct wait_batch *batch)
{
    SWAP(poller->states.records, poller->batch.records);
    SWAP(poller->batch, *batch);
    SWAP(poller->states.records, poller->batch.records);
    if (poller->has_asked_owner)
        eventfd_read(poller->batch_is_large, &(eventfd_t){0});
    poller->has_asked_owner = false;
}

static void end_observation(struct wait_poller *poller)
{
    write_polling_fact(poller);
    thread_states_end(&poller->states);
    poller->observation++;
}

/* Reads the rings. Returns false if the thread must stop. */
static bool sweep(struct wait_poller *poller, bool *is_full)
{
    uint64_t began = clock_now();
    LOCKED(&poller->mutex);
    *is_full = batch_size(poller) > LARGEST_BATCH;
    if (!*is_full)
        thread_states_sweep(&poller->states);
    if (batch_size(poller) > LARGE_BATCH && !poller->has_asked_owner)
        poller->has_asked_owner = eventfd_write(poller->batch_is_large, 1) == 0;
    poller->unbudgeted_time += clock_now() - began;
    return !poller->must_stop;
}

/* Files of a thread that is gone must not be read again, since its id or its memory may now be another's. */
static void forget_replaced(struct wait_poller *poller)
{
    vector_each(tid, &poller->states.replaced)
        blocked_reader_forget(&poller->reader, *tid);
    poller->states.replaced.count = 0;
}

/* A thread's state before it was read. */
struct before_read {
    struct followed_thread thread;
    uint64_t observation;
};

static bool take_candidate(struct wait_poller *poller, int32_t tid, struct before_read *before)
{
    LOCKED(&poller->mutex);
    forget_replaced(poller);
    struct followed_thread *thread = thread_states_find(&poller->states, tid);
    if (!thread || !thread->is_listed)
        return false;
    thread->is_listed = false;
    *before = (struct before_read){.thread = *thread, .observation = poller->observation};
    return poller->states.is_observing && !thread->has_exited && !thread->is_unknown;
}

/*
 * The kernel writes the switch-in record before the thread returns to user space. So without such a record,
 * the thread has changed nothing since. The caller holds the mutex.
 */
static bool has_not_switched(struct wait_poller *poller, const struct before_read *before)
{
    thread_states_sweep(&poller->states);
    const struct followed_thread *thread = thread_states_find(&poller->states, before->thread.tid);
    return thread && thread->since == before->thread.since && poller->observation == before->observation;
}

static void read_run_delay(struct wait_poller *poller, struct blocked_thread *reading,
                           const struct before_read *before)
{
    struct wait_fact fact = {.type = FACT_RUN_DELAY};
    uint64_t now = clock_now(), time = clock_read(poller->states.clock);
    bool is_due = now >= reading->delay_read_at + RUN_DELAY_INTERVAL;
    if (is_due && !blocked_thread_read_run_delay(&poller->reader, reading, &fact.run_delay))
        return;
    LOCKED(&poller->mutex);
    if (is_due && has_not_switched(poller, before)) {
        thread_states_add_fact(&poller->states, &before->thread, time, fact);
        reading->delay_read_at = now;
        return;
    }
    /* It may not switch again for a long time, so the next poll must look at it. */
    struct followed_thread *thread = thread_states_find(&poller->states, before->thread.tid);
    if (thread)
        thread_states_list_as_changed(&poller->states, thread);
}

/* Returns the limit that applied, if any. `caught->time` stays 0 if the thread is no longer blocked. */
static unsigned read_wait(struct wait_poller *poller, struct blocked_thread *reading,
                          struct wait_catch *caught)
{
    uint64_t time = clock_read(poller->states.clock), run_delay;
    enum blocked_result result = blocked_thread_read_call(&poller->reader, reading, &caught->call);
    if (result == BLOCKED_NO_MORE)
        return 0;
    caught->has_call = result == BLOCKED_READ;
    if (caught->has_call)
        blocked_thread_read_stack(reading, caught->call.stack_pointer, &caught->stack);
    if (caught->call.is_stopped)
        caught->object.wait.kind = WAIT_STOPPED;
    else if (caught->has_call)
        wait_object_from_call(&caught->object, reading, &caught->call);
    else
        wait_object_from_kernel_function(&caught->object, reading);
    if (poller->reads_kernel_stacks && caught->has_call)
        caught->kernel_stack = blocked_thread_kernel_stack(reading);
    if (blocked_thread_read_run_delay(&poller->reader, reading, &run_delay))
        caught->object.wait.run_delay_plus_one = run_delay + 1;
    caught->time = time;
    if (caught->has_call)
        return 0;
    return result == BLOCKED_DENIED_BY_YAMA ? LIMIT_YAMA : LIMIT_UNREADABLE;
}

static bool confirm_wait(struct wait_poller *poller, const struct before_read *before, unsigned limit)
{
    LOCKED(&poller->mutex);
    bool is_confirmed = has_not_switched(poller, before);
    poller->limits |= is_confirmed ? limit : 0;
    return is_confirmed;
}

static void catch_wait(struct wait_poller *poller, struct blocked_thread *reading,
                       const struct before_read *before, uint64_t interval)
{
    struct wait_catch caught = {.pid = before->thread.pid,
                                .tid = before->thread.tid,
                                .cpu = before->thread.cpu,
                                .object.wait.poll_interval = interval};
    struct wait_object *object = &caught.object;
    unsigned limit = read_wait(poller, reading, &caught);
    if (!caught.time || !confirm_wait(poller, before, limit))
        return catch_free(&caught);
    uint64_t now = clock_now();
    reading->delay_read_at = now;
    if (object->socket_inode) {
        output_text(&object->text, socket_names_find(&poller->sockets, caught.tid, object->descriptor,
                                                     object->socket_inode));
        /* That has a budget of its own. */
        poller->unbudgeted_time += clock_now() - now;
    }
    LOCKED(&poller->mutex);
    if (poller->observation != before->observation || batch_size(poller) > LARGEST_BATCH)
        return catch_free(&caught);
    poller->batch.stack_bytes += caught.stack.capacity;
    vector_push(&poller->batch.catches, caught);
}

static void read_thread(struct wait_poller *poller, int32_t tid, uint64_t interval)
{
    struct before_read before;
    if (!take_candidate(poller, tid, &before))
        return;
    struct blocked_thread *reading = blocked_reader_find(&poller->reader, before.thread.pid, tid);
    /* Thousands of idle threads are each read once, and that must not delay the polls for the busy ones. */
    uint64_t first_read_at = reading->reads ? 0 : clock_now();
    if (before.thread.state == INITIAL_BLOCKED)
        catch_wait(poller, reading, &before, interval);
    else
        read_run_delay(poller, reading, &before);
    blocked_reader_put_back(&poller->reader, reading);
    if (first_read_at && reading->reads)
        poller->unbudgeted_time += clock_now() - first_read_at;
}

/* Returns whether an observation is in progress. */
static bool list_candidates(struct wait_poller *poller, uint64_t planned, uint64_t late)
{
    LOCKED(&poller->mutex);
    thread_states_recover(&poller->states);
    forget_replaced(poller);
    poller->candidates.count = 0;
    SWAP(poller->candidates, poller->states.changed);
    if (!poller->states.is_observing)
        return false;
    poller->polling.polling.polls++;
    poller->polling.polling.planned_time += planned;
    poller->polling.polling.late_time += late;
    if (clock_now() >= poller->polling_written_at + POLLING_FACT_INTERVAL)
        write_polling_fact(poller);
    return true;
}

/* Keeps the rings from filling meanwhile. Returns early for an observation that begins, and false to stop. */
static bool sleep_until(struct wait_poller *poller, uint64_t *deadline)
{
    for (bool is_full = false;;) {
        struct pollfd watched[] = {{.fd = poller->interruption, .events = POLLIN},
                                   {.fd = is_full ? -1 : poller->states.rings->wakeups, .events = POLLIN}};
        struct timespec timeout = timespec_of(subtract_saturating(*deadline, clock_now()));
        ppoll(watched, COUNT_OF(watched), &timeout, NULL);
        if (watched[0].revents) {
            eventfd_read(poller->interruption, &(eventfd_t){0});
            *deadline = clock_now();
        }
        if (!sweep(poller, &is_full))
            return false;
        if (clock_now() >= *deadline)
            return true;
    }
}

static void *run(void *argument)
{
    struct wait_poller *poller = argument;
    prompt_thread_become("perfglass-waits");
    uint64_t last_poll = clock_now(), planned_at = last_poll, deadline = last_poll;
    uint64_t busy_until = 0, cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
    while (sleep_until(poller, &deadline)) {
        uint64_t now = clock_now();
        bool is_observing = list_candidates(poller, subtract_saturating(deadline, planned_at),
                                            subtract_saturating(now, deadline));
        poller->reader.round++;
        vector_each(tid, &poller->candidates)
            read_thread(poller, *tid, now - last_poll);
        last_poll = now;

        uint64_t cpu_before = cpu_time;
        cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
        uint64_t cost = subtract_saturating(cpu_time - cpu_before, poller->unbudgeted_time);
        poller->unbudgeted_time = 0;
        busy_until = MAX(busy_until, now) + cost * TIME_PER_POLLING_TIME;
        planned_at = clock_now();
        uint64_t affordable = subtract_saturating(busy_until, planned_at + ALLOWANCE * TIME_PER_POLLING_TIME);
        uint64_t mean = MAX(is_observing ? MEAN_INTERVAL : PAUSED_INTERVAL, affordable);
        deadline = planned_at + mean / 2 + hash_pair(now, cpu_time) % mean;
    }
    return NULL;
}

bool wait_poller_start(struct wait_poller *poller, struct error *error)
{
    poller->batch_is_large = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    poller->interruption = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    poller->polling_written_at = clock_now();
    poller->is_running = poller->batch_is_large >= 0 && poller->interruption >= 0 &&
                         thread_start(&poller->thread, run, poller);
    return poller->is_running || FAIL(error, "cannot start the thread that catches waits: %m");
}

void wait_poller_observe(struct wait_poller *poller, bool observes)
{
    LOCKED(&poller->mutex);
    if (observes == poller->states.is_observing)
        return;
    if (observes) {
        thread_states_begin(&poller->states);
        poller->observation++;
        eventfd_write(poller->interruption, 1);
    } else {
        end_observation(poller);
        poller->states.is_observing = false;
    }
}

unsigned wait_poller_take(struct wait_poller *poller, struct wait_batch *batch)
{
    LOCKED(&poller->mutex);
    thread_states_sweep(&poller->states);
    move_batch(poller, batch);
    return poller->limits;
}

void wait_poller_take_and_begin(struct wait_poller *poller, struct wait_batch *batch)
{
    LOCKED(&poller->mutex);
    if (poller->states.is_observing)
        end_observation(poller);
    move_batch(poller, batch);
    if (poller->states.is_observing)
        thread_states_begin(&poller->states);
}

static void ask_to_stop(struct wait_poller *poller)
{
    LOCKED(&poller->mutex);
    poller->must_stop = true;
    eventfd_write(poller->interruption, 1);
}

void wait_poller_stop(struct wait_poller *poller)
{
    if (!poller->is_running)
        return;
    ask_to_stop(poller);
    pthread_join(poller->thread, NULL);
    poller->is_running = false;
}

void wait_poller_free(struct wait_poller *poller)
{
    wait_poller_stop(poller);
    descriptor_close(&poller->batch_is_large);
    descriptor_close(&poller->interruption);
    thread_states_free(&poller->states);
    wait_batch_free(&poller->batch);
    blocked_reader_free(&poller->reader);
    socket_names_free(&poller->sockets);
    vector_free(&poller->candidates);
}
