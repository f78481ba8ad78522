/*
 * Layouts whose advice is easy to get wrong. It runs as the programs of sharing/ do.
 *
 * By default, each thread adds to five members of its own element of an array on the heap, and reads two
 * more. The elements straddle cache lines. With -DSHARED_COUNTER, all threads update one counter and read a
 * limit beside it. With -DRING, each of two threads writes one index and reads the other. With -DFAR_APART,
 * their counters share a line only if that has 256 bytes. With -DHIDDEN_LOAD at -O0, a counter's load
 * overwrites its own address.
 */
#include "sharing/harness.h"

#include <stdalign.h>

typedef struct {
    long thread;
    const char *input;
    int count;
    long sum_x, sum_y, sum_xx, sum_yy, sum_xy;
} sums;

struct meter {
    volatile long total;
    volatile long limit;
};

struct ring {
    volatile unsigned long head;
    volatile unsigned long tail;
};

static struct far_apart {
    alignas(256) long first;
    alignas(128) long second;
} far_apart;

static void add_up(sums *own)
{
    for (int i = 0; i < own->count; i++) {
        own->sum_x += own->input[0];
        own->sum_y += own->input[1];
        own->sum_xx += own->input[2];
        own->sum_yy += own->input[3];
        own->sum_xy += own->input[4];
    }
}

static void work(void *object, int thread)
{
#if defined SHARED_COUNTER
    struct meter *meter = object;
    REPEAT if (!meter->limit) BUMP(meter->total);
#elif defined RING
    struct ring *ring = object;
    if (thread) {
        REPEAT ring->head = ring->tail + 1;
    } else {
        REPEAT ring->tail = ring->head + 1;
    }
#elif defined FAR_APART
    REPEAT BUMP(*(thread ? &far_apart.second : &far_apart.first));
#elif defined HIDDEN_LOAD
    long *counter = (long *)object + thread;
    REPEAT *counter = *counter + 3;
#else
    add_up((sums *)object + thread);
#endif
}

int main(int count, char **arguments)
{
    /* Like malloc, this aligns to 16 bytes, unless the type asks for more. */
    sums *all = (sums *)((char *)new_lines(sizeof(sums[MOST_THREADS + 1])) + (alignof(sums) > 16 ? 0 : 32));
#if !defined SHARED_COUNTER && !defined RING
    for (int i = 0; i < MOST_THREADS; i++)
        all[i] = (sums){.input = "12345", .count = ROUND};
#endif
    return run_threads(arguments, work, all);
}
