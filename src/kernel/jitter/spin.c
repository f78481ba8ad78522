#include "kernel/jitter/spin.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/events/pmu.h"
#include "kernel/proc.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* At real-time priority, the thread sleeps for 6% of the time. The kernel would throttle it below 5%. */
#define WORK_BETWEEN_RESTS (188 * MILLISECOND)
#define REST (12 * MILLISECOND)
/*
 * Counters are read after every gap this long, even below the threshold, so that its cause is not blamed on a
 * later gap.
 */
#define ALWAYS_NOTICED (10 * MICROSECOND)
enum {
    /*
     * Reading the counters counts as a gap once it takes this many times as long as usual. The value was
     * chosen by judgement, not measured.
     */
    SLOW_READING_FACTOR = 6,
    /*
     * A pair of counter and clock that was read within this time needs no further try. The value was chosen
     * by judgement, not measured.
     */
    GOOD_PAIR_NS = 150,
    /* The last places of the queue are kept for the gap that trips the trigger, and for entries that only
       carry readings. */
    RESERVED_ENTRIES = 16,
};

ALWAYS_INLINE uint64_t counter_read(bool reads_clock)
{
    if (reads_clock)
        return clock_now();
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return clock_now();
#endif
}

/* Returns the name of the cycle counter if the kernel considers it stable, and otherwise NULL. */
static const char *steady_counter(void)
{
    AUTO_FREE char *sources =
        file_text("%s/devices/system/clocksource/clocksource0/available_clocksource", sysfs_root());

#if defined(__x86_64__)
    return text_has_word(sources, "tsc") &&
                   (proc_cpu_has_flag("constant_tsc") || proc_cpu_has_flag("hypervisor"))
               ? "rdtsc"
               : NULL;
#elif defined(__aarch64__)
    return text_has_word(sources, "arch_sys_counter") ? "cntvct" : NULL;
#else
    return NULL;
#endif
}

/* The same instant on the cycle counter and on CLOCK_MONOTONIC. */
struct clock_pair {
    uint64_t ticks, time;
};

/* Returns the try that took least time, as an interrupt between the two reads would set them apart. */
static struct clock_pair clock_pair_read(bool reads_clock, unsigned tries, uint64_t good_enough)
{
    struct clock_pair best = {0};
    for (uint64_t least = UINT64_MAX; tries-- && least > good_enough;) {
        uint64_t before = counter_read(reads_clock), time = clock_now();
        uint64_t took = counter_read(reads_clock) - before;
        if (took < least)
            best = (struct clock_pair){.ticks = before + took / 2, .time = time};
        least = MIN(least, took);
    }
    return best;
}

void spin_plan_calibrate(struct spin_plan *plan)
{
    const char *counter = steady_counter();
    plan->counter_name = counter ?: "clock_gettime";
    plan->reads_clock = !counter;
    plan->ns_per_tick = 1;
    if (!counter)
        return;
    struct clock_pair first = clock_pair_read(false, 50, 0);
    usleep(10000);
    struct clock_pair last = clock_pair_read(false, 50, 0);
    plan->ns_per_tick = (double)(last.time - first.time) / (double)(last.ticks - first.ticks);
}

/* The thread's own state. Times are in ticks. */
struct spin {
    struct spinner *spinner;
    const struct spin_plan *plan;
    uint64_t noticed;                 /* The loop ends at a gap longer than this. */
    uint64_t usual_reading;           /* A moving average of the time that reading the counters takes. */
    uint64_t rest_at;                 /* When a real-time spinner must sleep next. */
    uint64_t previous, now;           /* The last two values of the cycle counter. */
    uint64_t gaps;                    /* How many gaps were above the threshold. */
    uint64_t turns, turning, reading; /* These are the sources of `struct spin_totals`. */
    uint64_t lost;                    /* The total length of the gaps. */
    struct gap_readings readings;
};

