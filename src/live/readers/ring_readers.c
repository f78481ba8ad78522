#include "live/readers/ring_readers.h"

#include "base/clock.h"
#include "base/workers.h"
#include "kernel/events/sample_wakeups.h"
#include "kernel/tasks/preemption.h"
#include "kernel/tasks/prompt_thread.h"
#include "model/health/time_balance.h"

#include <poll.h>
#include <sys/eventfd.h>

/* The sizes and times here were chosen by judgement. */
enum {
    /* Beyond this, records stay in the rings, and the kernel counts those that no longer fit as lost. */
    ALL_QUEUES_SIZE = 256 << 20,
    MOST_SPARE_BATCHES = 32, /* A new batch costs page faults while the sampled thread waits. */
    GUARDS = 16,
    /* Capturing takes at most a third of a CPU's time, however deep the stacks are. */
    CAPTURE_TIME_DIVISOR = 3,
    /* Above this rate, the two context switches alone would take a large part of each period. */
    HIGHEST_RATE = 5000,
    /* For an event that is sampled every so many cycles: the same rate at 2.5 GHz. */
    FEWEST_CYCLES = 500000,
};
/*
 * In a burst, a reader may exceed the share that CAPTURE_TIME_DIVISOR sets. It may run ahead of that share by
 * this much elapsed time.
 */
#define CAPTURE_TIME_ADVANCE (100 * MILLISECOND)
#define LONGEST_COLLECT_INTERVAL (20 * MILLISECOND)
/*
 * The scheduler time slice of a guard. A guard's pass over the rings takes up to 500 us. This slice is still
 * shorter than an ordinary thread's, which is at least 700 us.
 */
#define GUARD_SLICE (600 * MICROSECOND)

struct reader {
    struct ring_readers *all;
    size_t index;
    pthread_t thread;
    bool is_running;
    uint64_t noted_head,
        noted_at; /* For ring_readers_collect: a position of the ring's head, and its time. */

    pthread_mutex_t lock; /* It guards the ring's tail and the members below. */
    struct sample_batch *oldest, *newest, *spare;
    size_t spare_count;
    atomic_size_t queued_size;
};

struct ring_readers {
    struct reader_plan plan;
    struct sample_wakeups wakeups;
    size_t queue_limit;
    uint64_t interval;
    bool has_readers; /* Otherwise it has at most guards. */

