#include "live/readers/sample_feed.h"

#include "base/clock.h"
#include "format/waits/wait_records.h"
#include "live/readers/cgo_stacks.h"
#include "model/stacks/unwind.h"

/* These times were chosen by judgement, not measured. */
#define RETRY_TIME (5 * SECOND)
/*
 * A ring wakes the loop after some 8 to 16 samples, and all of those are truncated if the program needs the
 * deeper read. They would be a large part of a short run, so at first the rings are drained more often.
 */
#define EARLY_TIME (100 * MILLISECOND)
#define EARLY_INTERVAL (2 * MILLISECOND)
/*
 * A fair scheduler gives the draining thread no more CPU time than each runnable thread of the program. With
 * this many threads on each CPU, the draining thread can wait for longer than a ring takes to fill at the
 * default rate. The guards must start before that happens.
 */
enum { CROWD_PER_CPU = 16 };
/* Even beside a single busy thread, the draining thread can wait for a few scheduler ticks. */
#define LONGEST_WAIT_FOR_CPU (15 * MILLISECOND)

static bool capture(void *context, size_t reader, const struct sample *sample, struct captured_memory *memory)
{
    struct sample_feed *feed = context;
    bool has_frames = interpreters_capture(feed->interpreters, &feed->interpreter_readers[reader],
                                           (struct task_id){.pid = sample->pid, .tid = sample->tid},
                                           unwind_stack_start(feed->machine, sample),
                                           sample_settled_stack(sample), &memory->frames);
    if (int_vector_has(&feed->deep_events, (int)sample->event->index) &&
        deep_stacks_capture(feed->deep, sample, memory))
        return true;
    memory->stack.size = 0;
    return has_frames;
}

static bool readers_are_wanted(const struct sample_feed *feed)
{
    return deep_stacks_are_wanted(feed->deep) ||
           (feed->read_events.count && interpreters_are_wanted(feed->interpreters));
}

static bool is_crowded(const struct sample_feed *feed)
{
    const struct tasks *tasks = &feed->machine->tasks;
    /* Once the guards run, the threshold is halved, so that they do not start and stop all the time. */
    size_t crowd = CROWD_PER_CPU * feed->ring_count / (feed->readers ? 2 : 1);
    return feed->ring_count && tasks->threads.count >= tasks->exited + crowd;
}

static bool needs_guards(const struct sample_feed *feed)
{
    return feed->rings_fill_quickly || is_crowded(feed);
}

/*
 * Whether `feed->readers` must be stopped: either no threads are needed any more, or it must change between
 * capturing readers and guards alone.
 */
static bool readers_are_outdated(const struct sample_feed *feed)
{
    bool captures = readers_are_wanted(feed) && clock_now() >= feed->next_attempt;
    return feed->readers && (feed->readers_capture != captures || (!captures && !needs_guards(feed)));
}

void sample_feed_open(struct sample_feed *feed, const struct ring_set *rings, const struct event_set *set,
                      const struct sampling_options *options, const struct target *target,
                      struct machine *machine)
{
    *feed = (struct sample_feed){.rings = rings->rings[RING_FORWARD],
                                 .ring_count = rings->rings[RING_FORWARD] ? rings->cpu_count : 0,
                                 .wakeups = rings->wakeups[RING_FORWARD],
                                 .deep = deep_stacks_new(machine),
                                 .ring_set = rings,
                                 .machine = machine,
                                 .opened_at = clock_now()};
    for (size_t i = 0; i < options->events.count; i++) {
        if (ring_readers_suit(options, &options->events.items[i]))
            vector_push(&feed->read_events, (int)i);
        if (deep_stacks_suit(options, &options->events.items[i]))
            vector_push(&feed->deep_events, (int)i);
    }
    if (!options->no_python_frames && (feed->read_events.count || options->wall))
        feed->interpreters = interpreters_new(machine, options->is_python);
    feed->interpreter_readers = memory_new(feed->ring_count + 1, sizeof *feed->interpreter_readers);
    feed->plan = (struct reader_plan){.rings = feed->rings,
                                      .cpus = &target->cpus,
                                      .set = set,
                                      .events = &feed->read_events,
                                      .capture = capture,
                                      .context = feed};
    feed->rings_fill_quickly = feed->ring_count && reader_plan_fill_time(&feed->plan) < LONGEST_WAIT_FOR_CPU;
}

void sample_feed_close(struct sample_feed *feed)
{
    ring_readers_free(feed->readers);
    deep_stacks_free(feed->deep);
    for (size_t i = 0; i < feed->ring_count; i++)
        interpreter_reader_free(&feed->interpreter_readers[i]);
    free(feed->interpreter_readers);
    interpreters_free(feed->interpreters);
    vector_free(&feed->read_events);
    vector_free(&feed->deep_events);
}

uint64_t sample_feed_longest_sleep(const struct sample_feed *feed)
{
    if (readers_are_outdated(feed))
        return 0;
    if (feed->readers_capture)
        return ring_readers_interval(feed->readers);
    return feed->deep_events.count && clock_now() < feed->opened_at + EARLY_TIME ? EARLY_INTERVAL
                                                                                 : UINT64_MAX;
}

