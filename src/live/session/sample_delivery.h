/*
 * The last step of a drain: it passes the records in the sample rings to the session's consumer.
 *
 * If many samples are waiting and the consumer allows it, several worker threads share the rings. The machine
 * does not change meanwhile, and each worker has its own state here, in the feed and in the consumer, so they
 * need no lock. What would change the session is put off until they have finished.
 */
#pragma once

#include "base/workers.h"
#include "format/sample.h"

struct session;

/* One worker's state, which is kept between drains only to reuse its memory. A zeroed struct is empty. */
struct delivery_worker {
    struct session *session;
    unsigned index;
    bool is_alone;    /* No other worker runs in this drain. */
    uint64_t applied; /* The time up to which the side-band records have been applied. */
    struct sample sample;
    struct output corrected_sample; /* Room for skid_correct. */
    uint64_t newest_time;
    /*
     * The records that are not samples wait here until all workers have finished. A worker that is alone
     * passes them on at once.
     */
    struct output other_records;
    VECTOR(struct sampled_thread {
        int32_t tid;
        uint64_t time;
    }) sampled; /* For the check in model/health/aliasing.h. */
};

/* `heads` is from sample_feed_begin. The side-band records up to the time `applied` have been applied. */
void samples_deliver(struct session *session, const uint64_t *heads, uint64_t applied);
/* Parses a sample of an overwriting ring into the first worker's `sample`, which it returns, or else NULL. */
const struct sample *samples_parse_one(struct session *session, struct record *record);
void delivery_worker_free(struct delivery_worker *worker);
