/* Writes the interactive flame graph page. page/profile.js draws it, and describes the data's layout. */
#include "view/export/exports.h"

#include "analysis/profile/merged_tree.h"
#include "analysis/waits/wait_site.h"
#include "base/sort.h"
#include "view/page/page.h"

#include <page_profile_script.h>

/* A frame's flags. page/profile.js has the same values. */
enum { INLINED = 1, KERNEL = 2, UNNAMED = 4, RUNNABLE = 8, BLOCKED = 16, ESTIMATE = 32, WAIT_WRAPPER = 64 };
/* 64 bits need this many digits of five bits. */
enum { LONGEST_PACKED = 13 };

/*
 * Long lists of numbers are packed into a string of base64 digits, to keep the page small. Each digit holds
 * five bits of a number, lowest first. Its sixth bit is set if more digits follow.
 */
static void open_packed(struct json *json, const char *key)
{
    json_raw(json, key, "\"", 1);
}

ALWAYS_INLINE void pack(struct json *json, uint64_t number)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    struct output *out = &json->sink->out;
    char *at = output_room(out, LONGEST_PACKED);
    for (; number >= 32; number >>= 5)
        *at++ = digits[32 | number % 32];
    *at++ = digits[number];
    out->size = (size_t)(at - out->data);
    sink_spill(json->sink);
}

static void close_packed(struct json *json)
{
    output_char(&json->sink->out, '"');
}

static unsigned flags_of(const struct frame *frame, bool has_wall)
{
    return (frame->inlined ? INLINED : 0) | (frame->kernel ? KERNEL : 0) |
           (frame->unnamed || frame->unseen ? UNNAMED : 0) |
           (frame_state(frame) == STATE_RUNNABLE ? RUNNABLE : 0) |
           (frame_state(frame) == STATE_BLOCKED ? BLOCKED : 0) | (frame->is_estimate ? ESTIMATE : 0) |
           (has_wall && frame_is_wait_wrapper(frame) ? WAIT_WRAPPER : 0);
}

static void add_frames(const struct profile *profile, struct json *json)
{
    bool has_wall = false;
    vector_each(event, &profile->events)
        has_wall |= event->is_wall;
    AUTO_MAP struct map files = {0};
    json_open_array(json, "names");
    vector_each(frame, &profile->frames)
        json_text(json, NULL, frame->name);
    json_close_array(json);
    json_open_array(json, "files");
    vector_each(frame, &profile->frames) {
        struct map_entry *file = map_put(&files, (uintptr_t)frame->dso, 0);
        if (!file->value)
            json_text(json, NULL, frame->dso);
        file->value = file->value ?: files.count;
    }
    json_close_array(json);
    open_packed(json, "details");
    vector_each(frame, &profile->frames) {
        pack(json, map_get(&files, (uintptr_t)frame->dso, 0) - 1);
        pack(json, flags_of(frame, has_wall));
    }
    close_packed(json);
}

/* A top node's label is a context. If `top_frames` is not NULL, it maps each context to a frame. */
static void add_nodes(const struct call_tree *tree, const uint32_t *top_frames, struct json *json)
{
    open_packed(json, "nodes");
    for (uint32_t i = 0; i < tree->nodes.count; i++) {
        const struct node *node = &tree->nodes.items[i];
        pack(json, i - node->parent);
        pack(json, top_frames && i && !node->parent ? top_frames[node->label] : node->label);
    }
    close_packed(json);
}

static void add_thread(struct json *json, uint32_t event, const char *name)
{
    json_open_object(json, NULL);
    json_number(json, "event", event);
    json_text(json, "name", name);
    json_close_object(json);
}

static uint64_t weigh_bucket(const struct profile *profile, const struct time_bucket *bucket)
{
    uint32_t event = profile->contexts.items[bucket->context].event;
    return profile_event_weigh(&profile->events.items[event], bucket->weight);
}

/*
 * The sort key has the event in its top 16 bits. Below it is the inverted weight, so the busiest comes first.
 */
#define HEAVIEST_RANKED ((1ULL << 48) - 1)

struct ranked_context {
    uint64_t sort_key, context;
};

/* Lists the threads, busiest first. Returns each context's index in that list; the caller frees it. */
static uint32_t *add_threads(const struct profile *profile, const time_bucket_list *time_buckets,
                             struct json *json)
{
    AUTO_FREE uint64_t *weights = memory_new(profile->contexts.count, sizeof *weights);
    vector_each(bucket, time_buckets)
        weights[bucket->context] += weigh_bucket(profile, bucket);
    AUTO_VECTOR VECTOR(struct ranked_context) ranking = {0};
    for (size_t i = 0; i < profile->contexts.count; i++)
        if (weights[i])
            vector_push(&ranking, (struct ranked_context){
                                      .sort_key = (uint64_t)profile->contexts.items[i].event << 48 |
                                                  (~MIN(weights[i], HEAVIEST_RANKED) & HEAVIEST_RANKED),
                                      .context = i});
    vector_sort_by_key(&ranking, sort_key);
    uint32_t *threads = memory_new(profile->contexts.count, sizeof *threads);
    vector_each(ranked, &ranking) {
        const struct context *context = &profile->contexts.items[ranked->context];
        AUTO_FREE char *name = context->tid > 0 ? text_format("%s %d", context->comm ?: "", context->tid)
                                                : text_copy(context->comm ?: "all");
        threads[ranked->context] = (uint32_t)(ranked - ranking.items);
        add_thread(json, context->event, name);
    }
    return threads;
}

