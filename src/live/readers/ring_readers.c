#include "live/readers/ring_readers.h"

#include "base/clock.h"
#include "base/workers.h"
#include "kernel/events/sample_wakeups.h"
#include "kernel/tasks/preemption.h"
#include "model/health/time_balance.h"

/* The sizes and times here were chosen by judgement. */
enum {
    /* Beyond this, records stay in the rings, and the kernel counts those that no longer fit as lost. */
    ALL_QUEUES_SIZE = 256 << 20,
    MOST_SPARE_BATCHES = 32, /* A new batch costs page faults while the sampled thread waits. */
    /* Capturing takes at most a third of a CPU's time, however deep the stacks are. */
    CAPTURE_TIME_DIVISOR = 3,
    /* Above this rate, the two context switches alone would take a large part of each period. */
    HIGHEST_RATE = 5000,
    /* For an event that is sampled every so many cycles: the same rate at 2.5 GHz. */
    FEWEST_CYCLES = 500000,
};
/* A reader may exceed that share in a burst, by as much as it is allowed in this time. */
#define CAPTURE_TIME_ADVANCE (100 * MILLISECOND)
#define LONGEST_COLLECT_INTERVAL (20 * MILLISECOND)

struct reader {
    struct ring_readers *all;
    size_t index;
    pthread_t thread;
    bool is_running;
    uint64_t noted_head,
        noted_at; /* For ring_readers_collect: a position of the ring's head, and its time. */

    pthread_mutex_t lock; /* It guards the ring and the members below. */
    struct sample_batch *oldest, *newest, *spare;
    size_t queued_size, spare_count;
};

struct ring_readers {
    struct reader_plan plan;
    struct sample_wakeups wakeups;
    size_t queue_limit;
    uint64_t interval;
    struct reader readers[];
};

bool ring_readers_suit(const struct sampling_options *options, const struct event_spec *spec)
{
    const struct perf_event_attr *attr = &spec->attr;
    if (!sampling_unwinds(options, attr) || spec->has_own_ring || !attr->sample_period)
        return false;
    if (attr->freq)
        return attr->sample_freq <= HIGHEST_RATE;
    if (attr_is_clock(attr))
        return attr->sample_period >= SECOND / HIGHEST_RATE;
    return event_samples_by_time(attr) && attr->sample_period >= FEWEST_CYCLES;
}

static struct ring *ring_of(const struct reader *reader)
{
    return &reader->all->plan.rings[reader->index];
}

/* Most of a sample is usually the unfilled rest of its stack dump. That keeps its room, but is not copied. */
static void copy_record(const struct events *events, struct bytes bytes, struct output *out)
{
    struct record record = record_at(bytes.data, false);
    struct sample sample = {0};
    if (record.type != PERF_RECORD_SAMPLE || !sample_parse(events, &record, &sample) || !sample.stack.size)
        return output_bytes(out, bytes.data, bytes.size);
    /* The dump is followed by the size of its filled part. */
    const uint8_t *rest = sample.user_part.data + sample.user_part.size - sizeof(uint64_t);
    size_t filled_end = (size_t)(sample.stack.data + sample.stack.size - bytes.data),
           resumed = (size_t)(rest - bytes.data);
    char *room = output_room(out, bytes.size);
    memcpy(room, bytes.data, filled_end);
    memcpy(room + resumed, rest, bytes.size - resumed);
    out->size += bytes.size;
}

/* Moves the ring's records to a new batch at the end of the queue. The caller holds the lock. */
static struct sample_batch *queue_records(struct reader *reader, bool is_complete)
{
    struct ring *ring = ring_of(reader);
    uint64_t head = ring_head(ring);
    if (head == ring->tail)
        return NULL;
    struct sample_batch *batch = reader->spare;
    if (batch) {
        reader->spare = batch->next;
        reader->spare_count--;
    } else {
        batch = NEW(struct sample_batch);
    }
    *batch = (struct sample_batch){.records = batch->records,
                                   .start = ring->tail,
                                   .captured = batch->captured,
                                   .is_complete = is_complete,
                                   .counted_size = head - ring->tail};
    batch->records.size = batch->captured.stack.size = batch->captured.goroutine.stack.size = 0;
    for (struct bytes record; ring_next(ring, head, &record);)
        copy_record(&reader->all->plan.set->events, record, &batch->records);
    ring->tail = head;
    ring_commit(ring);
    *(reader->oldest ? &reader->newest->next : &reader->oldest) = batch;
    reader->newest = batch;
    reader->queued_size += batch->counted_size;
    return batch;
}

