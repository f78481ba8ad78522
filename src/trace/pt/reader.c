#include "trace/pt/reader.h"

/*
 * How many pieces are decoded in one round. More leave the cores idle less often, but take more memory. With
 * DETAIL_CALLS a piece has fewer events. The values were chosen by judgement, not measured.
 */
enum { PIECES_PER_WORKER = 6, SPARSE_PIECES_PER_WORKER = 16, RELEASED_AT_ONCE = 2 << 20 };

/* A piece that is being decoded or handed out. */
struct slot {
    struct pt_flow flow;
    struct slot *next; /* in its queue, or among the idle */
    size_t used;       /* how many of its events have been handed out */
    u32_vector marks;  /* the indices of its PT_TASK and PT_ERROR events */
    size_t used_marks;
};

/* The slots of one queue, in its order. */
struct queue_slots {
    struct slot *first, *last;
    const struct pt_piece *last_piece;
    uint64_t task; /* the running task, encoded as in a PT_TASK event */
};

struct pt_reader {
    struct pt_trace *trace;
    struct pt_reading reading;
    size_t next_piece;
    struct queue_slots *queues; /* by queue */
    u32_vector busy_queues;
    struct slot *idle;    /* free for reuse */
    struct slot *retired; /* handed out completely, but the caller may still be reading their events */
    pthread_t ahead;      /* decodes the next pieces while the caller works */
    bool is_ahead;
    VECTOR(struct slot *) all, jobs;
    struct block_cache *caches[MOST_WORKERS];
    pt_slices slices;
    uint64_t errors[PT_ERROR_LIMIT];
    const struct object *missing; /* the first file whose code could not be read */
};

const char *pt_error_text(enum pt_error error)
{
    static const char *const texts[PT_ERROR_LIMIT] = {[PT_ERROR_PACKET] = "Bad packet",
                                                      [PT_ERROR_NO_CODE] = "Failed to get instruction",
                                                      [PT_ERROR_MISMATCH] = "Trace doesn't match instruction",
                                                      [PT_ERROR_OVERFLOW] = "Overflow packet",
                                                      [PT_ERROR_LOST] = "Lost trace data",
                                                      [PT_ERROR_WIDTH] = "Not 64-bit code",
                                                      [PT_ERROR_LOOP] = "Never-ending loop"};
    return texts[error];
}

bool pt_is_exception_handler(const char *name)
{
    return strstr(name, "exc_") || strstr(name, "page_fault");
}

struct pt_reader *pt_reader_new(struct pt_trace *trace, struct pt_reading reading)
{
    struct pt_reader *reader = NEW(struct pt_reader);
    *reader = (struct pt_reader){.trace = trace,
                                 .reading = reading,
                                 .queues = memory_new(trace->queues.count + 1, sizeof(struct queue_slots))};
    return reader;
}

void pt_reader_wait(struct pt_reader *reader)
{
    if (reader->is_ahead)
        pthread_join(reader->ahead, NULL);
    reader->is_ahead = false;
}

void pt_reader_free(struct pt_reader *reader)
{
    if (!reader)
        return;
    pt_reader_wait(reader);
    vector_each(slot, &reader->all) {
        pt_flow_free(&(*slot)->flow);
        vector_free(&(*slot)->marks);
        free(*slot);
    }
    for (size_t i = 0; i < MOST_WORKERS; i++)
        block_cache_free(reader->caches[i]);
    vector_free(&reader->all);
    vector_free(&reader->jobs);
    vector_free(&reader->busy_queues);
    vector_free(&reader->slices);
    free(reader->queues);
    free(reader);
}

static bool is_wanted(const struct pt_reader *reader, const struct pt_piece *piece)
{
    const struct sample_filter *filter = reader->reading.filter;
    if (!filter)
        return true;
    bool in_time = !filter->times.count, on_cpu = !filter->cpus.count;
    vector_each(range, &filter->times)
        in_time |= piece->time <= range->last && piece->end_time >= range->first;
    vector_each(cpu, &filter->cpus)
        on_cpu |= *cpu == reader->trace->queues.items[piece->queue].cpu;
    return in_time && on_cpu;
}

/* The next that is to be decoded, or NULL. */
static const struct pt_piece *upcoming_piece(struct pt_reader *reader)
{
    for (; reader->next_piece < reader->trace->pieces.count; reader->next_piece++)
        if (is_wanted(reader, &reader->trace->pieces.items[reader->next_piece]))
            return &reader->trace->pieces.items[reader->next_piece];
    return NULL;
}

