/*
 * wait_split SECONDS: sleeps for 50 us, 200 us, 1 ms and 10 ms in random order, so that each length has about
 * a quarter of the waiting. It is also valid C++. For each function, it prints a line of "waited", its name
 * and the nanoseconds for which it was not on a CPU.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#ifdef __cplusplus
#include <chrono>
#include <thread>
#define SLEEP(us) std::this_thread::sleep_for(std::chrono::microseconds(us))
extern "C" {
#else
#define SLEEP(us) nanosleep(&(struct timespec){.tv_nsec = (us)*1000L}, NULL)
#endif

/* The empty statement prevents a tail call, so that the function stays on the stack. */
#define WAIT(name, us)                                                                                       \
    __attribute__((noinline)) static void name(void)                                                         \
    {                                                                                                        \
        SLEEP(us);                                                                                           \
        __asm__ volatile("");                                                                                \
    }
WAIT(wait_50us, 50)
WAIT(wait_200us, 200)
WAIT(wait_1ms, 1000)
WAIT(wait_10ms, 10000)

#ifdef __cplusplus
}
#endif

enum { LONGEST_WORK_NS = 40000, ALL_CHANCES = 261 };

static struct wait {
    const char *name;
    void (*call)(void);
    long chances, waited;
} waits[] = {{.name = "wait_50us", .call = wait_50us, .chances = 200},
             {.name = "wait_200us", .call = wait_200us, .chances = 50},
             {.name = "wait_1ms", .call = wait_1ms, .chances = 10},
             {.name = "wait_10ms", .call = wait_10ms, .chances = 1}};

static long nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

int main(int count, char **arguments)
{
    if (count != 2)
        return 2;
    /* The default slack adds 50 us to each sleep. */
    prctl(PR_SET_TIMERSLACK, 1);
    long end = nanoseconds(CLOCK_MONOTONIC) + (long)(atof(arguments[1]) * 1e9);
    while (nanoseconds(CLOCK_MONOTONIC) < end) {
        struct wait *wait = waits;
        for (long chance = random() % ALL_CHANCES; chance >= wait->chances; wait++)
            chance -= wait->chances;
        long cpu_time = nanoseconds(CLOCK_THREAD_CPUTIME_ID), began = nanoseconds(CLOCK_MONOTONIC);
        wait->call();
        long woke = nanoseconds(CLOCK_MONOTONIC);
        wait->waited += woke - began - (nanoseconds(CLOCK_THREAD_CPUTIME_ID) - cpu_time);
        for (long busy_until = woke + random() % LONGEST_WORK_NS; nanoseconds(CLOCK_MONOTONIC) < busy_until;)
            continue;
    }
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++)
        printf("waited\t%s\t%ld\n", waits[i].name, waits[i].waited);
    return 0;
}
