/*
 * Writes Chrome's trace event format, which Perfetto reads too. Tracks are independent of each other, so
 * several threads write them at once.
 */
#include "view/export/exports.h"

#include "base/clock.h"
#include "base/workers.h"
#include "view/export/quoted_names.h"
#include "view/output/health_view.h"

/* The kernel's PID_MAX_LIMIT is 2^22. */
enum { TID_BITS = 22 };

/*
 * One row in the viewer: either a thread's samples of one event, or the CPU time of that thread which no
 * sample covers (its "unseen time").
 */
struct track {
    u32_vector time_buckets;
    uint32_t number; /* The track's "tid" in the output. */
};

struct open_slice {
    uint32_t node;
    uint64_t start;
    struct weight before; /* The track's weight when the slice began. */
};

struct tracing {
    const struct profile *profile;
    struct quoted_names names;
    struct track *tracks; /* Two for each context: its samples, then its unseen time. */
    struct ordered_writer writer;
    struct output texts[MOST_WORKERS];
};

/* A track that is being written. Each of its events begins with a comma. */
struct drawing {
    const struct tracing *tracing;
    struct output out;
    struct output owner; /* The JSON text of the track's pid and tid, which all its slices repeat. */
    struct output times; /* The JSON text after the name, which slices with the same start and end share. */
    VECTOR(struct open_slice) open; /* The slices that have not ended yet, outermost first. */
    u32_vector entered;   /* The nodes of the current sample that need new slices, innermost first. */
    uint64_t end;         /* When the latest sample ends. */
    struct weight weight; /* The sum of the samples so far. */
};

static void put_microseconds(struct output *out, const char *key, uint64_t nanoseconds)
{
    output_text(out, key);
    output_decimal(out, nanoseconds / 1000, 0, ' ');
    output_char(out, '.');
    output_decimal(out, nanoseconds % 1000, 3, '0');
}

static void describe_times(struct drawing *drawing, const struct open_slice *slice, uint64_t end)
{
    struct output *out = &drawing->times;
    out->size = 0;
    put_microseconds(out, ",\"ph\":\"X\",\"ts\":", slice->start);
    put_microseconds(out, ",\"dur\":", end - slice->start);
    output_bytes(out, drawing->owner.data, drawing->owner.size);
    output_text(out, "\"samples\":");
    output_decimal(out, drawing->weight.samples - slice->before.samples, 0, ' ');
    output_text(out, ",\"period\":");
    output_decimal(out, drawing->weight.period - slice->before.period, 0, ' ');
    output_text(out, "}}");
}

/*
 * Writes and closes all open slices but the outermost `kept`. Outer slices are written first, because viewers
 * nest slices with the same start in the order of the file.
 */
static void close_slices(struct drawing *drawing, size_t kept, uint64_t time)
{
    const struct tracing *tracing = drawing->tracing;
    struct output *out = &drawing->out;
    for (size_t i = kept; i < drawing->open.count; i++) {
        const struct open_slice *slice = &drawing->open.items[i];
        if (i == kept || slice->start != slice[-1].start || slice->before.period != slice[-1].before.period)
            describe_times(drawing, slice, time);
        struct bytes name =
            quoted_name(&tracing->names, tracing->profile->tree.nodes.items[slice->node].label);
        output_text(out, ",{\"name\":");
        output_bytes(out, name.data, name.size);
        output_bytes(out, drawing->times.data, drawing->times.size);
    }
    drawing->open.count = kept;
}

/* Returns how many of the open slices are part of this stack, and puts its other nodes into `entered`. */
static size_t match_open_slices(struct drawing *drawing, uint32_t node, size_t kept)
{
    const struct node *nodes = drawing->tracing->profile->tree.nodes.items;
    for (drawing->entered.count = 0; nodes[node].parent; node = nodes[node].parent) {
        while (kept && drawing->open.items[kept - 1].node > node)
            kept--;
        if (kept && drawing->open.items[kept - 1].node == node)
            return kept;
        vector_push(&drawing->entered, node);
    }
    return 0;
}

/*
 * The duration that a weight stands for. If the event is not a clock and its rate is unknown, a sample lasts
 * for the sampling interval.
 */
static uint64_t length_of(const struct profile_event *event, struct weight weight)
{
    if (event->unit == UNIT_NANOSECONDS)
        return weight.period;
    if (event->periods_per_ns > 0)
        return (uint64_t)((double)weight.period / event->periods_per_ns);
    return event->sample_interval ?: MILLISECOND;
}

/* An interval of wall time has its exact place, even if it has no sample. */
static bool is_unseen_time(const struct profile_event *event, const struct time_bucket *bucket)
{
    return !bucket->weight.samples && !event->is_wall;
}

/*
 * If a sample comes at most half its length after the end of the previous one, it continues the slices that
 * the two stacks share. Unseen time has no timestamps, so its slices simply follow one another.
 */