static uint64_t to_ns(const struct spin *spin, uint64_t ticks)
{
    return (uint64_t)((double)ticks * spin->plan->ns_per_tick + 0.5);
}

static uint64_t to_ticks(const struct spin *spin, uint64_t ns)
{
    return (uint64_t)MIN((double)ns / spin->plan->ns_per_tick, 0x1p62);
}

/* This is the measuring loop. It ends at a gap, at the deadline, or when a real-time spinner must sleep. */
ALWAYS_INLINE void loop_until_gap(struct spin *spin, bool reads_clock)
{
    const atomic_uint_fast64_t *deadline = &spin->spinner->deadline;
    uint64_t now = spin->now, previous, turns = 0, noticed = spin->noticed, rest_at = spin->rest_at;
    do {
        previous = now;
        now = counter_read(reads_clock);
        turns++;
    } while (LIKELY(now - previous <= noticed && now < rest_at &&
                    now < atomic_load_explicit(deadline, memory_order_relaxed)));
    spin->turns += turns - 1;
    spin->turning += previous - spin->now;
    spin->previous = previous;
    spin->now = now;
}

/* It is not inlined, so that time_reading warms up the same code that then measures. */
__attribute__((noinline)) static void spin_until_gap(struct spin *spin)
{
    if (spin->plan->reads_clock)
        loop_until_gap(spin, true);
    else
        loop_until_gap(spin, false);
}

static void publish(uint64_t *total, uint64_t value)
{
    __atomic_store_n(total, value, __ATOMIC_RELAXED);
}

static void enqueue(struct spin *spin, const struct queued_gap *gap, bool counts)
{
    struct spinner *spinner = spin->spinner;
    struct spin_totals *totals = &spinner->totals;
    size_t head = atomic_load_explicit(&spinner->head, memory_order_relaxed);
    size_t room = SPIN_QUEUE - (gap->ns && !gap->is_catch ? RESERVED_ENTRIES : 0);
    if (head - atomic_load_explicit(&spinner->tail, memory_order_acquire) < room) {
        spinner->queue[head % SPIN_QUEUE] = *gap;
        atomic_store_explicit(&spinner->head, head + 1, memory_order_release);
    } else if (counts) {
        publish(&totals->dropped, totals->dropped + 1);
        publish(&totals->dropped_ns, totals->dropped_ns + gap->ns);
    }
    publish(&totals->watched_ns, to_ns(spin, spin->turning + spin->lost));
    publish(&totals->turns, spin->turns);
    publish(&totals->turning_ns, to_ns(spin, spin->turning));
    publish(&totals->reading_ns, to_ns(spin, spin->reading));
}

/* Queues the gap that ended at `now`. */
static void queue_gap(struct spin *spin, uint64_t length, bool in_reading)
{
    struct spin_plan *plan = spin->spinner->plan;
    struct queued_gap gap = {.ns = to_ns(spin, length), .in_reading = in_reading};
    bool counts = gap.ns > plan->threshold;
    gap.is_catch = counts && plan->trigger && gap.ns > plan->trigger && !atomic_load(&plan->caught) &&
                   !atomic_exchange(&plan->caught, true);
    if (gap.is_catch && plan->signalled)
        kill(plan->signalled, SIGUSR2);
    struct clock_pair pair = clock_pair_read(plan->reads_clock, 3, to_ticks(spin, GOOD_PAIR_NS));
    gap_counters_read(&spin->spinner->counters, &spin->readings);
    gap.start = pair.time - to_ns(spin, subtract_saturating(pair.ticks, spin->now)) - gap.ns;
    gap.read_at = pair.time;
    gap.readings = spin->readings;
    spin->lost += length;
    spin->gaps += counts;
    enqueue(spin, &gap, counts);
}