/* The same for a comparison, where the two sides take the place of the threads. */
static uint32_t *add_sides(const struct profile *profile, struct json *json)
{
    uint32_t *sides = memory_new(profile->contexts.count, sizeof *sides);
    for (size_t i = 0; i < profile->contexts.count; i++)
        sides[i] = profile_side_of(profile, &profile->contexts.items[i]);
    add_thread(json, 0, "before");
    add_thread(json, 0, "after");
    return sides;
}

/* `slice` is 0 if the time buckets have no times. */
static void add_weights(const struct export_request *request, const time_bucket_list *time_buckets,
                        uint64_t slice, struct json *json)
{
    json_open_array(json, "threads");
    AUTO_FREE uint32_t *threads = request->is_comparison ? add_sides(request->profile, json)
                                                         : add_threads(request->profile, time_buckets, json);
    json_close_array(json);
    uint64_t start = slice ? time_buckets->items[0].time : 0;
    json_number(json, "slices", slice ? (vector_last(time_buckets)->time - start) / slice + 1 : 0);
    json_number(json, "slice_ns", slice);
    open_packed(json, "weights");
    vector_each(bucket, time_buckets) {
        pack(json, bucket->node);
        pack(json, threads[bucket->context]);
        pack(json, slice ? (bucket->time - start) / slice : 0);
        pack(json, weigh_bucket(request->profile, bucket));
    }
    close_packed(json);
}

/* With time buckets, a command's threads share a top node already, so the tree goes out as it is. */
static void add_timed_stacks(const struct export_request *request, struct json *json)
{
    struct profile *profile = request->profile;
    AUTO_FREE uint32_t *top_frames = memory_new(profile->contexts.count, sizeof *top_frames);
    call_tree_each_child(top, &profile->tree, 0)
        top_frames[profile->tree.nodes.items[top].label] = profile_add_frame(
            profile,
            &(struct frame){.name = profile_context_of(profile, top)->comm ?: "all", .dso = "", .path = ""});
    add_nodes(&profile->tree, top_frames, json);
    add_weights(request, &profile->time_buckets, profile->time_slice, json);
}

static void add_timeless_stacks(const struct export_request *request, struct json *json)
{
    struct profile *profile = request->profile;
    const struct node *nodes = profile->tree.nodes.items;
    CLEANUP(merged_tree_free) struct merged_tree merged;
    merged_tree_build(&merged, profile,
                      request->is_comparison ? (int64_t)profile_first_used_event(profile) : -1);
    AUTO_VECTOR time_bucket_list time_buckets = {0};
    for (uint32_t i = 1, context = 0; i < profile->tree.nodes.count; i++) {
        context = nodes[i].parent ? context : nodes[i].label;
        if (merged.moved[i] && (nodes[i].self.samples || nodes[i].self.period))
            vector_push(&time_buckets,
                        (struct time_bucket){
                            .time = 0, .node = merged.moved[i], .context = context, .weight = nodes[i].self});
    }
    add_nodes(&merged.tree, NULL, json);
    add_weights(request, &time_buckets, 0, json);
}

/* The page's script computes the rows, because they depend on the chosen threads and time range. */
static void describe_page_columns(enum weight_unit measure, struct json *json)
{
    static const struct column amounts[] = {
        [UNIT_EVENTS] = {.key = "amount", .title = "Events", .on_page = CELL_COUNT},
        [UNIT_NANOSECONDS] = {.key = "amount", .title = "Time", .on_page = CELL_DURATION},
        [UNIT_SAMPLES] = {.key = "amount", .title = "Samples", .on_page = CELL_COUNT}};
    const struct column total = {.key = "total", .title = "Total", .on_page = CELL_PERCENT};
    const struct column symbol = {
        .key = "symbol", .title = sort_keys[SORT_SYMBOL].title, .on_page = CELL_TEXT};
    AUTO_TABLE struct table functions = {0}, neighbours = {0};
    TABLE_COLUMNS(&functions, {.key = "self", .title = "Self", .on_page = CELL_PERCENT}, total,
                  amounts[measure], symbol,
                  {.key = "dso", .title = sort_keys[SORT_DSO].title, .on_page = CELL_TEXT});
    page_describe_table(json, "function_columns", &functions);
    TABLE_COLUMNS(&neighbours, total, symbol);
    page_describe_table(json, "neighbour_columns", &neighbours);
}

void export_html(const struct export_request *request, struct sink *sink)
{
    static const char *const measures[] = {
        [UNIT_EVENTS] = "events", [UNIT_NANOSECONDS] = "ns", [UNIT_SAMPLES] = "samples"};
    struct profile *profile = request->profile;
    struct json json = page_begin(sink, request->title, &profile->health);
    json_bool(&json, "is_diff", request->is_comparison);
    json_real(&json, "cost_ratio", request->cost_ratio);
    json_open_array(&json, "events");
    vector_each(event, &profile->events) {
        json_open_object(&json, NULL);
        json_text(&json, "name", event->name);
        json_bool(&json, "is_wall", event->is_wall);
        json_text(&json, "measure", measures[profile_event_measure(event)]);
        describe_page_columns(profile_event_measure(event), &json);
        json_close_object(&json);
    }
    json_close_array(&json);
    if (profile->time_buckets.count)
        add_timed_stacks(request, &json);
    else
        add_timeless_stacks(request, &json);
    add_frames(profile, &json);
    page_end(&json, page_profile_script);
}
