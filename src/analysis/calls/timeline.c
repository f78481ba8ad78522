#include "analysis/calls/timeline.h"

#include "base/sort.h"

struct track {
    uint64_t reached;  /* the end of what has been laid out for this thread */
    u64_vector starts; /* of the open calls */
};

struct layout {
    struct call_timeline *timeline;
    const struct call_selection *selection;
    VECTOR(struct track) tracks; /* by thread */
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
}

static void drop_shortest(struct call_timeline *timeline)
{
    size_t kept = 0;
    timeline->shortest += timeline->shortest / 4 + 1;
    vector_each(span, &timeline->spans)
        if (span->width >= timeline->shortest)
            timeline->spans.items[kept++] = *span;
    timeline->spans.count = kept;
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
    if (track->reached - start < timeline->shortest || !selection_counts(layout->selection, call))
        return;
    vector_push(&timeline->spans, (struct call_span){.start = start,
                                                     .width = track->reached - start,
                                                     .duration = call->times.total,
                                                     .interrupts = call->times.interrupts,
                                                     .sleep = call->times.sleep,
                                                     .name = call->name,
                                                     .thread = call->thread,
                                                     .row = (uint16_t)track->starts.count,
                                                     .interrupt = call->interrupt,
                                                     .context = call->context,
                                                     .is_measured = call_is_measured(call)});
    while (timeline->spans.count > MOST_SPANS)
        drop_shortest(timeline);
}

void call_timeline_make(struct call_timeline *timeline, struct call_source *source,
                        const struct call_selection *selection)
{
    struct layout layout = {.timeline = timeline, .selection = selection};
    *timeline = (struct call_timeline){.origin = NO_TIME};
    calls_walk(source, selection,
               &(struct call_visitor){.begin = on_begin, .end = on_end, .context = &layout});
    vector_each(span, &timeline->spans)
        span->start = subtract_saturating(span->start, timeline->origin == NO_TIME ? 0 : timeline->origin);
    vector_sort_by_key(&timeline->spans, start);
    vector_each(track, &layout.tracks)
        vector_free(&track->starts);
    vector_free(&layout.tracks);
}