static void start_piece(struct pt_reader *reader, const struct pt_piece *piece)
{
    struct queue_slots *slots = &reader->queues[piece->queue];
    struct slot *slot = reader->idle ?: *vector_push(&reader->all, NEW(struct slot));
    reader->idle = slot->next;
    slot->next = NULL;
    slot->flow.trace = reader->trace;
    slot->flow.piece = piece;
    slot->flow.detail = reader->reading.detail;
    slot->flow.least_tick = reader->reading.least_tick;
    slot->flow.restarts = !piece->start || !slots->last_piece || slots->last_piece->stream != piece->stream ||
                          slots->last_piece->end != piece->start;
    pt_flow_start(&slot->flow);
    if (!slots->first)
        vector_push(&reader->busy_queues, piece->queue);
    *(slots->first ? &slots->last->next : &slots->first) = slot;
    slots->last = slot;
    slots->last_piece = piece;
    vector_push(&reader->jobs, slot);
    if (reader->trace->recording->file.large &&
        piece->start / RELEASED_AT_ONCE != piece->end / RELEASED_AT_ONCE)
        pt_stream_release(piece->stream, subtract_saturating(piece->start, 2 * RELEASED_AT_ONCE),
                          piece->start);
}

static void decode_slot(void *context, unsigned worker, size_t job)
{
    struct pt_reader *reader = context;
    struct slot *slot = reader->jobs.items[job];
    reader->caches[worker] = reader->caches[worker] ?: block_cache_new(&reader->trace->kernel_code);
    pt_flow_advance(&slot->flow, reader->caches[worker]);
    slot->used = slot->used_marks = slot->marks.count = 0;
    vector_each(event, &slot->flow.events)
        if (event->kind == PT_TASK || event->kind == PT_ERROR)
            vector_push(&slot->marks, (uint32_t)(event - slot->flow.events.items));
}

/* Where an event or piece stands in the merged order. */
typedef unsigned __int128 rank;

static rank rank_of(uint64_t time, uint32_t queue)
{
    return (rank)time << 32 | queue;
}

static rank rank_of_queue(const struct pt_reader *reader, uint32_t queue)
{
    const struct slot *slot = reader->queues[queue].first;
    return rank_of(slot->used < slot->flow.events.count ? slot->flow.events.items[slot->used].time
                                                        : slot->flow.time,
                   queue);
}

/*
 * Chooses enough pieces to keep the cores busy. Resuming a paused piece overwrites its events, so
 * `with_paused` is safe only when the caller holds no slices.
 */
static void choose_jobs(struct pt_reader *reader, bool with_paused)
{
    size_t waiting = 0;
    rank least = (rank)-1;
    reader->jobs.count = 0;
    vector_each(queue, &reader->busy_queues) {
        struct slot *first = reader->queues[*queue].first;
        if (with_paused && first->used == first->flow.events.count)
            vector_push(&reader->jobs, first);
        for (const struct slot *slot = first; slot; slot = slot->next)
            waiting += !slot->used;
        least = MIN(least, rank_of_queue(reader, *queue));
    }
    size_t wanted = (reader->reading.detail == DETAIL_CALLS ? SPARSE_PIECES_PER_WORKER : PIECES_PER_WORKER) *
                    workers_available();
    for (const struct pt_piece *piece;
         (piece = upcoming_piece(reader)) &&
         (waiting++ < wanted || (!reader->jobs.count && rank_of(piece->time, piece->queue) < least));
         reader->next_piece++)
        start_piece(reader, piece);
}

static void *run_jobs(void *argument)
{
    struct pt_reader *reader = argument;
    workers_run(reader->jobs.count, decode_slot, reader);
    progress_set(reader->next_piece, reader->trace->pieces.count);
    return NULL;
}

static void take_mark(struct pt_reader *reader, struct queue_slots *slots, const struct pt_event *event)
{
    if (event->kind == PT_TASK) {
        slots->task = event->to;
        return;
    }
    const struct sample_filter *filter = reader->reading.filter;
    reader->errors[event->to] += !filter || sample_filter_passes_time(filter, event->time);
    if (event->to == PT_ERROR_NO_CODE && !reader->missing)
        reader->missing = event->block->location.object;
}

/*
 * Hands out a queue's events up to the next task switch or error. When merging by time, it also stops at
 * the first event that ranks at `limit` or later.
 */
static void take_slice(struct pt_reader *reader, uint32_t queue, rank limit)
{
    struct queue_slots *slots = &reader->queues[queue];
    struct slot *slot = slots->first;
    const struct pt_event *events = slot->flow.events.items, *first = &events[slot->used], *end = first + 1;
    if (slot->used_marks < slot->marks.count && slot->marks.items[slot->used_marks] == slot->used) {
        take_mark(reader, slots, first);
        slot->used_marks++;
    }
    const struct pt_event *mark =
        &events[slot->used_marks < slot->marks.count ? slot->marks.items[slot->used_marks]
                                                     : slot->flow.events.count];
    if (!reader->reading.by_time || rank_of(mark[-1].time, queue) < limit)
        end = mark;
    while (end < mark && rank_of(end->time, queue) < limit)
        end++;
    slot->used = (size_t)(end - events);
    vector_push(&reader->slices, (struct pt_slice){.first = first,
                                                   .end = end,
                                                   .pid = (int32_t)(slots->task >> 32),
                                                   .tid = (int32_t)slots->task,
                                                   .cpu = reader->trace->queues.items[queue].cpu,
                                                   .queue = queue});
}

