/* The exports that are JSON: speedscope, Chrome's trace events, and rows for a database. */
#include "view/exports.h"

#include "base/clock.h"
#include "view/folded.h"
#include "view/health_view.h"

/* Each frame's name as a JSON string, prepared once. */
struct quoted_names {
    struct output text;
    u64_vector starts;
};

static void quote_names(struct quoted_names *names, const struct profile *profile, bool folded)
{
    AUTO_OUTPUT struct output name = {0};
    vector_each(frame, &profile->frames) {
        name.size = 0;
        (folded ? output_folded_name : output_text)(&name, frame->name);
        vector_push(&names->starts, names->text.size);
        output_json_string(&names->text, name.data, name.size);
    }
    vector_push(&names->starts, names->text.size);
}

static struct bytes quoted_name(const struct quoted_names *names, uint32_t frame)
{
    const uint64_t *start = &names->starts.items[frame];
    return (struct bytes){(const uint8_t *)names->text.data + start[0], start[1] - start[0]};
}

static void quoted_names_free(struct quoted_names *names)
{
    output_free(&names->text);
    vector_free(&names->starts);
}

static void speedscope_profile(const struct profile *profile, uint32_t top, struct json *json)
{
    const struct context *context = profile_context_of(profile, top);
    const struct profile_event *event = &profile->events.items[context->event];
    AUTO_FREE char *name = text_format("%s%s%s", context->comm ?: "", context->comm ? ", " : "", event->name);
    AUTO_VECTOR u64_vector weights = {0};
    AUTO_VECTOR u64_vector sizes = {0};
    AUTO_OUTPUT struct output stack = {0};
    json_open_object(json, NULL);
    json_text(json, "type", "sampled");
    json_text(json, "name", name);
    json_text(json, "unit", event->weighs_time ? "nanoseconds" : "none");
    json_number(json, "startValue", 0);
    json_number(json, "endValue", profile->totals[top].samples);
    json_open_array(json, "samples");
    for (struct tree_walk walk = {top, top}; tree_walk_next(&profile->tree, &walk);) {
        const struct node *node = &profile->tree.nodes.items[walk.node];
        if (walk.leaving) {
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a node is entered before it is left
            stack.size = sizes.items[--sizes.count];
            continue;
        }
        vector_push(&sizes, stack.size);
        output_char(&stack, stack.size ? ',' : '[');
        output_decimal(&stack, node->label, 0, ' ');
        if (node->self.samples) {
            json_raw(json, NULL, stack.data, stack.size);
            json_close_array(json);
            vector_push(&weights, node->self.samples);
        }
    }
    json_close_array(json);
    json_open_array(json, "weights");
    vector_each(weight, &weights)
        json_number(json, NULL, *weight);
    json_close_array(json);
    json_close_object(json);
}

