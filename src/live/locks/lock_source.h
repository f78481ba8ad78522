/*
 * Adds the results of lock tracing to a recording of waits, as the event "lock-fact" of
 * format/waits/wait_records.h. live/waits/wait_source.c calls each of these functions when it does the same
 * step for the waits. A zeroed struct traces nothing.
 */
#pragma once

#include "live/locks/lock_tracer.h"

struct session;

struct lock_source {
    struct session *session;
    const struct event *event;
    struct lock_tracer *tracer;
    struct lock_batch batch; /* It has been taken from the tracer, but not yet delivered. */
    struct output raw, record;
};

/* Starts the tracer, if the session's options ask for it. `attr` is that of the event "wait". */
void lock_source_open(struct lock_source *source, struct session *session, struct perf_event_attr attr);
void lock_source_free(struct lock_source *source);

/*
 * The poller calls it on its own thread, for each wait. `return_address` is 0 if the call could not be read.
 */
void lock_source_see_wait(void *source, int32_t pid, uint64_t return_address, const struct caught_wait *wait);
/* Resumes or pauses the tracing. */
void lock_source_observe(struct lock_source *source, bool observes);
/* Moves the tracer's events to `batch`. */
void lock_source_take(struct lock_source *source);
/* The same at the end of a file. The next batch says again whether locks are being traced. */
void lock_source_end_file(struct lock_source *source);
/* Passes the events in `batch` to the session's consumer, as samples. */
void lock_source_deliver(struct lock_source *source);
