/*
 * What tracing locks adds to the recording of waits: the event "lock-fact" of format/waits/wait_records.h.
 * live/waits/wait_source.c calls these functions at its own steps. A zeroed struct traces nothing.
 */
#pragma once

#include "live/locks/lock_tracer.h"

struct session;

struct lock_source {
    struct session *session;
    const struct event *event;
    struct lock_tracer *tracer;
    struct lock_batch batch; /* It has been taken, and is yet to be delivered. */
    struct output raw, record;
};

/* `attr` is that of the event "wait". */
void lock_source_open(struct lock_source *source, struct session *session, struct perf_event_attr attr);
void lock_source_free(struct lock_source *source);

/* The poller calls it on its own thread, for each wait. `return_address` is 0 if the call could not be read.
 */
void lock_source_see_wait(void *source, int32_t pid, uint64_t return_address, const struct caught_wait *wait);
void lock_source_observe(struct lock_source *source, bool observes);
void lock_source_take(struct lock_source *source);
void lock_source_end_file(struct lock_source *source);
void lock_source_deliver(struct lock_source *source);