static bool should_continue(struct spin *spin)
{
    spin->spinner->strayed |= sched_getcpu() != spin->spinner->cpu;
    return spin->now < atomic_load_explicit(&spin->spinner->deadline, memory_order_relaxed) &&
           (!spin->plan->most_gaps || spin->gaps < spin->plan->most_gaps) && !spin->spinner->strayed &&
           !(spin->plan->ends_at_catch && atomic_load(&spin->plan->caught));
}

/* Queues a gap, and then any further gap that happened while that one was being queued. */
static void queue_gaps(struct spin *spin, uint64_t length)
{
    bool in_reading = false;
    do {
        queue_gap(spin, length, in_reading);
        in_reading = true;
        uint64_t before = spin->now, usual = spin->usual_reading;
        spin->now = counter_read(spin->plan->reads_clock);
        uint64_t took = subtract_saturating(spin->now, before);
        length = took > SLOW_READING_FACTOR * usual + spin->noticed ? took : 0;
        spin->reading += took - length;
        spin->usual_reading = (7 * usual + MIN(took, 2 * usual) + 7) / 8;
    } while (length && should_continue(spin));
}

/* Queues new readings, and starts the measured time again from now. */
static void resume(struct spin *spin)
{
    spin->now = counter_read(spin->plan->reads_clock);
    queue_gap(spin, 0, false);
    spin->now = counter_read(spin->plan->reads_clock);
    spin->rest_at = spin->plan->priority ? spin->now + to_ticks(spin, WORK_BETWEEN_RESTS) : UINT64_MAX;
}

/*
 * Estimates how long reading the counters takes. This also runs all of the loop's code and faults in its
 * pages, since their first use would show as a gap.
 */
static uint64_t time_reading(struct spin *spin)
{
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 8; i++) {
        spin->rest_at = 0; /* The loop then ends after one turn, which is not counted. */
        if (should_continue(spin))
            spin_until_gap(spin);
        uint64_t before = counter_read(spin->plan->reads_clock);
        resume(spin);
        least = MIN(least, spin->now - before);
    }
    /* It is doubled because the caches are cold after a gap. */
    return 2 * least + 1;
}

static void measure(struct spinner *spinner)
{
    struct spin spin = {.spinner = spinner, .plan = spinner->plan};
    spin.noticed = to_ticks(&spin, MIN(spin.plan->threshold, ALWAYS_NOTICED));
    spin.usual_reading = time_reading(&spin);
    uint_fast64_t unlimited = UINT64_MAX;
    if (spin.plan->duration)
        atomic_compare_exchange_strong(&spinner->deadline, &unlimited,
                                       spin.now + to_ticks(&spin, spin.plan->duration));
    while (should_continue(&spin)) {
        if (spin.now >= spin.rest_at) {
            usleep(REST / MICROSECOND);
            resume(&spin);
        }
        spin_until_gap(&spin);
        if (spin.now > spin.previous + spin.noticed)
            queue_gaps(&spin, spin.now - spin.previous);
    }
    resume(&spin);
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *run_thread(void *argument)
{
    struct spinner *spinner = argument;
    char name[16];
    snprintf(name, sizeof name, "jitter/%d", spinner->cpu);
    pthread_setname_np(pthread_self(), name);
    spinner->tid = gettid();
    gap_counters_open(&spinner->counters, spinner->cpu);
    sem_post(&spinner->ready);
    wait_for(&spinner->go);
    /* Written here, so that the pages are on this CPU's node. */
    explicit_bzero(spinner->queue, SPIN_QUEUE * sizeof *spinner->queue);
    if (atomic_load(&spinner->deadline))
        measure(spinner);
    atomic_store(&spinner->finished, true);
    return NULL;
}

static bool pin(const struct spinner *spinner, struct error *error)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(spinner->cpu, &cpus);
    if (pthread_setaffinity_np(spinner->thread, sizeof cpus, &cpus) == 0)
        return true;
    /* Asking for every CPU yields those of the cpuset. */
    memset(&cpus, 0xff, sizeof cpus);
    pthread_setaffinity_np(spinner->thread, sizeof cpus, &cpus);
    AUTO_FREE char *status = file_text("/proc/self/task/%d/status", spinner->tid);
    const char *line = status ? strstr(status, "Cpus_allowed_list:\t") : NULL;
    const char *list = line ? strchr(line, '\t') + 1 : "?";
    error_set(error, "CPU %d is outside this process's cpuset, which holds %.*s", spinner->cpu,
              (int)strcspn(list, "\n"), list);
    return REMEDY(error,
                  "Choose among those with -C, or run this in a cgroup whose cpuset.cpus has that CPU.");
}