    pthread_t guards[GUARDS];
    size_t guard_count;
    atomic_uint next_guard;
    uint64_t guarded_since;
    int guards_must_stop; /* An eventfd, or -1. */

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

/* Most of a sample is usually the unfilled rest of its stack copy, which is left out. */
static void add_record(const struct reader_plan *plan, struct sample_batch *batch, struct bytes bytes)
{
    struct record record = record_at(bytes.data, false);
    struct sample sample = {0};
    /* If the record is being overwritten, only this size is known to lie within the ring. */
    record.size = (uint32_t)bytes.size;
    if (record.type != PERF_RECORD_SAMPLE || !sample_parse(&plan->set->events, &record, &sample))
        return output_bytes(&batch->records, bytes.data, bytes.size);
    /* Only the thread of the newest sample that wakes the readers can have been preempted. */
    if (int_vector_has(plan->events, (int)sample.event->index)) {
        batch->captured_sample = batch->records.size;
        batch->sample_end = batch->view.tail;
    }
    sample_write_without_unfilled_stack(&batch->records, &record, &sample);
}

static void free_batches(struct sample_batch *batch)
{
    for (struct sample_batch *next; batch; batch = next) {
        next = batch->next;
        output_free(&batch->records);
        output_free(&batch->view.joined);
        output_free(&batch->captured.stack);
        output_free(&batch->captured.goroutine.stack);
        vector_free(&batch->captured.frames.list);
        free(batch);
    }
}

static bool keep_as_spare(struct reader *reader, struct sample_batch *batch)
{
    LOCKED(&reader->lock);
    if (reader->spare_count == MOST_SPARE_BATCHES)
        return false;
    batch->next = reader->spare;
    reader->spare = batch;
    reader->spare_count++;
    return true;
}

static void discard_batch(struct reader *reader, struct sample_batch *batch)
{
    batch->next = NULL;
    if (!keep_as_spare(reader, batch))
        free_batches(batch);
}

static struct sample_batch *take_spare(struct reader *reader)
{
    LOCKED(&reader->lock);
    struct sample_batch *batch = reader->spare;
    if (batch) {
        reader->spare = batch->next;
        reader->spare_count--;
    }
    return batch;
}

static uint64_t ring_tail(struct reader *reader)
{
    LOCKED(&reader->lock);
    return ring_of(reader)->tail;
}

/* Fails if another thread has queued those records meanwhile. */
static bool enqueue(struct reader *reader, struct sample_batch *batch)
{
    LOCKED(&reader->lock);
    struct ring *ring = ring_of(reader);
    if (ring->tail != batch->start)
        return false;
    ring->tail = batch->view.tail;
    ring_commit(ring);
    *(reader->oldest ? &reader->newest->next : &reader->oldest) = batch;
    reader->newest = batch;
    reader->queued_size += batch->counted_size;
    return true;
}

/*
 * Moves the ring's records to a new batch at the end of the queue, or returns NULL. It copies them without
 * the lock, because a thread that is preempted on a crowded CPU would hold the lock for over a second. So
 * another thread may queue the same records first, and the kernel may then overwrite them during the copy. In
 * that case, the copy is dropped.
 */
static struct sample_batch *queue_records(struct reader *reader, bool is_complete)
{
    const struct ring *ring = ring_of(reader);
    uint64_t tail = ring_tail(reader), head = ring_head(ring);
    if (head == tail)
        return NULL;
    struct sample_batch *batch = take_spare(reader) ?: NEW(struct sample_batch);
    *batch = (struct sample_batch){
        .records = batch->records,
        .start = tail,
        .captured = batch->captured,
        .view = {.data = ring->data, .size = ring->size, .tail = tail, .joined = batch->view.joined},
        .is_complete = is_complete};
    batch->records.size = batch->captured.stack.size = batch->captured.goroutine.stack.size = 0;
    /* If the kernel has overwritten a record meanwhile, the size in its header can be anything. */
    for (struct bytes record; batch->view.tail < head && ring_next(&batch->view, head, &record) &&
                              record.size % sizeof(uint64_t) == 0;)
        add_record(&reader->all->plan, batch, record);
    batch->counted_size = batch->records.size;
    if (enqueue(reader, batch))
        return batch;
    discard_batch(reader, batch);
    return NULL;
}

static bool queue_has_room(const struct reader *reader)
{
    return reader->queued_size < reader->all->queue_limit;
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

/* The state that only the reader's own thread uses. */
struct capturing {
    size_t reader;
    struct preemption preemption;
    uint64_t head_before_sleep;
    /* The time at which the captures so far will have averaged out to their share of the CPU. */
    uint64_t time_used_until;
};

static void capture_for(const struct reader_plan *plan, struct capturing *capturing,
                        struct sample_batch *batch)
{
    struct sample sample = {0};
    uint64_t began = clock_now();
    if (!capturing->preemption.is_possible || capturing->time_used_until > began + CAPTURE_TIME_ADVANCE ||
        batch->sample_end <= capturing->head_before_sleep)
        return;
    struct record record = record_at((const uint8_t *)batch->records.data + batch->captured_sample, false);
    sample_parse(&plan->set->events, &record, &sample);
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
        struct sample_batch *batch = queue_has_room(reader) ? queue_records(reader, false) : NULL;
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

uint64_t reader_plan_fill_time(const struct reader_plan *plan)
{
    uint64_t bytes_per_second = 1;
    for (size_t i = 0; i < plan->set->descriptors.count; i++) {
        const struct perf_event_attr *attr = &plan->set->events.list.items[i]->attr;
        bytes_per_second += ring_use_of(attr) == RING_FORWARD ? sampling_bytes_per_second(attr) : 0;
    }
    return plan->rings[0].size * SECOND / bytes_per_second;
}

struct ring_readers *ring_readers_new(struct reader_plan plan)
{
    size_t count = plan.cpus->count;
    struct ring_readers *readers = memory_new(1, sizeof *readers + count * sizeof(struct reader));
    readers->plan = plan;
    /* Records may stay for up to three intervals, and then fill three quarters of the ring. */
    readers->interval = MAX(reader_plan_fill_time(&plan) / 4, MILLISECOND);
    readers->queue_limit = MAX(ALL_QUEUES_SIZE / count, plan.rings[0].size);
    readers->guards_must_stop = -1;
    for (size_t i = 0; i < count; i++)
        readers->readers[i] = (struct reader){.all = readers, .index = i};
    return readers;
}

struct ring_readers *ring_readers_start(struct reader_plan plan)
{
    struct ring_readers *readers = ring_readers_new(plan);
    readers->interval = MIN(readers->interval, LONGEST_COLLECT_INTERVAL);
    readers->has_readers = true;
    if (!open_wakeups(readers)) {
        ring_readers_free(readers);
        return NULL;
    }
    request_wakeups(&plan, true);
    /* If a thread cannot be started, ring_readers_collect empties its ring. */
    for (size_t i = 0; i < plan.cpus->count; i++) {
        struct reader *reader = &readers->readers[i];
        reader->is_running = thread_start(&reader->thread, read_ring, reader);
    }
    return readers;
}

static void queue_if_filling(struct reader *reader)
{
    const struct ring *ring = ring_of(reader);
    uint64_t tail = ring_tail(reader);
    if (ring_head(ring) - tail > ring->size / 6 && queue_has_room(reader))
        queue_records(reader, true);
}

/* The guards take turns, one in each interval. */
static void *guard_rings(void *context)
{
    struct ring_readers *readers = context;
    prompt_thread_become("perfglass-guard", GUARD_SLICE);
    prompt_thread_try_real_time();
    uint64_t round = GUARDS * readers->interval;
    uint64_t first_turn = readers->guarded_since + ++readers->next_guard * readers->interval;
    for (;;) {
        struct timespec timeout = timespec_of(round - (clock_now() + round - first_turn) % round);
        if (ppoll(&(struct pollfd){.fd = readers->guards_must_stop, .events = POLLIN}, 1, &timeout, NULL) > 0)
            return NULL;
        for (size_t i = 0; i < readers->plan.cpus->count; i++)
            queue_if_filling(&readers->readers[i]);
    }
}

void ring_readers_guard(struct ring_readers *readers)
{
    if (readers->guards_must_stop >= 0)
        return;
    readers->guards_must_stop = eventfd(0, EFD_CLOEXEC);
    readers->guarded_since = clock_now();
    while (readers->guards_must_stop >= 0 && readers->guard_count < GUARDS &&
           thread_start(&readers->guards[readers->guard_count], guard_rings, readers))
        readers->guard_count++;
}

static void stop_guards(struct ring_readers *readers)
{
    if (readers->guard_count)
        eventfd_write(readers->guards_must_stop, 1);
    while (readers->guard_count)
        pthread_join(readers->guards[--readers->guard_count], NULL);
    descriptor_close(&readers->guards_must_stop);
}

void ring_readers_stop(struct ring_readers *readers)
{
    stop_guards(readers);
    if (!readers->has_readers)
        return;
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

void ring_readers_free(struct ring_readers *readers)
{
    if (!readers)
        return;
    ring_readers_stop(readers);
    if (readers->has_readers)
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
    uint64_t now = clock_now(), head = ring_head(ring_of(reader));
    bool is_due = now >= reader->noted_at + readers->interval / 2;
    uint64_t wanted = is_due ? reader->noted_head : 0;
    /*
     * If another thread queues records first, it may queue fewer than are wanted, so this may have to retry.
     */
    for (wanted = everything ? head : wanted; ring_tail(reader) < wanted && !queue_records(reader, true);)
        continue;
    if (is_due) {
        reader->noted_head = head;
        reader->noted_at = now;
    }
    return ring_tail(reader);
}

struct sample_batch *ring_readers_peek(struct ring_readers *readers, size_t ring)
{
    struct reader *reader = &readers->readers[ring];
    LOCKED(&reader->lock);
    return reader->oldest && reader->oldest->is_complete ? reader->oldest : NULL;
}

static struct sample_batch *dequeue(struct reader *reader)
{
    LOCKED(&reader->lock);
    struct sample_batch *batch = reader->oldest;
    reader->oldest = batch->next;
    reader->queued_size -= batch->counted_size;
    return batch;
}

void ring_readers_pop(struct ring_readers *readers, size_t ring)
{
    discard_batch(&readers->readers[ring], dequeue(&readers->readers[ring]));
}
