/*
 * The thread that traces locks. It sets the breakpoints' addresses (lock_aim.h), empties their rings, and
 * disables them whenever they have used up their budget. It unwinds nothing, so that it can react within a
 * few hits. Its owner takes the results in batches. Any thread may call these functions.
 */
#pragma once

#include "base/arena.h"
#include "live/locks/lock_aim.h"

/* A futex call that a breakpoint caught, or a fact about the tracing. */
struct lock_event {
    uint64_t time;
    struct wait_fact fact;
    int32_t pid, tid;
    /* Only a futex call has the members below. */
    uint64_t instruction_pointer;
    struct sample_registers registers;
    struct bytes stack;
};

struct lock_batch {
    VECTOR(struct lock_event) events;
    struct arena copies; /* The events' registers and stacks. */
    size_t copied_bytes;
};

struct lock_tracer;

/*
 * This cannot fail. If the breakpoints cannot be opened, the tracer only reports why. The tracer begins
 * paused.
 */
struct lock_tracer *lock_tracer_start(const struct target *target, int clock);
void lock_tracer_free(struct lock_tracer *tracer);

/* Tells the tracer that a poll has found a thread waiting for a lock. It returns at once. */
void lock_tracer_notice(struct lock_tracer *tracer, struct lock_notice notice);
void lock_tracer_pause(struct lock_tracer *tracer, bool pauses);
/* Moves all events so far to `batch`, which must be empty. */
void lock_tracer_take(struct lock_tracer *tracer, struct lock_batch *batch);
/* The same at the end of a file. The next batch says anew whether locks are being traced. */
void lock_tracer_take_and_begin(struct lock_tracer *tracer, struct lock_batch *batch);
void lock_batch_free(struct lock_batch *batch);
