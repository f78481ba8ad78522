/*
 * Stacks that the kernel's copy does not cover. Three quarters of the time is below heavy, and one quarter
 * below light. Each calls its own leaf, so a stack with heavy and light_leaf, or with light and heavy_leaf,
 * is false.
 *
 *     deep_stack MODE CALLS
 *
 * A call takes some hundred microseconds. The modes are:
 *
 *     frame      One frame of 128 KB.
 *     recursion  600 frames of about 500 bytes.
 *     threads    1,000 short threads, each with a frame of 50 KB that it does not touch.
 *     quick      As frame, but the callers alternate about every microsecond, in 300 times as many calls.
 *     syscall    As frame, but the time goes to the kernel.
 *     faults     As frame, and each call causes exactly one page fault in fault_once.
 *     private    As frame, but an ordinary user may not read the process's memory.
 *     shallow    No large frame.
 */
#include "burn.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

typedef void leaf_function(void);

static long calls, turns = 300000;
static int zeroes = -1;
static void (*between)(leaf_function *leaf);
static char *page;
static sem_t thread_is_done;

/* Its frame looks the same for both leaves, and is too large for a comparison of the top of the stack to see
 * past. */
SEPARATE static void spin(void)
{
    char local[4096];
    __asm__ volatile("" : : "r"(local));
    static char buffer[1 << 18];
    for (long turn = turns; turn; turn--)
        if (zeroes < 0)
            __asm__ volatile("");
        else if (read(zeroes, buffer, sizeof buffer) < 0)
            abort();
}

SEPARATE static void heavy_leaf(void)
{
    spin();
    __asm__ volatile("nop"); /* The two leaves must not be merged. */
}

SEPARATE static void light_leaf(void)
{
    spin();
    KEEP_FRAME();
}

#define WITH_FRAME(name, size)                                                                               \
    SEPARATE static void name(leaf_function *leaf)                                                           \
    {                                                                                                        \
        char local[size];                                                                                    \
        leaf();                                                                                              \
        __asm__ volatile("" : : "r"(local));                                                                 \
    }
WITH_FRAME(small_frame, 16)
WITH_FRAME(untouched_frame, 50 << 10)
WITH_FRAME(large_frame, 128 << 10)

SEPARATE static void recurse(leaf_function *leaf, int depth)
{
    char local[480];
    if (depth)
        recurse(leaf, depth - 1);
    else
        leaf();
    __asm__ volatile("" : : "r"(local));
}

static void many_frames(leaf_function *leaf)
{
    recurse(leaf, 600);
}

SEPARATE static void heavy(void)
{
    between(heavy_leaf);
    KEEP_FRAME();
}

SEPARATE static void light(void)
{
    between(light_leaf);
    KEEP_FRAME();
}

SEPARATE static void fault_once(void)
{
    madvise(page, 1, MADV_DONTNEED);
    *(volatile char *)page = 1;
}

/* The callers are chosen at random, so that the samples cannot fall into step with them. */
SEPARATE static void *work(void *unused)
{
    static unsigned seed;
    for (long i = 0; i < calls; i++) {
        (rand_r(&seed) % 4 ? heavy : light)();
        if (page)
            fault_once();
    }
    sem_post(&thread_is_done);
    return NULL;
}

/* The threads run one at a time. None is joined, so the C library cannot reuse a stack. */
static void work_in_threads(void)
{
    enum { THREADS = 1000 };
    calls /= THREADS;
    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&(pthread_t){0}, NULL, work, NULL) != 0)
            abort();
        sem_wait(&thread_is_done);
    }
}

int main(int count, char **arguments)
{
    const char *mode = arguments[1];
    calls = atol(arguments[2]);
    between = large_frame;
    sem_init(&thread_is_done, 0, 0);
    if (!strcmp(mode, "recursion")) {
        between = many_frames;
    } else if (!strcmp(mode, "shallow")) {
        between = small_frame;
    } else if (!strcmp(mode, "quick")) {
        turns /= 300;
        calls *= 300;
    } else if (!strcmp(mode, "syscall")) {
        zeroes = open("/dev/zero", O_RDONLY);
        turns = 20;
    } else if (!strcmp(mode, "faults")) {
        page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    } else if (!strcmp(mode, "private")) {
        prctl(PR_SET_DUMPABLE, 0);
    } else if (!strcmp(mode, "threads")) {
        between = untouched_frame;
        work_in_threads();
        return 0;
    }
    work(NULL);
    return 0;
}
