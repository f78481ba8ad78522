/* Stacks that are hard to unwind. `stacks [SECONDS] MODE` uses that much CPU time under one of them. */
#include "burn.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static double seconds = 0.7;

SEPARATE static void leaf(void)
{
    BURN(seconds);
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

/* The kernel's copy of a stack ends at an untouched page. The recorder maps those pages as soon as it runs.
 */
static void wait_until_mapped(const volatile char *address)
{
    uintptr_t page_size = (uintptr_t)getpagesize();
    unsigned char is_mapped = 0;
    for (int tries_left = 60000; !is_mapped; tries_left--, usleep(1000))
        if (!tries_left || mincore((void *)((uintptr_t)address / page_size * page_size), 1, &is_mapped) != 0)
            abort();
}

SEPARATE static void large_local(int waits_for_recorder)
{
    volatile char local[16384];
    local[0] = 0;
    if (waits_for_recorder)
        wait_until_mapped(local + sizeof local / 2);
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
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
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
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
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
    large_local(0);
    KEEP_FRAME();
    return NULL;
}

int main(int count, char **arguments)
{
    const char *mode = arguments[count - 1];
    if (count > 2)
        seconds = strtod(arguments[1], NULL);
    pthread_t thread;
    if (strcmp(mode, "recursion") == 0 || strcmp(mode, "too-deep") == 0)
        recurse(200, *mode == 'r' ? 32 : 1024);
    else if (strcmp(mode, "local") == 0)
        large_local(1);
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
