#include "live/doctor/known_answers.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/events/pmu.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

/* A function or variable that a profile must be able to name. */
#define NAMED __attribute__((used, visibility("default")))
#if __has_attribute(noipa)
#define NAMED_FUNCTION NAMED __attribute__((noipa))
#else
#define NAMED_FUNCTION NAMED __attribute__((noinline))
#endif

/*
 * How long the two threads run. The value was chosen by judgement, not measured: five times the overlap that
 * is needed.
 */
#define SHARING_TIME (1500 * MILLISECOND)
/* Enough for hundreds of samples of each thread while the other runs. */
#define LEAST_OVERLAP (300 * MILLISECOND)
enum {
    /* The parts alternate, so that a change of clock frequency or of core affects them all alike. */
    SPLIT_ROUNDS = 20,
    /* Enough work between two readings of a clock to make their cost negligible. */
    TURNS_BETWEEN_CLOCKS = 100000,
    INCREMENTS_BETWEEN_CLOCKS = 20000,
    /* Two cache lines, because Intel CPUs prefetch lines in pairs. */
    PADDING = 128,
};

const char *const known_workload_names[KNOWN_WORKLOADS] = {
    [WORKLOAD_IDLE] = "idle",           [WORKLOAD_COUNTS] = "counts",
    [WORKLOAD_CPU_SPLIT] = "cpu-split", [WORKLOAD_FALSE_SHARING] = "false-sharing",
    [WORKLOAD_PADDED] = "padded",
};

const struct known_part known_split[KNOWN_SPLIT_PARTS] = {
    {.function = "known_answer_large", .percent = 60},
    {.function = "known_answer_medium", .percent = 30},
    {.function = "known_answer_small", .percent = 10},
};

static bool are_siblings(int cpu, int other)
{
    AUTO_FREE char *list =
        file_text("%s/devices/system/cpu/cpu%d/topology/thread_siblings_list", sysfs_root(), cpu);
    AUTO_VECTOR int_vector siblings = {0};
    return list && text_to_list(list, CPU_SETSIZE, &siblings) && int_vector_has(&siblings, other);
}

struct cpu_pair known_workload_cpus(void)
{
    cpu_set_t allowed;
    struct cpu_pair pair = {.first = sched_getcpu(), .second = sched_getcpu()};
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return pair;
    for (pair.first = 0; !CPU_ISSET(pair.first, &allowed);)
        pair.first++;
    pair.second = pair.first;
    pair.share_core = true;
    for (int cpu = CPU_SETSIZE - 1; cpu > pair.first && pair.share_core; cpu--) {
        if (CPU_ISSET(cpu, &allowed)) {
            pair.second = cpu;
            pair.share_core = are_siblings(pair.first, cpu);
        }
    }
    return pair;
}

static void move_to_cpu(int cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
}

/* The loop is in assembly, so that the number of instructions does not depend on the compiler. */
ALWAYS_INLINE void loop(uint64_t turns)
{
#if defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(turns) : : "cc");
#endif
}

/*
 * Half of the loop runs on each CPU, so that on a hybrid CPU both kinds of core must count.
 * AddressSanitizer's checks would touch pages of their own.
 */
__attribute__((no_sanitize("address"))) static int run_counts(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = KNOWN_PAGE_FAULTS * page;
    char *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return EXIT_FAILURE;
    madvise(area, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += page)
        ((volatile char *)area)[offset] = 1;
    munmap(area, size);
    struct cpu_pair cpus = known_workload_cpus();
    move_to_cpu(cpus.first);
    loop(KNOWN_LOOP_TURNS / 2);
    move_to_cpu(cpus.second);
    loop(KNOWN_LOOP_TURNS / 2);
    return EXIT_SUCCESS;
}

/* The three functions that use this differ in `turns` only so that no compiler or linker merges them. */
ALWAYS_INLINE void spin_until(uint64_t cpu_time, uint64_t turns)
{
    while (clock_read(CLOCK_THREAD_CPUTIME_ID) < cpu_time)
        loop(turns);
}

NAMED_FUNCTION void known_answer_large(uint64_t end);
NAMED_FUNCTION void known_answer_medium(uint64_t end);
NAMED_FUNCTION void known_answer_small(uint64_t end);
NAMED_FUNCTION int known_answer_split(void);

void known_answer_large(uint64_t end)
{
    spin_until(end, TURNS_BETWEEN_CLOCKS);
}

void known_answer_medium(uint64_t end)
{
    spin_until(end, TURNS_BETWEEN_CLOCKS + 1);
}

void known_answer_small(uint64_t end)
{
    spin_until(end, TURNS_BETWEEN_CLOCKS + 2);
}

int known_answer_split(void)
{
    void (*const parts[KNOWN_SPLIT_PARTS])(uint64_t) = {known_answer_large, known_answer_medium,
                                                        known_answer_small};
    struct cpu_pair cpus = known_workload_cpus();
    uint64_t end = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (int round = 0; round < SPLIT_ROUNDS; round++) {
        move_to_cpu(round < SPLIT_ROUNDS / 2 ? cpus.first : cpus.second);
        for (size_t i = 0; i < KNOWN_SPLIT_PARTS; i++) {
            end += KNOWN_SPLIT_TIME / SPLIT_ROUNDS * known_split[i].percent / 100;
            parts[i](end);
        }
    }
    return EXIT_SUCCESS;
}

NAMED struct known_answer_counters {
    _Alignas(PADDING) uint64_t first;
    uint64_t neighbour;
    _Alignas(PADDING) uint64_t distant;
} known_answer_counters;
_Static_assert(offsetof(struct known_answer_counters, neighbour) == KNOWN_MEMBER_DISTANCE, "");

struct incrementer {
    uint64_t *counter;
    int cpu;
    uint64_t deadline;
    uint64_t cpu_time; /* The CPU time that the thread got before the deadline. */
};

static void *increment(void *argument)
{
    struct incrementer *incrementer = argument;
    uint64_t *counter = incrementer->counter, deadline = incrementer->deadline;
    move_to_cpu(incrementer->cpu);
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    while (clock_now() < deadline)
        for (int i = 0; i < INCREMENTS_BETWEEN_CLOCKS; i++)
            __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
    incrementer->cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    return NULL;
}

static int run_two_threads(uint64_t *second_counter)
{
    struct cpu_pair cpus = known_workload_cpus();
    uint64_t deadline = clock_now() + SHARING_TIME;
    struct incrementer first = {
        .counter = &known_answer_counters.first, .cpu = cpus.first, .deadline = deadline};
    struct incrementer second = {.counter = second_counter, .cpu = cpus.second, .deadline = deadline};
    pthread_t thread;
    if (pthread_create(&thread, NULL, increment, &second) != 0)
        return EXIT_FAILURE;
    increment(&first);
    pthread_join(thread, NULL);
    /* Where their CPU times add up to more than the elapsed time, the threads must have run concurrently. */
    uint64_t overlap = subtract_saturating(first.cpu_time + second.cpu_time, SHARING_TIME);
    return overlap >= LEAST_OVERLAP ? EXIT_SUCCESS : KNOWN_STATUS_NOT_CONCURRENT;
}

int known_workload_run(enum known_workload workload)
{
    switch (workload) {
    case WORKLOAD_COUNTS:
        return run_counts();
    case WORKLOAD_CPU_SPLIT:
        return known_answer_split();
    case WORKLOAD_FALSE_SHARING:
        return run_two_threads(&known_answer_counters.neighbour);
    case WORKLOAD_PADDED:
        return run_two_threads(&known_answer_counters.distant);
    default:
        return EXIT_SUCCESS;
    }
}