void export_speedscope(const struct export_request *request, struct sink *sink)
{
    const struct profile *profile = request->profile;
    struct json json = {sink};
    json_open_object(&json, NULL);
    json_text(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_text(&json, "exporter", "perfglass@" PERFGLASS_VERSION);
    json_text(&json, "name", request->title);
    json_open_object(&json, "shared");
    json_open_array(&json, "frames");
    vector_each(frame, &profile->frames) {
        json_open_object(&json, NULL);
        json_text(&json, "name", frame->name);
        json_text(&json, "file", frame->dso);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    json_open_array(&json, "profiles");
    uint64_t count = 0, heaviest = 0, most = 0;
    call_tree_each_child(top, &profile->tree, 0) {
        if (!profile->totals[top].samples)
            continue;
        heaviest = profile->totals[top].samples > most ? count : heaviest;
        most = MAX(most, profile->totals[top].samples);
        speedscope_profile(profile, top, &json);
        count++;
    }
    json_close_array(&json);
    json_number(&json, "activeProfileIndex", heaviest);
    health_to_json(&profile->health, &json);
    json_close_object(&json);
    json_end_line(&json);
}

struct open_slice {
    uint32_t node;
    uint64_t start, samples_before;
};

/* One thread's samples of one event. */
struct track {
    VECTOR(struct open_slice) open; /* outermost first */
    uint64_t end, samples;
    uint32_t number;
};

struct tracing {
    const struct profile *profile;
    struct json json;
    struct quoted_names names;
    struct map tracks_of_thread;
};

static void put_microseconds(struct output *out, uint64_t nanoseconds)
{
    output_decimal(out, nanoseconds / 1000, 0, ' ');
    output_char(out, '.');
    output_decimal(out, nanoseconds % 1000, 3, '0');
}

static void close_slices(struct tracing *tracing, const struct context *context, struct track *track,
                         size_t kept, uint64_t time)
{
    struct output *out = &tracing->json.sink->out;
    /* Outer slices go first: viewers nest slices that start together in the order that they come. */
    for (const struct open_slice *slice = track->open.items + kept;
         kept < track->open.count && slice <= vector_last(&track->open); slice++) {
        struct bytes name =
            quoted_name(&tracing->names, tracing->profile->tree.nodes.items[slice->node].label);
        json_open_object(&tracing->json, NULL);
        json_raw(&tracing->json, "name", (const char *)name.data, name.size);
        output_text(out, ",\"ph\":\"X\",\"ts\":");
        put_microseconds(out, slice->start);
        output_text(out, ",\"dur\":");
        put_microseconds(out, time - slice->start);
        json_signed(&tracing->json, "pid", context->pid);
        json_number(&tracing->json, "tid", track->number);
        json_open_object(&tracing->json, "args");
        json_number(&tracing->json, "samples", track->samples - slice->samples_before);
        json_close_object(&tracing->json);
        json_close_object(&tracing->json);
    }
    track->open.count = kept;
}

static void name_track(struct tracing *tracing, const struct context *context, const struct track *track,
                       const char *kind)
{
    bool with_event = profile_used_events(tracing->profile) > 1 && *kind == 't';
    AUTO_FREE char *name = text_format("%s%s%s", context->comm ?: "", with_event ? ", " : "",
                                       with_event ? tracing->profile->events.items[context->event].name : "");
    json_open_object(&tracing->json, NULL);
    json_text(&tracing->json, "name", kind);
    json_text(&tracing->json, "ph", "M");
    json_signed(&tracing->json, "pid", context->pid);
    json_number(&tracing->json, "tid", track->number);
    json_open_object(&tracing->json, "args");
    json_text(&tracing->json, "name", name);
    json_close_object(&tracing->json);
    json_close_object(&tracing->json);
}

/* A thread's further events and names need tracks of their own, under numbers that no thread has. */
static void begin_track(struct tracing *tracing, const struct context *context, struct track *track)
{
    uint32_t earlier = (uint32_t)map_put(&tracing->tracks_of_thread, (uint32_t)context->tid, 0)->value++;
    track->number = (uint32_t)context->tid + (earlier << 22);
    name_track(tracing, context, track, "thread_name");
    if (context->pid == context->tid)
        name_track(tracing, context, track, "process_name");
}

/* A sample lasts its period, or until its thread's next sample if that comes about then. */
static void add_to_track(struct tracing *tracing, struct track *track, const u32_vector *path,
                         const struct moment *moment)
{
    const struct context *context = &tracing->profile->contexts.items[moment->context];
    uint64_t length = tracing->profile->events.items[context->event].unit == UNIT_NANOSECONDS
                          ? moment->weight.period
                          : MILLISECOND;
    size_t depth = path->count - 1, kept = 0;
    bool continues = moment->time <= track->end + length / 2;
    while (continues && kept < MIN(depth, track->open.count) &&
           track->open.items[kept].node == path->items[depth - 1 - kept])
        kept++;
    close_slices(tracing, context, track, kept, continues ? moment->time : track->end);
    for (; kept < depth; kept++)
        vector_push(&track->open,
                    (struct open_slice){path->items[depth - 1 - kept], moment->time, track->samples});
    track->samples += moment->weight.samples;
    track->end = moment->time + length;
}

void export_chrome(const struct export_request *request, struct sink *sink)
{
    const struct profile *profile = request->profile;
    struct tracing tracing = {profile, {sink}};
    AUTO_FREE struct track *tracks = memory_new(profile->contexts.count, sizeof *tracks);
    AUTO_VECTOR u32_vector path = {0};
    quote_names(&tracing.names, profile, false);
    json_open_object(&tracing.json, NULL);
    json_open_array(&tracing.json, "traceEvents");
    vector_each(moment, &profile->moments) {
        struct track *track = &tracks[moment->context];
        if (!track->samples)
            begin_track(&tracing, &profile->contexts.items[moment->context], track);
        profile_path(profile, moment->node, &path);
        add_to_track(&tracing, track, &path, moment);
    }
    for (size_t i = 0; i < profile->contexts.count; i++) {
        close_slices(&tracing, &profile->contexts.items[i], &tracks[i], 0, tracks[i].end);
        vector_free(&tracks[i].open);
    }
    map_free(&tracing.tracks_of_thread);
    json_close_array(&tracing.json);
    json_open_object(&tracing.json, "metadata");
    health_to_json(&profile->health, &tracing.json);
    json_close_object(&tracing.json);
    json_close_object(&tracing.json);
    json_end_line(&tracing.json);
    quoted_names_free(&tracing.names);
}

static void print_row(const struct profile *profile, const struct quoted_names *names,
                      const struct moment *moment, u32_vector *path, struct json *json)
{
    struct output *out = &json->sink->out;
    profile_path(profile, moment->node, path);
    const struct context *context = profile_context_of(profile, *vector_last(path));
    AUTO_OUTPUT struct output process = {0};
    if (context->comm)
        output_folded_name(&process, context->comm);
    json_open_object(json, NULL);
    json_text(json, "host", context->host ?: "");
    json_number(json, "time", moment->time);
    json_text(json, "event", profile->events.items[context->event].name);
    json_text(json, "process", output_string(&process));
    json_raw(json, "stack", "\"", 1);
    for (size_t i = path->count - 1; i--;) {
        struct bytes name = quoted_name(names, profile->tree.nodes.items[path->items[i]].label);
        output_bytes(out, name.data + 1, name.size - 2);
        output_char(out, i ? ';' : '"');
    }
    json_number(json, "weight", moment->weight.samples);
    json_close_object(json);
    json_end_line(json);
}

void export_jsonl(const struct export_request *request, struct sink *sink)
{
    const struct profile *profile = request->profile;
    CLEANUP(quoted_names_free) struct quoted_names names = {0};
    AUTO_VECTOR u32_vector path = {0};
    struct json json = {sink};
    quote_names(&names, profile, true);
    vector_each(moment, &profile->moments)
        if (!sink->failure)
            print_row(profile, &names, moment, &path, &json);
}
