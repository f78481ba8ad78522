/*
 * phases PHASE...: runs the phases in order, and prints as JSON what each kind of work really used.
 *
 * A phase is WHERE:WORK:AMOUNT:REPEATS. WHERE is "main"; "thread" or "fork" for a task of its own for each
 * repeat; "beside" for one thread that runs along with the later phases; or "spawner" for the main thread,
 * which starts and joins an empty thread after each repeat.
 *
 * WORK is one of the functions below. AMOUNT is microseconds of CPU time (of sleep for "asleep", of elapsed
 * time for "locked"), or pages for the two that fault.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline, used))
/* The constant keeps the compiler from merging functions that are otherwise the same. */
#define SPIN(turns, constant)                                                                                \
    for (long turn = 0; turn < (turns); turn++)                                                              \
    __asm__ volatile("" : : "r"(constant))
/* Reading this clock is a system call, so it is done seldom while much time is left. */
#define BURN(microseconds, constant)                                                                         \
    for (int64_t left = (microseconds)*1000, end = now(CLOCK_THREAD_CPUTIME_ID) + left; left > 0;            \
         left = end - now(CLOCK_THREAD_CPUTIME_ID))                                                          \
    SPIN(20000 + left / 8, constant)

enum { PAGE = 4096, MOST_BESIDE = 64, PERIOD_AT_999_HZ = 1001001 };

static inline int64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static SEPARATE void alpha(long amount)
{
    BURN(amount, 1);
}

static SEPARATE void beta(long amount)
{
    BURN(amount, 2);
}

static SEPARATE void delta(long amount)
{
    BURN(amount, 3);
}

static SEPARATE void in_kernel(long amount)
{
    static char buffer[1 << 20];
    int zero = open("/dev/zero", O_RDONLY);
    for (int64_t end = now(CLOCK_THREAD_CPUTIME_ID) + amount * 1000; now(CLOCK_THREAD_CPUTIME_ID) < end;)
        if (read(zero, buffer, sizeof buffer) < 0)
            exit(1);
    close(zero);
}

static SEPARATE void asleep(long amount)
{
    usleep(amount);
}

static SEPARATE void first_half(void)
{
    SPIN(20000, 4);
}

static SEPARATE void second_half(void)
{
    SPIN(20000, 5);
}

/* Spends the first half of each default sampling period in one function, and the second half in another. */
static SEPARATE void locked(long amount)
{
    for (int64_t time = now(CLOCK_MONOTONIC), end = time + amount * 1000; time < end;
         time = now(CLOCK_MONOTONIC))
        (time % PERIOD_AT_999_HZ < PERIOD_AT_999_HZ / 2 ? first_half : second_half)();
}

static inline __attribute__((always_inline)) void touch_pages(long pages, long turns_between)
{
    volatile char *memory =
        mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages * PAGE, MADV_NOHUGEPAGE);
    for (long page = 0; page < pages; page++) {
        memory[page * PAGE] = 1;
        SPIN(turns_between, 6);
    }
    munmap((void *)memory, pages * PAGE);
}

static SEPARATE void fault_fast(long amount)
{
    touch_pages(amount, 0);
}

static SEPARATE void fault_slowly(long amount)
{
    touch_pages(amount, 80000);
}

static const struct work {
    const char *name;
    void (*run)(long amount);
} works[] = {
    {"alpha", alpha},   {"beta", beta},     {"delta", delta},           {"in_kernel", in_kernel},
    {"asleep", asleep}, {"locked", locked}, {"fault_fast", fault_fast}, {"fault_slowly", fault_slowly}};
enum { WORKS = sizeof works / sizeof *works };

/* Shared with forked children. */
static _Atomic int64_t *used;

struct phase {
    char where[16];
    int work;
    long amount, repeats;
};

static void *run_once(void *argument)
{
    const struct phase *phase = argument;
    int64_t start = now(CLOCK_THREAD_CPUTIME_ID);
    works[phase->work].run(phase->amount);
    used[phase->work] += now(CLOCK_THREAD_CPUTIME_ID) - start;
    return NULL;
}

static void *run_all(void *argument)
{
    for (long i = 0; i < ((const struct phase *)argument)->repeats; i++)
        run_once(argument);
    return NULL;
}

static void *do_nothing(void *argument)
{
    return argument;
}

static void run_in_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) != 0)
        exit(1);
    pthread_join(thread, NULL);
}

static void run_repeat(struct phase *phase)
{
    if (strcmp(phase->where, "thread") == 0) {
        run_in_thread(run_once, phase);
    } else if (strcmp(phase->where, "fork") == 0) {
        pid_t child = fork();
        if (child == 0) {
            run_once(phase);
            _exit(0);
        }
        waitpid(child, NULL, 0);
    } else {
        run_once(phase);
        if (strcmp(phase->where, "spawner") == 0)
            run_in_thread(do_nothing, NULL);
    }
}

static void parse_phase(const char *text, struct phase *phase)
{
    char name[16];
    if (sscanf(text, "%15[^:]:%15[^:]:%ld:%ld", phase->where, name, &phase->amount, &phase->repeats) != 4)
        exit(2);
    while (strcmp(works[phase->work].name, name) != 0)
        if (++phase->work == WORKS)
            exit(2);
}

int main(int count, char **arguments)
{
    static struct phase phases[MOST_BESIDE];
    pthread_t beside[MOST_BESIDE];
    int running = 0;
    used = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 1; i < count && i < MOST_BESIDE; i++) {
        struct phase *phase = &phases[i];
        parse_phase(arguments[i], phase);
        if (strcmp(phase->where, "beside") == 0)
            pthread_create(&beside[running++], NULL, run_all, phase);
        else
            for (long repeat = 0; repeat < phase->repeats; repeat++)
                run_repeat(phase);
    }
    while (running)
        pthread_join(beside[--running], NULL);
    for (int work = 0; work < WORKS; work++)
        printf("%s\"%s\": %lld", work ? ", " : "{", works[work].name, (long long)used[work]);
    puts("}");
}