static void add_sample(struct drawing *drawing, const struct time_bucket *bucket,
                       const struct profile_event *event)
{
    uint64_t length = length_of(event, bucket->weight);
    bool is_timed = !is_unseen_time(event, bucket);
    uint64_t time = is_timed ? bucket->time : MAX(bucket->time, drawing->end);
    bool continues = is_timed && time <= drawing->end + (event->is_wall ? 0 : length / 2);
    size_t kept = match_open_slices(drawing, bucket->node, continues ? drawing->open.count : 0);
    close_slices(drawing, kept, continues ? time : drawing->end);
    for (size_t i = drawing->entered.count; i--;)
        vector_push(
            &drawing->open,
            (struct open_slice){.node = drawing->entered.items[i], .start = time, .before = drawing->weight});
    struct weight weight = {.samples = event->is_wall ? 0 : profile_event_samples(event, bucket->weight),
                            .period = bucket->weight.period};
    weight_add(&drawing->weight, weight);
    drawing->end = time + length;
}

static void put_name(struct drawing *drawing, const char *kind, const char *name)
{
    struct output *out = &drawing->out;
    output_format(out, ",{\"name\":\"%s\",\"ph\":\"M\"%s\"name\":", kind, output_string(&drawing->owner));
    output_json_string(out, name, strlen(name));
    output_text(out, "}}");
}

static void begin_track(struct drawing *drawing, const struct context *context, uint32_t number,
                        bool is_unseen)
{
    const struct profile *profile = drawing->tracing->profile;
    const char *comm = context->comm ?: "";
    bool has_events = profile_used_events(profile) > 1;
    AUTO_FREE char *name = text_format("%s%s%s%s", comm, has_events ? ", " : "",
                                       has_events ? profile->events.items[context->event].name : "",
                                       is_unseen ? ", unseen time" : "");
    output_format(&drawing->owner, ",\"pid\":%d,\"tid\":%u,\"args\":{", MAX(context->pid, 0), number);
    put_name(drawing, "thread_name", name);
    if (context->pid == context->tid)
        put_name(drawing, "process_name", comm);
}

static void write_track(void *argument, unsigned worker, size_t index)
{
    struct tracing *tracing = argument;
    const struct profile *profile = tracing->profile;
    const struct context *context = &profile->contexts.items[index / 2];
    struct track *track = &tracing->tracks[index];
    struct drawing drawing = {.tracing = tracing, .out = tracing->texts[worker]};
    if (track->time_buckets.count)
        begin_track(&drawing, context, track->number, index % 2);
    for (size_t i = 0; i < track->time_buckets.count && !tracing->writer.failure; i++) {
        add_sample(&drawing, &profile->time_buckets.items[track->time_buckets.items[i]],
                   &profile->events.items[context->event]);
        ordered_spill(&tracing->writer, index, &drawing.out);
    }
    close_slices(&drawing, 0, drawing.end);
    ordered_write(&tracing->writer, index, &drawing.out, true);
    tracing->texts[worker] = drawing.out;
    output_free(&drawing.owner);
    output_free(&drawing.times);
    vector_free(&drawing.open);
    vector_free(&drawing.entered);
    vector_free(&track->time_buckets);
}

/*
 * A thread with several events or several names needs several tracks. The further ones get numbers above
 * every possible tid.
 */
static struct track *tracks_of(const struct profile *profile)
{
    struct track *tracks = memory_new(2 * profile->contexts.count, sizeof *tracks);
    AUTO_MAP struct map used = {0};
    for (uint32_t i = 0; i < profile->time_buckets.count; i++) {
        const struct time_bucket *bucket = &profile->time_buckets.items[i];
        const struct profile_event *event =
            &profile->events.items[profile->contexts.items[bucket->context].event];
        vector_push(&tracks[2 * bucket->context + is_unseen_time(event, bucket)].time_buckets, i);
    }
    for (size_t is_unseen = 0; is_unseen < 2; is_unseen++) {
        for (size_t i = 0; i < profile->contexts.count; i++) {
            uint32_t tid = (uint32_t)MAX(profile->contexts.items[i].tid, 0);
            if (tracks[2 * i + is_unseen].time_buckets.count)
                tracks[2 * i + is_unseen].number =
                    tid + ((uint32_t)map_put(&used, tid, 0)->value++ << TID_BITS);
        }
    }
    return tracks;
}

void export_chrome(const struct export_request *request, struct sink *sink)
{
    const struct profile *profile = request->profile;
    struct tracing tracing = {.profile = profile,
                              .names = quoted_names_of(profile, false),
                              .tracks = tracks_of(profile),
                              .writer = {.descriptor = sink->descriptor, .skip = 1}};
    struct json json = {.sink = sink};
    json_open_object(&json, NULL);
    json_open_array(&json, "traceEvents");
    sink_flush(sink);
    workers_run(2 * profile->contexts.count, write_track, &tracing);
    sink->failure = sink->failure ?: tracing.writer.failure;
    json_close_array(&json);
    json_open_object(&json, "metadata");
    health_to_json(&profile->health, &json);
    json_close_object(&json);
    json_close_object(&json);
    json_end_line(&json);
    for (size_t i = 0; i < MOST_WORKERS; i++)
        output_free(&tracing.texts[i]);
    quoted_names_free(&tracing.names);
    free(tracing.tracks);
}
