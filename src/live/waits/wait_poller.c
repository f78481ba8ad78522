#include "live/waits/wait_poller.h"

#include "base/clock.h"
#include "base/workers.h"
#include "kernel/tasks/prompt_thread.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/*
 * The intervals are spread evenly from half to one and a half times their mean, so that the polls cannot
 * synchronise with a loop in the program. A poll costs about 30 us in a virtual machine, most of it for
 * waking up. While no thread switches, polls are rarer, but still catch any wait of 10 ms.
 */
#define USUAL_INTERVAL (2 * MILLISECOND)
#define QUIET_INTERVAL (5 * MILLISECOND)
#define PAUSED_INTERVAL (100 * MILLISECOND)

/*
 * All of perfglass should use under 3% of a CPU. The polls get 2%, and come less often if they need more. The
 * threads of PACE_SLOW get the part of that 2% which the other threads leave unused, and another 0.4%.
 */
static const struct cpu_budget usual_budget = {.time_per_cost = 50, .burst = 5 * MILLISECOND};
static const struct cpu_budget slow_budget = {.time_per_cost = 250, .burst = 50 * MILLISECOND};

/* These times and sizes were chosen by judgement. */
#define QUIET_AFTER (100 * MILLISECOND)
/* The least time between two readings of the run-queue delay of a thread that is not blocked. */
#define RUN_DELAY_INTERVAL (10 * MILLISECOND)
#define LONGEST_DELAYED_DEQUEUE (100 * MILLISECOND)
#define NEW_SOCKET_INTERVAL (10 * MILLISECOND)
#define POLLING_FACT_INTERVAL SECOND
enum {
    POLLS_TO_REPAY = 8, /* The delay that makes up for a costly poll is spread over this many intervals. */
    MOST_SEEN_SOCKETS = 1 << 16,
    LARGE_BATCH = 1 << 20,
    /* If the owner is blocked, for example on a full pipe, records are lost once the batch has this size. */
    LARGEST_BATCH = 128 << 20,
};

void wait_batch_clear(struct wait_batch *batch)
{
    vector_each(caught, &batch->catches)
        wait_catch_free(caught);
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

/* The caller holds the mutex, here and in the next three functions. */
static void ask_owner(struct wait_poller *poller)
{
    if (!poller->has_asked_owner)
        poller->has_asked_owner = eventfd_write(poller->batch_is_due, 1) == 0;
}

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
    poller->batches++;
    batch->limits = poller->limits;
    batch->losses = poller->states.losses;
    if (poller->has_asked_owner)
        eventfd_read(poller->batch_is_due, &(eventfd_t){0});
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
    if (batch_size(poller) > LARGE_BATCH)
        ask_owner(poller);
    poller->sweeping_time += clock_now() - began;
    return !poller->must_stop;
}

/*
 * The /proc files of a thread that has exited or executed a program must not be read again, since its tid or
 * its memory may now belong to another thread.
 */
static void forget_replaced(struct wait_poller *poller)
{
    vector_each(tid, &poller->states.replaced)
        blocked_reader_forget(&poller->reader, *tid);
    poller->states.replaced.count = 0;
}

/* A thread's state before it was read. */
struct before_read {
    struct followed_thread thread;
    uint64_t observation, batches;
};

