/*
 * Threads that empty the sample rings, one pinned to each CPU and woken at each sample. They do nothing slow:
 * each moves its ring's records to a queue in ordinary memory, as a batch. A reader that has preempted the
 * sampled thread (preemption.h) also captures memory of its process, which travels with the batch. The
 * threads that take the batches do the unwinding, naming and writing. Each queue has a lock of its own, and
 * only one thread at a time takes batches from it.
 *
 * Guards are threads that wake at intervals, and move the records that are left in any ring to its queue.
 * They keep the rings from overflowing while the other threads are busy, or get too little CPU time. They
 * take turns, so that each stays within its fair share of a CPU even beside thousands of runnable threads.
 *
 * While readers exist, only this module may touch their rings.
 */
#pragma once

#include "format/sample.h"
#include "live/session/event_set.h"
#include "model/runtimes/interpreter.h"

/* A goroutine that was calling C at a sample. Without one, `stack` is empty. */
struct captured_goroutine {
    uint64_t address;
    uint8_t bounds[2 * sizeof(uint64_t)]; /* The bytes at that address. */
    uint64_t stack_start;
    struct output stack;
};

/* A process's memory as it was at a sample. */
struct captured_memory {
    struct output stack; /* From the sample's stack pointer on. It begins with the kernel's copy. */
    struct captured_goroutine goroutine; /* If this is captured, `stack` is empty. */
    struct interpreted_frames frames;
};

/* The copy of the stack, or nothing if a system call that is still running may write its results there. */
static inline struct bytes sample_settled_stack(const struct sample *sample)
{
    return sample->cpu_mode == PERF_RECORD_MISC_KERNEL ? (struct bytes){0} : sample->stack;
}

struct sample_batch {
    struct output records;
    uint64_t start; /* The position that the first record had in its ring. */
    size_t taken;   /* How many bytes of `records` the thread that takes the batch has dealt with. */
    bool has_capture;
    size_t captured_sample; /* The offset of the record that `captured` belongs to. */
    struct captured_memory captured;

    /* The rest is private to ring_readers.c. */
    struct sample_batch *next;
    struct ring view;    /* A private position in the ring, for copying from it. */
    uint64_t sample_end; /* The ring position after the record at `captured_sample`, or 0 if there is none. */
    bool is_complete;
    size_t counted_size;
};

/*
 * Reads whatever this sample needs from its process, and returns whether it has read anything. It is called
 * on many readers at once, while the sampled thread waits, so it must be quick. The reader checks afterwards
 * that the thread has not run, and otherwise discards the memory. `reader` is the index of its ring.
 */
typedef bool memory_capturer(void *context, size_t reader, const struct sample *sample,
                             struct captured_memory *memory);

struct reader_plan {
    struct ring *rings; /* One for each of `cpus`. */
    const int_vector *cpus;
    const struct event_set *set;
    const int_vector *events; /* The indices of the events whose samples wake the readers. */
    memory_capturer *capture;
    void *context;
};

/* How long a ring takes to fill while its CPU is busy. */
uint64_t reader_plan_fill_time(const struct reader_plan *plan);

struct ring_readers;

/* Whether the recorder unwinds this event's samples, and they are rare enough to wake a reader for each. */
bool ring_readers_suit(const struct sampling_options *options, const struct event_spec *spec);

/* Makes the queues, and starts no thread. All that the plan points to must outlive the result. */
struct ring_readers *ring_readers_new(struct reader_plan plan);
/* The same with a reader on each CPU. Returns NULL if there are too few descriptors. */
struct ring_readers *ring_readers_start(struct reader_plan plan);
/* Starts the guards, unless they are running. */
void ring_readers_guard(struct ring_readers *readers);
/* Ends the threads. The queues can still be read. */
void ring_readers_stop(struct ring_readers *readers);
/* Drops what is still queued. The caller may then read the rings itself again. `readers` may be NULL. */
void ring_readers_free(struct ring_readers *readers);

/*
 * How often ring_readers_collect must be called so that no ring overflows, even if its reader never gets a
 * CPU.
 */
uint64_t ring_readers_interval(const struct ring_readers *readers);
/*
 * Returns the ring position up to which records are queued. It first queues those that a reader has left in
 * the ring for too long or, with `everything`, all of them.
 */
uint64_t ring_readers_collect(struct ring_readers *readers, size_t ring, bool everything);
/* The oldest batch of one ring, or NULL if there is none or its reader is still capturing for it. */
struct sample_batch *ring_readers_peek(struct ring_readers *readers, size_t ring);
void ring_readers_pop(struct ring_readers *readers, size_t ring);