static struct sample_batch *begin_batch(struct reader *reader)
{
    LOCKED(&reader->lock);
    return reader->queued_size < reader->all->queue_limit ? queue_records(reader, false) : NULL;
}

static void complete_batch(struct reader *reader, struct sample_batch *batch)
{
    LOCKED(&reader->lock);
    batch->is_complete = true;
    size_t captured_size = batch->captured.stack.size + batch->captured.goroutine.stack.size +
                           batch->captured.frames.list.capacity * sizeof(struct interpreted_frame);
    batch->counted_size += captured_size;
    reader->queued_size += captured_size;
}

/* Finds the newest sample of an event that wakes the readers. Only its thread can have been preempted. */
static bool find_newest_sample(const struct reader_plan *plan, struct sample_batch *batch,
                               struct sample *sample)
{
    struct cursor cursor = cursor_over(output_contents(&batch->records), false);
    struct record newest = {0};
    for (struct record record; record_next(&cursor, &record);) {
        const struct event *event =
            record.type == PERF_RECORD_SAMPLE ? events_of_sample(&plan->set->events, &record) : NULL;
        if (event && int_vector_has(plan->events, (int)event->index))
            newest = record;
    }
    if (!newest.start)
        return false;
    batch->captured_sample = (size_t)(newest.start - (const uint8_t *)batch->records.data);
    return sample_parse(&plan->set->events, &newest, sample);
}

/* The state that only the reader's own thread uses. */
struct capturing {
    size_t reader;
    struct preemption preemption;
    uint64_t head_before_sleep;
    uint64_t time_used_until; /* The time by which the captures so far are within their share of the CPU. */
};

static void capture_for(const struct reader_plan *plan, struct capturing *capturing,
                        struct sample_batch *batch)
{
    struct sample sample = {0};
    uint64_t began = clock_now();
    if (!capturing->preemption.is_possible || capturing->time_used_until > began + CAPTURE_TIME_ADVANCE ||
        !find_newest_sample(plan, batch, &sample) ||
        batch->start + batch->captured_sample < capturing->head_before_sleep)
        return;
    batch->has_capture = plan->capture(plan->context, capturing->reader, &sample, &batch->captured) &&
                         preemption_has_held(&capturing->preemption, sample.pid, sample.tid,
                                             sample.cpu_mode == PERF_RECORD_MISC_KERNEL);
    capturing->time_used_until =
        MAX(capturing->time_used_until, began) + (clock_now() - began) * CAPTURE_TIME_DIVISOR;
}

static void *read_ring(void *context)
{
    struct reader *reader = context;
    const struct reader_plan *plan = &reader->all->plan;
    struct capturing capturing = {.reader = reader->index,
                                  .preemption = preemption_begin(plan->cpus->items[reader->index])};
    for (;;) {
        preemption_prepare(&capturing.preemption);
        capturing.head_before_sleep = ring_head(ring_of(reader));
        if (!sample_wakeups_wait(&reader->all->wakeups, reader->index))
            break;
        struct sample_batch *batch = begin_batch(reader);
        if (batch) {
            capture_for(plan, &capturing, batch);
            complete_batch(reader, batch);
        }
    }
    preemption_end(&capturing.preemption);
    return NULL;
}

static void request_wakeups(const struct reader_plan *plan, bool at_each_sample)
{
    vector_each(event, plan->events)
        sample_wakeups_request(&plan->set->descriptors.items[*event], at_each_sample);
}

/* Returns the descriptor of any event that writes to this ring, or -1. */
static int member_of_ring(const struct reader_plan *plan, size_t ring)
{
    vector_each(event, plan->events) {
        const int_vector *descriptors = &plan->set->descriptors.items[*event];
        for (size_t i = ring; i < descriptors->count; i += plan->cpus->count)
            if (descriptors->items[i] >= 0)
                return descriptors->items[i];
    }
    return -1;
}

static bool open_wakeups(struct ring_readers *readers)
{
    const struct reader_plan *plan = &readers->plan;
    AUTO_VECTOR int_vector members = {0};
    for (size_t ring = 0; ring < plan->cpus->count; ring++)
        vector_push(&members, member_of_ring(plan, ring));
    return sample_wakeups_open(&readers->wakeups, plan->cpus, &members,
                               &plan->set->events.list.items[plan->events->items[0]]->attr);
}