/* Takes a thread off its list, and returns whether it should be read. */
static bool take_candidate(struct wait_poller *poller, int32_t tid, enum thread_pace pace,
                           struct before_read *before)
{
    LOCKED(&poller->mutex);
    forget_replaced(poller);
    struct followed_thread *thread = thread_states_find(&poller->states, tid);
    if (!thread || !thread->is_listed[pace])
        return false;
    memset(thread->is_listed, 0, sizeof thread->is_listed);
    *before = (struct before_read){
        .thread = *thread, .observation = poller->observation, .batches = poller->batches};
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

/*
 * The thread may not switch again for a long time, so the next poll must look at it. The caller holds the
 * mutex.
 */
static void look_again(struct wait_poller *poller, const struct before_read *before)
{
    struct followed_thread *thread = thread_states_find(&poller->states, before->thread.tid);
    if (thread)
        thread_states_list_as_changed(&poller->states, thread);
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
    look_again(poller, before);
}

/* The owner looks up a socket's peer, which is slow, and must do so while the socket is still open. */
static void announce_new_socket(struct wait_poller *poller, uint64_t inode)
{
    uint64_t now = clock_now();
    if (map_get(&poller->seen_sockets, inode, 0) || now < poller->socket_announced_at + NEW_SOCKET_INTERVAL)
        return;
    if (poller->seen_sockets.count > MOST_SEEN_SOCKETS)
        map_free(&poller->seen_sockets);
    map_put(&poller->seen_sockets, inode, 0)->value = 1;
    poller->socket_announced_at = now;
    ask_owner(poller);
}

static bool is_still_waiting(struct wait_poller *poller, const struct before_read *before)
{
    LOCKED(&poller->mutex);
    return has_not_switched(poller, before);
}

static void catch_wait(struct wait_poller *poller, struct blocked_thread *reading,
                       const struct before_read *before, uint64_t interval)
{
    struct wait_catch caught = {.pid = before->thread.pid,
                                .tid = before->thread.tid,
                                .cpu = before->thread.cpu,
                                .time = clock_read(poller->states.clock),
                                .object.wait.poll_interval = interval};
    bool was_read = wait_catch_read(&caught, &poller->reader, reading, poller->reads_kernel_stacks);
    if (was_read)
        wait_catch_read_frames(&caught, poller->interpreters, &poller->interpreter_reader);
    if (was_read && poller->see_wait)
        poller->see_wait(poller->context, caught.pid, caught.limit ? 0 : caught.call.instruction_pointer,
                         &caught.object.wait);
    if (!was_read || !is_still_waiting(poller, before))
        return wait_catch_free(&caught);
    struct wait_extras extras = wait_extras_read(&poller->reader, reading);
    LOCKED(&poller->mutex);
    /*
     * Since Linux 6.12, a thread that has just blocked can stay on its run queue, and shows no kernel
     * function.
     */
    if (caught.limit == LIMIT_YAMA && caught.object.wait.kind == WAIT_UNKNOWN && !caught.object.text.size &&
        caught.time < before->thread.since + LONGEST_DELAYED_DEQUEUE) {
        look_again(poller, before);
        return wait_catch_free(&caught);
    }
    bool is_unchanged = has_not_switched(poller, before);
    /* A wait must not reach the owner later than the switch that ends it. */
    if ((!is_unchanged && poller->batches != before->batches) || poller->observation != before->observation ||
        batch_size(poller) > LARGEST_BATCH)
        return wait_catch_free(&caught);
    if (is_unchanged) {
        wait_catch_add_extras(&caught, extras);
        reading->delay_read_at = clock_now();
    }
    poller->limits |= caught.limit;
    poller->batch.stack_bytes += caught.stack.capacity;
    vector_push(&poller->batch.catches, caught);
    if (caught.object.socket_inode)
        announce_new_socket(poller, caught.object.socket_inode);
}

static void read_thread(struct wait_poller *poller, int32_t tid, enum thread_pace pace, uint64_t interval)
{
    struct before_read before;
    if (!take_candidate(poller, tid, pace, &before))
        return;
    /* Several polls may have skipped a thread of PACE_SLOW. */
    if (pace == PACE_SLOW)
        interval =
            MAX(interval, subtract_saturating(clock_read(poller->states.clock), before.thread.listed_at));
    struct blocked_thread *reading = blocked_reader_find(&poller->reader, before.thread.pid, tid);
    /* Thousands of idle threads are each read once, and that must not delay the polls for the busy ones. */
    uint64_t first_read_at = reading->reads || pace == PACE_SLOW ? 0 : clock_now();
    if (before.thread.state == INITIAL_BLOCKED)
        catch_wait(poller, reading, &before, interval);
    else
        read_run_delay(poller, reading, &before);
    blocked_reader_put_back(&poller->reader, reading);
    if (first_read_at && reading->reads)
        poller->unbudgeted_time += clock_now() - first_read_at;
}

/* Reads the slow threads in the order in which they changed, as far as the budgets allow. */
static void read_slow_threads(struct wait_poller *poller, uint64_t interval)
{
    int_vector *queue = &poller->slow_candidates;
    size_t done = 0;
    for (uint64_t cpu_time = queue->count ? clock_read(CLOCK_THREAD_CPUTIME_ID) : 0; done < queue->count;
         done++) {
        uint64_t now = clock_now(), cpu_before = cpu_time;
        bool is_left_over = cpu_budget_debt(&poller->budget, now) < poller->budget.burst / 2;
        if (!is_left_over && cpu_budget_delay(&poller->slow_budget, now))
            break;
        read_thread(poller, queue->items[done], PACE_SLOW, interval);
        cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
        cpu_budget_charge(is_left_over ? &poller->budget : &poller->slow_budget, now, cpu_time - cpu_before);
        poller->unbudgeted_time += cpu_time - cpu_before;
    }
    if (done)
        vector_splice(queue, 0, done, 0);
}

/* Returns whether an observation is in progress. */
static bool list_candidates(struct wait_poller *poller, uint64_t planned, uint64_t late)
{
    LOCKED(&poller->mutex);
    thread_states_recover(&poller->states);
    forget_replaced(poller);
    poller->candidates.count = 0;
    SWAP(poller->candidates, poller->states.changed[PACE_FAST]);
    int_vector *slow = &poller->states.changed[PACE_SLOW];
    vector_append(&poller->slow_candidates, slow->items, slow->count);
    slow->count = 0;
    if (!poller->states.is_observing)
        return false;
    poller->polling.polling.polls++;
    poller->polling.polling.planned_time += planned;
    poller->polling.polling.late_time += late;
    if (clock_now() >= poller->polling_written_at + POLLING_FACT_INTERVAL)
        write_polling_fact(poller);
    return true;
}

/*
 * Sleeps until `deadline`, and meanwhile reads the rings whenever they fill up. It returns early if an
 * observation begins. Returns false if the thread must stop.
 */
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

/*
 * Writing the records to the file costs the owner about as much as sweeping them costs here, so sweeps count
 * twice. Sweeps cannot be put off. They are charged at most three quarters of the budget, so that some of it
 * is always left for polls.
 */
static void charge_poll(struct wait_poller *poller, uint64_t now, uint64_t elapsed, uint64_t cpu_time)
{
    uint64_t polling = subtract_saturating(cpu_time, poller->unbudgeted_time + poller->sweeping_time);
    uint64_t sweeping = MIN(2 * poller->sweeping_time, elapsed / poller->budget.time_per_cost * 3 / 4);
    cpu_budget_charge(&poller->budget, now, polling + sweeping);
    poller->unbudgeted_time = poller->sweeping_time = 0;
}

static void *run(void *argument)
{
    struct wait_poller *poller = argument;
    prompt_thread_become("perfglass-waits", SHORTEST_SLICE);
    uint64_t last_poll = clock_now(), last_change = last_poll, planned_at = last_poll, deadline = last_poll;
    uint64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (bool is_observing = false; sleep_until(poller, &deadline);) {
        uint64_t now = clock_now(), cpu_before = cpu_time;
        uint64_t interval = is_observing ? now - last_poll : USUAL_INTERVAL;
        is_observing = list_candidates(poller, subtract_saturating(deadline, planned_at),
                                       subtract_saturating(now, deadline));
        last_poll = now;
        last_change = poller->candidates.count || poller->slow_candidates.count ? now : last_change;
        poller->reader.round++;
        vector_each(tid, &poller->candidates)
            read_thread(poller, *tid, PACE_FAST, interval);
        read_slow_threads(poller, interval);
        cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
        charge_poll(poller, now, interval, cpu_time - cpu_before);

        uint64_t mean = now < last_change + QUIET_AFTER ? USUAL_INTERVAL : QUIET_INTERVAL;
        planned_at = clock_now();
        mean = MAX(is_observing ? mean : PAUSED_INTERVAL,
                   cpu_budget_delay(&poller->budget, planned_at) / POLLS_TO_REPAY);
        deadline = planned_at + mean / 2 + hash_pair(now, cpu_time) % mean;
    }
    return NULL;
}

bool wait_poller_start(struct wait_poller *poller, struct error *error)
{
    poller->batch_is_due = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    poller->interruption = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    poller->budget = usual_budget;
    poller->slow_budget = slow_budget;
    poller->polling_written_at = clock_now();
    poller->is_running =
        poller->batch_is_due >= 0 && poller->interruption >= 0 && thread_start(&poller->thread, run, poller);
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

void wait_poller_take(struct wait_poller *poller, struct wait_batch *batch)
{
    LOCKED(&poller->mutex);
    thread_states_sweep(&poller->states);
    move_batch(poller, batch);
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

bool wait_poller_wait_lasts(struct wait_poller *poller, const struct wait_catch *caught)
{
    LOCKED(&poller->mutex);
    thread_states_sweep(&poller->states);
    const struct followed_thread *thread = thread_states_find(&poller->states, caught->tid);
    return poller->states.is_observing && thread && !thread->is_unknown && !thread->has_exited &&
           thread->state == INITIAL_BLOCKED && thread->since <= caught->time;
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
    descriptor_close(&poller->batch_is_due);
    descriptor_close(&poller->interruption);
    thread_states_free(&poller->states);
    wait_batch_free(&poller->batch);
    blocked_reader_free(&poller->reader);
    interpreter_reader_free(&poller->interpreter_reader);
    map_free(&poller->seen_sockets);
    vector_free(&poller->candidates);
    vector_free(&poller->slow_candidates);
}
