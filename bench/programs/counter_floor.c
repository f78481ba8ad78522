/* Prints the nanoseconds that one of many back-to-back reads of the cycle counter takes: the median of
 * batches. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BATCHES = 40000, READS = 2000 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void)
{
    static double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now();
        for (int i = 0; i < READS / 20; i++)
#if defined(__x86_64__)
            __asm__ volatile(".rept 20; rdtsc; .endr" ::: "rax", "rdx");
#else
            __asm__ volatile(".rept 20; isb; mrs x0, cntvct_el0; .endr" ::: "x0");
#endif
        times[batch] = (now() - start) / READS;
    }
    qsort(times, BATCHES, sizeof *times, compare);
    printf("%f\n", times[BATCHES / 2]);
    return 0;
}
