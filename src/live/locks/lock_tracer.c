#include "live/locks/lock_tracer.h"

#include "base/clock.h"
#include "base/cpu_budget.h"
#include "base/workers.h"
#include "binary/instruction.h"
#include "kernel/tasks/prompt_thread.h"
#include "model/stacks/unwind.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

/* A hit stops its thread for about this long in a virtual machine. */
#define COST_OF_HIT (5 * MICROSECOND)
/* The hits may cost the program 2% of one CPU, which is 4,000 hits a second. A burst can have 2,000 hits. */
static const struct cpu_budget full_budget = {.time_per_cost = 50, .burst = 2000 * COST_OF_HIT};
/*
 * Once the budget has run out, each hit is charged this many times its cost, until the budget has fully
 * recovered. That halves the rate of hits. A program that is too busy to be traced all the time already has
 * the highest overhead from its switch records, and half as many hits are an equally good sample of its
 * locks.
 */
enum { WEIGHT_WHILE_SAMPLING = 2 };
/*
 * Enabling and disabling the breakpoints are charged this many times their CPU time, so that they take at
 * most 0.5% of a CPU.
 */
enum { WEIGHT_OF_SWITCHING = 4 };

/* These values were chosen by judgement. */
enum {
    HITS_PER_WAKEUP = 16,
    FEWEST_HITS_IN_WINDOW = 64,
    MOST_NOTICES = 16,
    /* If the owner is blocked, for example on a full pipe, tracing stops once the batch has this size. */
    LARGEST_BATCH = 64 << 20,
};
/* A notice does not wake the thread if the same notice arrived less than this long ago. */
#define NOTICE_INTERVAL (20 * MILLISECOND)
/* While locks stay untraced, the cause is reported this often, so that each file has it. */
#define REPORT_INTERVAL SECOND

#if defined(__x86_64__)
#define IS_X86_64 true
#else
#define IS_X86_64 false
#endif
/* perf's numbers of the x86-64 registers that hold a futex call's number and arguments. */
enum { PERF_RAX = 0, PERF_RDX = 3, PERF_RSI = 4, PERF_RDI = 5 };

struct lock_tracer {
    int clock;
    int interruption; /* An eventfd that ends the thread's sleep. */
    pthread_t thread;
    bool is_running;

    /* It guards only the notices, so that the poller never waits for the breakpoints. */
    pthread_mutex_t notices_mutex;
    struct recent_notice {
        struct lock_notice notice;
        uint64_t time;
        bool is_new;
    } notices[MOST_NOTICES];

    /* This mutex guards the rest. */
    pthread_mutex_t mutex;
    struct breakpoints breakpoints;
    struct events layout;
    enum untraced_cause failure;
    struct lock_aim aim;
    struct lock_batch batch;
    bool is_paused, must_stop;
    bool is_enabled, is_sampling;
    /*
     * Every hit between these times is recorded. Hits outside them are dropped, since the hits of other CPUs
     * may be missing at those times.
     */
    uint64_t whole_from, whole_until;
    struct cpu_budget budget;
    uint64_t enabling_time;
    uint64_t reported_at[UNTRACED_CAUSES];
};

static uint64_t cost_of_hit(const struct lock_tracer *tracer)
{
    return tracer->is_sampling ? WEIGHT_WHILE_SAMPLING * COST_OF_HIT : COST_OF_HIT;
}

static void add_untraced(struct lock_tracer *tracer, uint64_t time, enum untraced_cause cause)
{
    vector_push(&tracer->batch.events,
                (struct lock_event){.time = time, .fact = {.type = FACT_UNTRACED, .untraced = cause}});
}

static void note_tracing(struct lock_tracer *tracer)
{
    tracer->whole_from = clock_read(tracer->clock);
    vector_push(&tracer->batch.events,
                (struct lock_event){.time = tracer->whole_from, .fact.type = FACT_TRACING});
}

static uint64_t register_of(const struct sample *sample, unsigned number)
{
    uint64_t value = 0;
    sample_register(&sample->user_registers, number, &value);
    return value;
}