static bool raise_priority(const struct spinner *spinner, struct error *error)
{
    struct sched_param parameters = {.sched_priority = (int)spinner->plan->priority};
    struct rlimit limit;
    /*
     * If a bug ever kept the thread from sleeping, this makes the kernel end the process rather than starve
     * the CPU.
     */
    setrlimit(RLIMIT_RTTIME,
              &(struct rlimit){.rlim_cur = 5 * SECOND / MICROSECOND, .rlim_max = 5 * SECOND / MICROSECOND});
    errno = pthread_setschedparam(spinner->thread, SCHED_FIFO, &parameters);
    if (!errno)
        return true;
    getrlimit(RLIMIT_RTPRIO, &limit);
    error_set(error, "cannot run at real-time priority %d: %m (ulimit -r is %lld)", parameters.sched_priority,
              (long long)limit.rlim_cur);
    return REMEDY(error, "Run this with sudo, raise ulimit -r, or leave out --priority.");
}

bool spinner_start(struct spinner *spinner, struct spin_plan *plan, int cpu, struct error *error)
{
    *spinner = (struct spinner){
        .plan = plan, .cpu = cpu, .counters.descriptors = {-1, -1, -1}, .deadline = UINT64_MAX};
    spinner->queue = memory_new(SPIN_QUEUE, sizeof *spinner->queue);
    sem_init(&spinner->ready, 0, 0);
    sem_init(&spinner->go, 0, 0);
    spinner->has_thread = thread_start(&spinner->thread, run_thread, spinner);
    if (!spinner->has_thread)
        return FAIL(error, "cannot start a thread for CPU %d; see ulimit -u", cpu);
    wait_for(&spinner->ready);
    return pin(spinner, error) && (!plan->priority || raise_priority(spinner, error));
}

void spinner_go(struct spinner *spinner)
{
    sem_post(&spinner->go);
}

void spinner_stop(struct spinner *spinner)
{
    if (!spinner->has_thread)
        return;
    atomic_store(&spinner->deadline, 0);
    spinner_go(spinner);
    pthread_join(spinner->thread, NULL);
    spinner->has_thread = false;
}

void spinner_free(struct spinner *spinner)
{
    spinner_stop(spinner);
    gap_counters_close(&spinner->counters);
    free(spinner->queue);
}

size_t spinner_queued(const struct spinner *spinner)
{
    return atomic_load_explicit(&spinner->head, memory_order_acquire) - spinner->tail;
}

struct queued_gap spinner_take(struct spinner *spinner)
{
    struct queued_gap gap = spinner->queue[spinner->tail % SPIN_QUEUE];
    atomic_store_explicit(&spinner->tail, spinner->tail + 1, memory_order_release);
    return gap;
}

static uint64_t published(const uint64_t *total)
{
    return __atomic_load_n(total, __ATOMIC_RELAXED);
}

struct spin_totals spinner_totals(const struct spinner *spinner)
{
    const struct spin_totals *totals = &spinner->totals;
    return (struct spin_totals){.watched_ns = published(&totals->watched_ns),
                                .turns = published(&totals->turns),
                                .turning_ns = published(&totals->turning_ns),
                                .reading_ns = published(&totals->reading_ns),
                                .dropped = published(&totals->dropped),
                                .dropped_ns = published(&totals->dropped_ns)};
}
