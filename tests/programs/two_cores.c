/* Spends 30 ms of CPU time on CPU 1, then 270 ms on CPU 0. On a hybrid stand-in, those are its two kinds of
 * core. */
#include <sched.h>
#include <time.h>

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void spin_on(int cpu, double seconds)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        for (volatile int i = 0; i < 200000; i++)
            continue;
}

__attribute__((noinline)) void on_small_core(void)
{
    spin_on(1, 0.03);
}

__attribute__((noinline)) void on_big_core(void)
{
    spin_on(0, 0.27);
}

int main(void)
{
    on_small_core();
    on_big_core();
    return 0;
}