/* syscall() also makes other calls, and another process may have other code at a breakpoint's address. */
static void add_hit(struct lock_tracer *tracer, const struct sample *sample)
{
    uint64_t ip = unwind_user_ip(sample);
    struct aim_channel *channel = lock_aim_channel_at(&tracer->aim, ip);
    uint32_t operation = (uint32_t)register_of(sample, PERF_RSI),
             command = operation & (uint32_t)FUTEX_CMD_MASK;
    bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
    if (!channel || register_of(sample, PERF_RAX) != SYS_futex ||
        (!waits && command != FUTEX_WAKE && command != FUTEX_WAKE_BITSET))
        return;
    channel->last_wait = MAX(channel->last_wait, waits ? sample->time : 0);
    struct lock_batch *batch = &tracer->batch;
    struct lock_event event = {.time = sample->time,
                               .fact = {.type = waits ? FACT_FUTEX_WAIT : FACT_FUTEX_WAKE,
                                        .futex = {.address = register_of(sample, PERF_RDI),
                                                  .operation = operation,
                                                  .value = (uint32_t)register_of(sample, PERF_RDX),
                                                  .is_mutex = channel->family != FAMILY_SYSCALL}},
                               .pid = sample->pid,
                               .tid = sample->tid,
                               .instruction_pointer = ip,
                               .registers = sample->user_registers,
                               .stack.size = sample->stack.size};
    struct words *values = &event.registers.values;
    values->data = arena_copy(&batch->copies, values->data, values->count * sizeof(uint64_t));
    event.stack.data = arena_copy(&batch->copies, sample->stack.data, sample->stack.size);
    batch->copied_bytes += sample->stack.size;
    vector_push(&batch->events, event);
}

/* Returns the time from which the ring may have lost hits, or UINT64_MAX. */
static uint64_t empty_ring(struct lock_tracer *tracer, struct ring *ring, uint64_t now)
{
    uint64_t head = ring_head(ring), start = ring->tail, last_time = 0, largest = 0;
    struct sample sample = {0};
    for (struct bytes bytes; ring_next(ring, head, &bytes);) {
        struct record record = record_at(bytes.data, false);
        if (record.type == PERF_RECORD_LOST)
            cpu_budget_charge(&tracer->budget, now,
                              load_u64(bytes.data + RECORD_HEADER_SIZE + sizeof(uint64_t), false) *
                                  cost_of_hit(tracer));
        if (record.type != PERF_RECORD_SAMPLE || !sample_parse(&tracer->layout, &record, &sample))
            continue;
        cpu_budget_charge(&tracer->budget, now, cost_of_hit(tracer));
        last_time = sample.time;
        largest = record.size;
        if (sample.time >= tracer->whole_from && sample.time < tracer->whole_until)
            add_hit(tracer, &sample);
    }
    ring_commit(ring);
    return largest && ring_head(ring) - start + 2 * largest > ring->size ? last_time : UINT64_MAX;
}

static void empty_rings(struct lock_tracer *tracer)
{
    struct lock_batch *batch = &tracer->batch;
    size_t kept = batch->events.count;
    uint64_t lost_from = UINT64_MAX, now = clock_read(tracer->clock);
    tracer->is_sampling &= cpu_budget_debt(&tracer->budget, now) > 0;
    vector_each(ring, &tracer->breakpoints.rings) {
        uint64_t time = empty_ring(tracer, ring, now);
        lost_from = MIN(lost_from, time);
    }
    if (lost_from == UINT64_MAX)
        return;
    for (size_t i = kept; i < batch->events.count; i++)
        if (batch->events.items[i].time <= lost_from)
            batch->events.items[kept++] = batch->events.items[i];
    batch->events.count = kept;
    add_untraced(tracer, lost_from, UNTRACED_LOST);
    if (tracer->is_enabled)
        note_tracing(tracer);
}

/* Returns the CPU time that it took. */
static uint64_t switch_breakpoints(struct lock_tracer *tracer, bool enables)
{
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    breakpoints_enable(&tracer->breakpoints, enables);
    tracer->is_enabled = enables;
    return clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
}