static uint64_t collect_interval(const struct reader_plan *plan)
{
    uint64_t bytes_per_second = 1;
    vector_each(event, plan->events)
        bytes_per_second += sampling_bytes_per_second(&plan->set->events.list.items[*event]->attr);
    /* Records may stay for up to three intervals, and then fill three quarters of the ring. */
    uint64_t interval = plan->rings[0].size / 4 * SECOND / bytes_per_second;
    return MAX(MIN(interval, LONGEST_COLLECT_INTERVAL), MILLISECOND);
}

struct ring_readers *ring_readers_start(struct reader_plan plan)
{
    size_t count = plan.cpus->count;
    struct ring_readers *readers = memory_new(1, sizeof *readers + count * sizeof(struct reader));
    readers->plan = plan;
    readers->interval = collect_interval(&plan);
    readers->queue_limit = MAX(ALL_QUEUES_SIZE / count, plan.rings[0].size);
    if (!open_wakeups(readers)) {
        ring_readers_free(readers);
        return NULL;
    }
    request_wakeups(&plan, true);
    /* If a thread cannot be started, ring_readers_collect empties its ring. */
    for (size_t i = 0; i < count; i++) {
        struct reader *reader = &readers->readers[i];
        *reader = (struct reader){.all = readers, .index = i};
        reader->is_running = thread_start(&reader->thread, read_ring, reader);
    }
    return readers;
}

void ring_readers_stop(struct ring_readers *readers)
{
    sample_wakeups_stop(&readers->wakeups);
    cpu_set_t own_cpus;
    bool knows_own_cpus = sched_getaffinity(0, sizeof own_cpus, &own_cpus) == 0;
    for (size_t i = 0; i < readers->plan.cpus->count; i++) {
        struct reader *reader = &readers->readers[i];
        if (!reader->is_running)
            continue;
        /* A real-time thread may be keeping the reader off its CPU. */
        if (knows_own_cpus)
            pthread_setaffinity_np(reader->thread, sizeof own_cpus, &own_cpus);
        pthread_join(reader->thread, NULL);
        reader->is_running = false;
    }
}

static void free_batches(struct sample_batch *batch)
{
    for (struct sample_batch *next; batch; batch = next) {
        next = batch->next;
        output_free(&batch->records);
        output_free(&batch->captured.stack);
        output_free(&batch->captured.goroutine.stack);
        vector_free(&batch->captured.frames.list);
        free(batch);
    }
}

void ring_readers_free(struct ring_readers *readers)
{
    if (!readers)
        return;
    ring_readers_stop(readers);
    request_wakeups(&readers->plan, false);
    sample_wakeups_close(&readers->wakeups);
    for (size_t i = 0; i < readers->plan.cpus->count; i++) {
        free_batches(readers->readers[i].oldest);
        free_batches(readers->readers[i].spare);
    }
    free(readers);
}

uint64_t ring_readers_interval(const struct ring_readers *readers)
{
    return readers->interval;
}

uint64_t ring_readers_collect(struct ring_readers *readers, size_t ring, bool everything)
{
    struct reader *reader = &readers->readers[ring];
    LOCKED(&reader->lock);
    uint64_t now = clock_now();
    bool is_due = now >= reader->noted_at + readers->interval / 2;
    if (everything || (is_due && ring_of(reader)->tail < reader->noted_head))
        queue_records(reader, true);
    if (is_due) {
        reader->noted_head = ring_head(ring_of(reader));
        reader->noted_at = now;
    }
    return ring_of(reader)->tail;
}

struct sample_batch *ring_readers_peek(struct ring_readers *readers, size_t ring)
{
    struct reader *reader = &readers->readers[ring];
    LOCKED(&reader->lock);
    return reader->oldest && reader->oldest->is_complete ? reader->oldest : NULL;
}

void ring_readers_pop(struct ring_readers *readers, size_t ring)
{
    struct reader *reader = &readers->readers[ring];
    struct sample_batch *batch;
    {
        LOCKED(&reader->lock);
        batch = reader->oldest;
        reader->oldest = batch->next;
        reader->queued_size -= batch->counted_size;
        batch->next = NULL;
        if (reader->spare_count < MOST_SPARE_BATCHES) {
            batch->next = reader->spare;
            reader->spare = batch;
            reader->spare_count++;
            return;
        }
    }
    free_batches(batch);
}