static void retire_first(struct pt_reader *reader, uint32_t *busy_queue)
{
    struct queue_slots *slots = &reader->queues[*busy_queue];
    struct slot *slot = slots->first;
    slots->first = slot->next;
    slot->next = reader->retired;
    reader->retired = slot;
    if (!slots->first)
        *busy_queue = reader->busy_queues.items[--reader->busy_queues.count];
}

/* Takes the earliest slice; false if something that is not decoded yet may come before it. */
static bool merge_one(struct pt_reader *reader)
{
    const struct pt_piece *piece = upcoming_piece(reader);
    /* A queue's own next piece follows it even if their times are equal. */
    rank least = piece ? rank_of(piece->time, piece->queue) + 1 : (rank)-1, limit = least;
    uint32_t *earliest = NULL;
    vector_each(queue, &reader->busy_queues) {
        rank own = rank_of_queue(reader, *queue);
        limit = MIN(limit, MAX(least, own));
        earliest = own < least ? queue : earliest;
        least = MIN(least, own);
    }
    struct slot *slot = earliest ? reader->queues[*earliest].first : NULL;
    if (!slot || slot->used == slot->flow.events.count)
        return false;
    take_slice(reader, *earliest, limit);
    if (slot->used == slot->flow.events.count && slot->flow.finished)
        retire_first(reader, earliest);
    return true;
}

static void recycle(struct pt_reader *reader)
{
    for (struct slot *slot; (slot = reader->retired); reader->idle = slot) {
        reader->retired = slot->next;
        slot->next = reader->idle;
    }
    reader->slices.count = 0;
}

const pt_slices *pt_reader_next(struct pt_reader *reader)
{
    pt_reader_wait(reader);
    recycle(reader);
    while (!reader->slices.count && (reader->busy_queues.count || upcoming_piece(reader))) {
        choose_jobs(reader, true);
        run_jobs(reader);
        while (merge_one(reader))
            continue;
    }
    if (workers_available() > 1 && upcoming_piece(reader)) {
        choose_jobs(reader, false);
        reader->is_ahead = thread_start(&reader->ahead, run_jobs, reader);
        if (!reader->is_ahead)
            run_jobs(reader);
    }
    return reader->slices.count ? &reader->slices : NULL;
}

static const char *advice_for(const struct object *object)
{
    if (object_is_kernel(object))
        return "Give --kcore or --vmlinux, or record with :u.";
    if (object->kind == OBJECT_ANONYMOUS)
        return "Code that a JIT made cannot be decoded.";
    if (object->kind == OBJECT_NOWHERE)
        return "No mapping covers the address.";
    return "Put the exact file that ran under the directory of --symfs.";
}

void pt_reader_add_notes(const struct pt_reader *reader, struct health *health)
{
    const uint64_t *errors = reader->errors;
    uint64_t wrong = errors[PT_ERROR_PACKET] + errors[PT_ERROR_MISMATCH] + errors[PT_ERROR_LOOP];
    if (errors[PT_ERROR_NO_CODE])
        health_add_note(
            health, "Decoding skipped to the next PSB %s time%s because code was missing, first in %s. %s",
            GROUPED(errors[PT_ERROR_NO_CODE]), PLURAL(errors[PT_ERROR_NO_CODE]), reader->missing->path,
            advice_for(reader->missing));
    if (wrong)
        health_add_note(health,
                        "Decoding skipped to the next PSB %s time%s: the trace is damaged there, or the code "
                        "that ran differs from its file. script --itrace=e shows where.",
                        GROUPED(wrong), PLURAL(wrong));
    if (errors[PT_ERROR_WIDTH])
        health_add_note(health, "Decoding skipped to the next PSB %s time%s in code that is not 64-bit.",
                        GROUPED(errors[PT_ERROR_WIDTH]), PLURAL(errors[PT_ERROR_WIDTH]));
    if (errors[PT_ERROR_OVERFLOW])
        health_add_note(
            health,
            "The CPU dropped packets %s time%s. Record fewer packets with cyc=0 or a larger cyc_thresh.",
            GROUPED(errors[PT_ERROR_OVERFLOW]), PLURAL(errors[PT_ERROR_OVERFLOW]));
    if (errors[PT_ERROR_LOST] && !reader->trace->recording->tally.truncated_aux)
        health_add_note(health, "Trace data are missing in %s place%s.", GROUPED(errors[PT_ERROR_LOST]),
                        PLURAL(errors[PT_ERROR_LOST]));
    if (!reader->trace->size)
        health_add_note(health, "The trace is empty.");
}