static void start_tracing(struct lock_tracer *tracer)
{
    tracer->enabling_time = switch_breakpoints(tracer, true);
    note_tracing(tracer);
    tracer->whole_until = UINT64_MAX;
}

/*
 * The time that enabling took is charged to the budget only here. With many threads, it would otherwise use
 * up the budget before the first hit.
 */
static void stop_tracing(struct lock_tracer *tracer, enum untraced_cause cause)
{
    if (!tracer->is_enabled)
        return;
    tracer->whole_until = clock_read(tracer->clock);
    uint64_t switching_time = tracer->enabling_time + switch_breakpoints(tracer, false);
    cpu_budget_charge(&tracer->budget, tracer->whole_until, switching_time * WEIGHT_OF_SWITCHING);
    empty_rings(tracer);
    add_untraced(tracer, tracer->whole_until, cause);
}

static bool take_notice(struct lock_tracer *tracer, size_t index, struct lock_notice *notice)
{
    LOCKED(&tracer->notices_mutex);
    bool is_new = tracer->notices[index].is_new;
    tracer->notices[index].is_new = false;
    *notice = tracer->notices[index].notice;
    return is_new;
}

static void follow_notices(struct lock_tracer *tracer)
{
    struct lock_notice notice;
    for (size_t i = 0; i < MOST_NOTICES; i++) {
        if (!take_notice(tracer, i, &notice))
            continue;
        uint64_t now = clock_read(tracer->clock);
        enum untraced_cause cause = tracer->failure ?: lock_aim_notice(&tracer->aim, notice, now);
        if (cause && now >= tracer->reported_at[cause] + REPORT_INTERVAL) {
            tracer->reported_at[cause] = now;
            add_untraced(tracer, now, cause);
        }
    }
    for (size_t i = 0; i < BREAKPOINTS; i++) {
        uint64_t address = lock_aim_address(&tracer->aim, i);
        if (address == tracer->breakpoints.addresses[i])
            continue;
        stop_tracing(tracer, UNTRACED_NO_CAUSE);
        breakpoints_aim(&tracer->breakpoints, i, address);
    }
}

/* Returns how long the thread may sleep if nothing happens. */
static uint64_t keep_to_budget(struct lock_tracer *tracer)
{
    uint64_t now = clock_read(tracer->clock);
    bool is_aimed =
        tracer->aim.channels[PAIR_CHANNEL].sites.wait || tracer->aim.channels[SYSCALL_CHANNEL].sites.wait;
    if (tracer->batch.copied_bytes > LARGEST_BATCH) {
        stop_tracing(tracer, UNTRACED_LOST);
        return REPORT_INTERVAL;
    }
    if (cpu_budget_delay(&tracer->budget, now)) {
        stop_tracing(tracer, UNTRACED_BUDGET);
        tracer->is_sampling = true;
    }
    if (tracer->is_enabled || tracer->is_paused || !is_aimed)
        return UINT64_MAX;
    struct cpu_budget after_window = tracer->budget;
    cpu_budget_charge(&after_window, now, FEWEST_HITS_IN_WINDOW * cost_of_hit(tracer));
    if (cpu_budget_delay(&after_window, now))
        return cpu_budget_delay(&after_window, now);
    start_tracing(tracer);
    return UINT64_MAX;
}

/* Returns false if the thread must stop. */
static bool work(struct lock_tracer *tracer, uint64_t *longest_sleep)
{
    LOCKED(&tracer->mutex);
    empty_rings(tracer);
    follow_notices(tracer);
    *longest_sleep = keep_to_budget(tracer);
    return !tracer->must_stop;
}

static void *run(void *argument)
{
    struct lock_tracer *tracer = argument;
    prompt_thread_become("perfglass-locks", SHORTEST_SLICE);
    AUTO_VECTOR VECTOR(struct pollfd) watched = {0};
    vector_push(&watched, (struct pollfd){.fd = tracer->interruption, .events = POLLIN});
    vector_each(ring, &tracer->breakpoints.rings)
        vector_push(&watched, (struct pollfd){.fd = ring->descriptor, .events = POLLIN});
    for (uint64_t longest; work(tracer, &longest);) {
        struct timespec timeout = timespec_of(longest);
        ppoll(watched.items, watched.count, longest == UINT64_MAX ? NULL : &timeout, NULL);
        if (watched.items[0].revents)
            eventfd_read(tracer->interruption, &(eventfd_t){0});
    }
    return NULL;
}

