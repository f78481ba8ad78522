/* Stacks that are hard to unwind. argv[1] chooses one. */
#include "burn.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define SECONDS 0.7

SEPARATE static void leaf(void)
{
    BURN(SECONDS);
}

SEPARATE static void recurse(int depth, size_t frame_size)
{
    volatile char *frame = __builtin_alloca(frame_size);
    frame[0] = 0;
    if (depth)
        recurse(depth - 1, frame_size);
    else
        leaf();
    frame[0]++;
}

SEPARATE static void large_local(void)
{
    volatile char local[16384];
    local[0] = 0;
    leaf();
    local[1] = local[0];
}

SEPARATE static void realigned(size_t size)
{
    _Alignas(64) volatile char aligned[64];
    volatile char *dynamic = __builtin_alloca(size);
    aligned[0] = dynamic[0] = 0;
    leaf();
    dynamic[0] = aligned[0];
}

SEPARATE static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

SEPARATE static void sort(void)
{
    static int numbers[20000];
    for (double end = cpu_seconds() + SECONDS; cpu_seconds() < end;) {
        for (int i = 0; i < 20000; i++)
            numbers[i] = i * 7919 % 10007;
        qsort(numbers, 20000, sizeof *numbers, compare);
    }
}

SEPARATE static void handler(int number)
{
    leaf(); // NOLINT(bugprone-signal-handler,cert-sig30-c): it only reads a clock
    KEEP_FRAME();
}

SEPARATE static void call_libraries(int vdso)
{
    struct timespec now;
    volatile const char *empty = "";
    for (double end = cpu_seconds() + SECONDS; cpu_seconds() < end;) {
        for (int i = 0; i < 100000; i++) {
            if (vdso)
                clock_gettime(CLOCK_MONOTONIC, &now);
            else
                now.tv_sec = (time_t)strlen((const char *)empty);
            __asm__ volatile("" : "+r"(empty) : "r"(now.tv_sec));
        }
    }
}

SEPARATE static void *thread_main(void *unused)
{
    large_local();
    KEEP_FRAME();
    return NULL;
}

int main(int count, char **arguments)
{
    const char *mode = arguments[count - 1];
    pthread_t thread;
    if (strcmp(mode, "recursion") == 0 || strcmp(mode, "too-deep") == 0)
        recurse(200, *mode == 'r' ? 32 : 1024);
    else if (strcmp(mode, "local") == 0)
        large_local();
    else if (strcmp(mode, "realigned") == 0)
        realigned((size_t)count * 100);
    else if (strcmp(mode, "qsort") == 0)
        sort();
    else if (strcmp(mode, "signal") == 0 && signal(SIGUSR1, handler) != SIG_ERR)
        raise(SIGUSR1);
    else if (strcmp(mode, "vdso") == 0 || strcmp(mode, "plt") == 0)
        call_libraries(*mode == 'v');
    else if (strcmp(mode, "thread") == 0 && pthread_create(&thread, NULL, thread_main, NULL) == 0)
        pthread_join(thread, NULL);
    else
        leaf();
    KEEP_FRAME();
    return 0;
}
