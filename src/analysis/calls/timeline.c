#include "analysis/calls/timeline.h"

#include "base/sort.h"

struct track {
    uint64_t reached;  /* the end of what has been laid out for this thread */
    u64_vector starts; /* the start times of the open calls */
};

/* The slowest span so far of one name and kind. Its serial number is 0 if there is none. */
struct slowest_span {
    struct call_span span;
    uint64_t rank; /* its time for ranking plus one, or 0 if it was not measured */
};

struct layout {
    struct call_timeline *timeline;
    const struct call_selection *selection;
    VECTOR(struct track) tracks;         /* by thread */
    VECTOR(struct slowest_span) slowest; /* See slowest_of. */
    bool has_durations;
    uint64_t last_serial; /* Later calls are dropped. */
};

/* Timestamps in text are rounded, so nothing may begin before what preceded it has ended. */
static void on_begin(void *context, struct call *call, const struct call_event *event)
{
    struct layout *layout = context;
    vector_extend(&layout->tracks, (size_t)call->thread + 1);
    struct track *track = &layout->tracks.items[call->thread];
    if (call->start != NO_TIME) {
        layout->timeline->origin = MIN(layout->timeline->origin, call->start);
        track->reached = MAX(track->reached, call->start);
        /* Calls that began before the trace are drawn from the first timestamp inside them. */
        for (size_t i = track->starts.count; i && !track->starts.items[i - 1]; i--)
            track->starts.items[i - 1] = track->reached;
    }
    vector_push(&track->starts, track->reached);
    if (!layout->has_durations && layout->timeline->spans.count >= MOST_SPANS)
        layout->last_serial = MIN(layout->last_serial, call->serial - 1);
}

static bool is_kept(const struct layout *layout, const struct call_span *span)
{
    return span->width >= layout->timeline->shortest && span->serial <= layout->last_serial;
}

static void drop_shortest(struct layout *layout)
{
    struct call_timeline *timeline = layout->timeline;
    size_t kept = 0;
    timeline->shortest += timeline->shortest / 4 + 1;
    vector_each(span, &timeline->spans)
        if (is_kept(layout, span))
            timeline->spans.items[kept++] = *span;
    timeline->spans.count = kept;
}

static struct slowest_span *slowest_of(struct layout *layout, const struct call_span *span)
{
    size_t index = (size_t)span->name * INTERRUPT_KINDS + span->interrupt;
    vector_extend(&layout->slowest, index + 1);
    return &layout->slowest.items[index];
}

static void rank_span(struct layout *layout, const struct call *call, const struct call_span *span)
{
    struct slowest_span *slowest = slowest_of(layout, span);
    uint64_t rank = span->is_measured ? add_saturating(selection_rank_time(layout->selection, call), 1) : 0;
    if (!slowest->span.serial || rank > slowest->rank ||
        (rank == slowest->rank && span->serial < slowest->span.serial))
        *slowest = (struct slowest_span){.span = *span, .rank = rank};
}

static void add_span(struct layout *layout, const struct call_span *span)
{
    struct call_timeline *timeline = layout->timeline;
    timeline->lacks_latest |= span->serial > layout->last_serial;
    if (!is_kept(layout, span))
        return;
    vector_push(&timeline->spans, *span);
    while (layout->has_durations && timeline->spans.count > MOST_SPANS)
        drop_shortest(layout);
}

static void on_end(void *context, struct call *call, const struct call_event *event)
{
    struct layout *layout = context;
    struct call_timeline *timeline = layout->timeline;
    struct track *track = &layout->tracks.items[call->thread];
    uint64_t start = track->starts.items[--track->starts.count];
    if (!start && timeline->origin != NO_TIME)
        start = event->time == NO_TIME ? timeline->origin : event->time;
    uint64_t end = add_saturating(start, call->times.total);
    if (call->lacks_start)
        end = event->time == NO_TIME ? 0 : event->time;
    track->reached = MAX(MAX(track->reached, end), add_saturating(start, 1));
    if (!selection_counts(layout->selection, call))
        return;
    struct call_span span = {.start = start,
                             .width = track->reached - start,
                             .time = call->start,
                             .duration = call->times.total,
                             .interrupts = call->times.interrupts,
                             .sleep = call->times.sleep,
                             .serial = call->serial,
                             .name = call->name,
                             .thread = call->thread,
                             .cpu = call->cpu,
                             .interrupt = call->interrupt,
                             .context = call->context,
                             .row = (uint16_t)track->starts.count,
                             .is_measured = call_is_measured(call)};
    rank_span(layout, call, &span);
    add_span(layout, &span);
}

static void mark_slowest(struct layout *layout)
{
    vector_each(slowest, &layout->slowest)
        if (slowest->span.serial && !is_kept(layout, &slowest->span))
            vector_push(&layout->timeline->spans, slowest->span);
    vector_each(span, &layout->timeline->spans)
        span->is_slowest = slowest_of(layout, span)->span.serial == span->serial;
}

void call_timeline_make(struct call_timeline *timeline, struct call_source *source,
                        const struct call_selection *selection)
{
    struct layout layout = {.timeline = timeline,
                            .selection = selection,
                            .has_durations = source->account.has_durations,
                            .last_serial = UINT64_MAX};
    *timeline = (struct call_timeline){.origin = NO_TIME};
    calls_walk(source, selection,
               &(struct call_visitor){.begin = on_begin, .end = on_end, .context = &layout});
    mark_slowest(&layout);
    vector_sort_by_key(&timeline->spans, start);
    vector_each(track, &layout.tracks)
        vector_free(&track->starts);
    vector_free(&layout.tracks);
    vector_free(&layout.slowest);
}