static enum untraced_cause cause_of(int failure)
{
    switch (failure) {
    case 0:
        return UNTRACED_NO_CAUSE;
    case ENOSYS:
        return UNTRACED_OLD_KERNEL;
    case ENOSPC:
        return UNTRACED_REGISTERS_TAKEN;
    case EMFILE:
    case ENFILE:
        return UNTRACED_NO_DESCRIPTORS;
    case ENOMEM:
        return UNTRACED_NO_LOCKED_MEMORY;
    default:
        return UNTRACED_REFUSED;
    }
}

struct lock_tracer *lock_tracer_start(const struct target *target, int clock)
{
    struct lock_tracer *tracer = NEW(struct lock_tracer);
    *tracer = (struct lock_tracer){.clock = clock,
                                   .interruption = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                   .is_paused = true,
                                   .budget = full_budget,
                                   .failure = UNTRACED_ARCHITECTURE};
    struct perf_event_attr model = {.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                                   PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                    .sample_regs_user = unwind_register_mask(&machine_x86_64),
                                    .use_clockid = true,
                                    .clockid = clock};
    if (IS_X86_64 && instructions_available())
        tracer->failure = cause_of(breakpoints_open(&tracer->breakpoints, &model, target, HITS_PER_WAKEUP));
    events_add(&tracer->layout, &tracer->breakpoints.attr);
    tracer->is_running = tracer->interruption >= 0 && thread_start(&tracer->thread, run, tracer);
    return tracer;
}

void lock_tracer_notice(struct lock_tracer *tracer, struct lock_notice notice)
{
    uint64_t now = clock_now();
    LOCKED(&tracer->notices_mutex);
    struct recent_notice *slot =
        &tracer->notices[hash_pair((uint32_t)notice.pid, notice.return_address) % MOST_NOTICES];
    if (slot->notice.pid == notice.pid && slot->notice.return_address == notice.return_address &&
        now < slot->time + NOTICE_INTERVAL)
        return;
    *slot = (struct recent_notice){.notice = notice, .time = now, .is_new = true};
    eventfd_write(tracer->interruption, 1);
}

void lock_tracer_pause(struct lock_tracer *tracer, bool pauses)
{
    LOCKED(&tracer->mutex);
    tracer->is_paused = pauses;
    if (pauses)
        stop_tracing(tracer, UNTRACED_NO_CAUSE);
    eventfd_write(tracer->interruption, 1);
}

void lock_tracer_take(struct lock_tracer *tracer, struct lock_batch *batch)
{
    LOCKED(&tracer->mutex);
    empty_rings(tracer);
    SWAP(tracer->batch, *batch);
}

void lock_tracer_take_and_begin(struct lock_tracer *tracer, struct lock_batch *batch)
{
    LOCKED(&tracer->mutex);
    empty_rings(tracer);
    SWAP(tracer->batch, *batch);
    memset(tracer->reported_at, 0, sizeof tracer->reported_at);
    if (tracer->is_enabled)
        note_tracing(tracer);
}

void lock_batch_free(struct lock_batch *batch)
{
    vector_free(&batch->events);
    arena_free(&batch->copies);
    *batch = (struct lock_batch){0};
}

static void ask_to_stop(struct lock_tracer *tracer)
{
    LOCKED(&tracer->mutex);
    tracer->must_stop = true;
    eventfd_write(tracer->interruption, 1);
}

void lock_tracer_free(struct lock_tracer *tracer)
{
    if (!tracer)
        return;
    ask_to_stop(tracer);
    if (tracer->is_running)
        pthread_join(tracer->thread, NULL);
    descriptor_close(&tracer->interruption);
    breakpoints_close(&tracer->breakpoints);
    events_free(&tracer->layout);
    lock_aim_free(&tracer->aim);
    lock_batch_free(&tracer->batch);
    free(tracer);
}