void sample_feed_begin(struct sample_feed *feed, enum feed_urgency urgency, uint64_t *heads)
{
    feed->readers_have_stopped = (feed->readers && urgency == FEED_FINAL) || readers_are_outdated(feed);
    if (feed->readers_have_stopped)
        ring_readers_stop(feed->readers);
    bool takes_everything = urgency != FEED_USUAL || feed->readers_have_stopped || !feed->readers_capture;
    for (size_t i = 0; i < feed->ring_count; i++)
        heads[i] = feed->readers ? ring_readers_collect(feed->readers, i, takes_everything)
                                 : ring_head(&feed->rings[i]);
}

uint64_t sample_feed_backlog(const struct sample_feed *feed, const uint64_t *heads)
{
    uint64_t backlog = 0;
    for (size_t i = 0; i < feed->ring_count; i++) {
        const struct sample_batch *oldest = feed->readers ? ring_readers_peek(feed->readers, i) : NULL;
        if (oldest || !feed->readers)
            backlog += subtract_saturating(heads[i], oldest ? oldest->start : feed->rings[i].tail);
    }
    return backlog;
}

static void take_in_place(struct ring *ring, uint64_t head, record_taker *take, void *context)
{
    uint64_t end = ring_head(ring);
    for (struct bytes bytes; ring_next(ring, end, &bytes); ring_commit(ring)) {
        if (!take(context, &(struct fed_record){.bytes = bytes, .is_after_head = ring->tail > head})) {
            ring->tail -= bytes.size;
            return;
        }
    }
}

/* Returns whether all of the batch has been taken. */
static bool take_batch(struct sample_batch *batch, uint64_t head, record_taker *take, void *context)
{
    struct cursor cursor = cursor_over(output_contents(&batch->records), false);
    cursor_bytes(&cursor, batch->taken);
    for (struct record record; record_next(&cursor, &record); batch->taken += record.size) {
        bool has_capture = batch->has_capture && batch->taken == batch->captured_sample;
        if (!take(context, &(struct fed_record){.bytes = {.data = record.start, .size = record.size},
                                                .is_after_head = batch->start >= head,
                                                .captured = has_capture ? &batch->captured : NULL}))
            return false;
    }
    return true;
}

void sample_feed_take(struct sample_feed *feed, size_t ring, uint64_t head, record_taker *take, void *context)
{
    if (!feed->readers) {
        take_in_place(&feed->rings[ring], head, take, context);
        return;
    }
    uint64_t end = ring_head(&feed->rings[ring]);
    for (struct sample_batch *batch; (batch = ring_readers_peek(feed->readers, ring)) && batch->start < end &&
                                     take_batch(batch, head, take, context);)
        ring_readers_pop(feed->readers, ring);
}

void sample_feed_guard(struct sample_feed *feed)
{
    if (!feed->ring_count)
        return;
    feed->readers = feed->readers ?: ring_readers_new(feed->plan);
    ring_readers_guard(feed->readers);
}

void sample_feed_start_readers(struct sample_feed *feed)
{
    if (!feed->readers && readers_are_wanted(feed) && clock_now() >= feed->next_attempt) {
        feed->readers = ring_readers_start(feed->plan);
        feed->readers_capture = feed->readers != NULL;
        feed->next_attempt = feed->readers ? 0 : clock_now() + RETRY_TIME;
    }
    if (needs_guards(feed))
        sample_feed_guard(feed);
    feed->wakeups = feed->readers_capture ? -1 : feed->ring_set->wakeups[RING_FORWARD];
}

void sample_feed_end(struct sample_feed *feed, enum feed_urgency urgency)
{
    if (feed->readers_have_stopped) {
        ring_readers_free(feed->readers);
        feed->readers = NULL;
        feed->readers_capture = false;
    }
    if (urgency != FEED_FINAL)
        sample_feed_start_readers(feed);
}

void sample_feed_attach(struct sample_feed *feed, unsigned worker, struct sample *sample,
                        const struct captured_memory *memory)
{
    struct attached_memory *attached = &feed->attached[worker];
    attached->frames = &memory->frames;
    if (memory->goroutine.stack.size) {
        attached->extension.goroutine = &memory->goroutine;
        attached->goroutine_reader =
            (struct memory_reader){.read = cgo_read_captured, .context = &attached->extension.goroutine};
    } else if (memory->stack.size) {
        attached->extension = (struct stack_extension){.is_longer = true, .copied_size = sample->stack.size};
        sample->stack = output_contents(&memory->stack);
    }
}

void sample_feed_detach(struct sample_feed *feed, unsigned worker)
{
    feed->attached[worker] = (struct attached_memory){0};
}

void sample_feed_prepare(const struct sample_feed *feed, const struct sample *sample,
                         struct resolver *resolver)
{
    const struct attached_memory *attached = &feed->attached[resolver->worker];
    bool is_read = int_vector_has(&feed->read_events, (int)sample->event->index);
    resolver->beyond_dump = attached->extension.goroutine ? &attached->goroutine_reader : NULL;
    resolver->splicing = is_read || event_is_wait(sample->event)
                             ? interpreters_splicing(feed->interpreters, resolver->worker, sample->pid,
                                                     attached->frames, is_read)
                             : (struct splicing){0};
}

void sample_feed_learn(const struct sample_feed *feed, const struct sample *sample,
                       const struct resolver *resolver)
{
    if (sample->event->attr.sample_stack_user &&
        int_vector_has(&feed->deep_events, (int)sample->event->index))
        deep_stacks_learn(feed->deep, sample, &resolver->stack, feed->attached[resolver->worker].extension);
}
