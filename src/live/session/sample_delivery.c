#include "live/session/sample_delivery.h"

#include "live/session/session.h"
#include "live/session/skid.h"

/* Unwinding this many takes about ten times as long as starting and joining a thread. */
enum { SAMPLES_PER_WORKER = 512 };

/* The record and the sample stay valid until the worker's next call. */
static bool parse_sample(const struct session *session, struct delivery_worker *worker, struct record *record)
{
    if (record->type != PERF_RECORD_SAMPLE || !sample_parse(&session->set.events, record, &worker->sample))
        return false;
    skid_correct(&session->set.events, record, &worker->sample, &worker->corrected_sample);
    return true;
}

static void note_sampled_thread(struct delivery_worker *worker)
{
    if (worker->sample.event->index == 0)
        vector_push(&worker->sampled,
                    (struct sampled_thread){.tid = worker->sample.tid, .time = worker->sample.time});
}

static void check_aliasing(struct session *session, struct delivery_worker *worker)
{
    vector_each(sampled, &worker->sampled)
        aliasing_add_sample(&session->aliasing, sampled->tid, sampled->time);
    worker->sampled.count = 0;
}

const struct sample *samples_parse_one(struct session *session, struct record *record)
{
    struct delivery_worker *worker = session->workers;
    if (!parse_sample(session, worker, record))
        return NULL;
    note_sampled_thread(worker);
    check_aliasing(session, worker);
    return &worker->sample;
}

static void deliver_other(struct session *session, const struct record *record)
{
    struct side_band parsed;
    if (record->type != PERF_RECORD_SAMPLE && side_band_parse(&session->set.events, record, &parsed))
        session_deliver(session, (struct bytes){.data = record->start, .size = record->size}, &parsed);
}

/*
 * Takes all records up to the ring's noted head, and later ones up to the time `applied`. If the drain was
 * delayed between the two, that can be many, and they must be delivered before pruning forgets their tasks.
 */
static bool take_record(void *context, const struct fed_record *fed)
{
    struct delivery_worker *worker = context;
    struct session *session = worker->session;
    const struct session_consumer *consumer = &session->consumer;
    struct sample *sample = &worker->sample;
    struct record record = record_at(fed->bytes.data, false);
    if (!parse_sample(session, worker, &record)) {
        if (worker->is_alone)
            deliver_other(session, &record);
        else
            output_bytes(&worker->other_records, record.start, record.size);
        return true;
    }
    if (fed->is_after_head && sample->time > worker->applied)
        return false;
    worker->newest_time = MAX(worker->newest_time, sample->time);
    note_sampled_thread(worker);
    if (fed->captured)
        sample_feed_attach(&session->feed, worker->index, sample, fed->captured);
    if (worker->index)
        consumer->sample_on_worker(consumer->context, worker->index, &record, sample);
    else
        consumer->sample(consumer->context, &record, sample);
    if (fed->captured)
        sample_feed_detach(&session->feed, worker->index);
    return true;
}

struct delivery {
    struct session *session;
    const uint64_t *heads;
    atomic_size_t next_ring;
};

/* There is one job for each worker. It takes rings until none is left. */
static void take_rings(void *context, unsigned thread, size_t job)
{
    struct delivery *delivery = context;
    struct sample_feed *feed = &delivery->session->feed;
    for (size_t ring; (ring = delivery->next_ring++) < feed->ring_count;)
        sample_feed_take(feed, ring, delivery->heads[ring], take_record, &delivery->session->workers[job]);
}

static unsigned workers_needed(const struct session *session, const uint64_t *heads)
{
    if (!session->consumer.sample_on_worker || !session->unwinds)
        return 1;
    /* A sample takes the whole size of its stack copy in a ring. */
    uint64_t sample_size = 1;
    vector_each(spec, &session->options->events)
        sample_size = MAX(sample_size, spec->attr.sample_stack_user);
    uint64_t needed = sample_feed_backlog(&session->feed, heads) / sample_size / SAMPLES_PER_WORKER;
    return needed > 1 ? (unsigned)MIN(MIN(needed, session->feed.ring_count), workers_available()) : 1;
}

static void finish_worker(struct session *session, struct delivery_worker *worker)
{
    session->newest_time = MAX(session->newest_time, worker->newest_time);
    check_aliasing(session, worker);
    struct cursor cursor = cursor_over(output_contents(&worker->other_records), false);
    for (struct record record; record_next(&cursor, &record);)
        deliver_other(session, &record);
    worker->other_records.size = 0;
}

void samples_deliver(struct session *session, const uint64_t *heads, uint64_t applied)
{
    const struct session_consumer *consumer = &session->consumer;
    unsigned count = workers_needed(session, heads);
    for (unsigned i = 0; i < count; i++) {
        struct delivery_worker *worker = &session->workers[i];
        worker->session = session;
        worker->index = i;
        worker->is_alone = count == 1;
        worker->applied = applied;
    }
    consumer->begin_samples(consumer->context);
    if (count > 1)
        consumer->begin_workers(consumer->context, count);
    workers_run(count, take_rings, &(struct delivery){.session = session, .heads = heads});
    if (count > 1)
        consumer->end_workers(consumer->context);
    for (unsigned i = 0; i < count; i++)
        finish_worker(session, &session->workers[i]);
}

void delivery_worker_free(struct delivery_worker *worker)
{
    output_free(&worker->corrected_sample);
    output_free(&worker->other_records);
    vector_free(&worker->sampled);
}
