/* The data of the profile page: see page/profile.js. */
#include "view/exports.h"

#include "analysis/profile/comparison.h"
#include "analysis/profile/merged_tree.h"
#include "base/sort.h"
#include "view/page.h"

EMBED_PAGE_FILE(profile_script, "profile.js");

enum { MOST_SLICES = 240, INLINED = 1, KERNEL = 2, UNNAMED = 4 };

static void add_frames(const struct profile *profile, struct json *json)
{
    json_open_array(json, "names");
    vector_each(frame, &profile->frames)
        json_text(json, NULL, frame->name);
    json_close_array(json);
    json_open_array(json, "files");
    vector_each(frame, &profile->frames)
        json_text(json, NULL, frame->dso);
    json_close_array(json);
    json_open_array(json, "flags");
    vector_each(frame, &profile->frames)
        json_number(json, NULL,
                    (frame->inlined ? INLINED : 0) | (frame->kernel ? KERNEL : 0) |
                        (frame->unnamed ? UNNAMED : 0));
    json_close_array(json);
}

static void add_nodes(const struct call_tree *tree, struct json *json)
{
    json_open_array(json, "parents");
    vector_each(node, &tree->nodes)
        json_number(json, NULL, node->parent);
    json_close_array(json);
    json_open_array(json, "frames");
    vector_each(node, &tree->nodes)
        json_number(json, NULL, node->label);
    json_close_array(json);
}

static void add_thread(struct json *json, uint32_t event, const char *name)
{
    json_open_object(json, NULL);
    json_number(json, "event", event);
    json_text(json, "name", name);
    json_close_object(json);
}

struct ranked_top {
    uint64_t lightness, top;
};

/* Lists the threads, busiest first, and returns each node's thread, to be freed. */
static uint32_t *add_threads(const struct export_request *request, struct json *json)
{
    const struct profile *profile = request->profile;
    uint32_t *threads = memory_new(profile->tree.nodes.count, sizeof *threads);
    AUTO_VECTOR VECTOR(struct ranked_top) tops = {0};
    call_tree_each_child(top, &profile->tree, 0)
        vector_push(&tops, (struct ranked_top){(uint64_t)profile_context_of(profile, top)->event << 48 |
                                                   (~profile->totals[top].samples << 16 >> 16),
                                               top});
    vector_sort_by_key(&tops);
    json_open_array(json, "threads");
    vector_each(ranked, &tops) {
        const struct context *context = profile_context_of(profile, (uint32_t)ranked->top);
        AUTO_FREE char *name = context->tid ? text_format("%s %d", context->comm ?: "", context->tid)
                                            : text_copy(context->comm ?: "all");
        threads[ranked->top] =
            request->is_comparison ? !context_is_before(context) : (uint32_t)(ranked - tops.items);
        if (!request->is_comparison && profile->totals[ranked->top].samples)
            add_thread(json, context->event, name);
        else if (!request->is_comparison)
            add_thread(json, context->event, TOO_SHORT_NAME);
    }
    for (int side = 0; request->is_comparison && side < 2; side++)
        add_thread(json, 0, side ? AFTER : BEFORE);
    json_close_array(json);
    for (size_t i = 1; i < profile->tree.nodes.count; i++)
        if (!profile_is_top(profile, (uint32_t)i))
            threads[i] = threads[profile->tree.nodes.items[i].parent];
    return threads;
}

static void add_weight(struct json *json, uint32_t node, uint32_t thread, uint64_t slice, uint64_t weight)
{
    uint64_t numbers[] = {node, thread, slice, weight};
    for (size_t i = 0; node && weight && i < COUNT_OF(numbers); i++)
        json_number(json, NULL, numbers[i]);
    sink_spill(json->sink);
}

static void add_weights(const struct profile *profile, const uint32_t *moved, const uint32_t *threads,
                        struct json *json)
{
    uint64_t in_moments = 0, in_tree = profile->totals[0].samples;
    vector_each(moment, &profile->moments)
        in_moments += moment->weight.samples;
    bool has_timeline = in_moments && in_moments == in_tree;
    uint64_t start = has_timeline ? profile->moments.items[0].time : 0,
             length = has_timeline ? vector_last(&profile->moments)->time - start : 0;
    uint64_t grain = MAX(profile->time_slice, 1), slice = (length / MOST_SLICES / grain + 1) * grain;
    json_number(json, "slices", has_timeline ? length / slice + 1 : 0);
    json_number(json, "slice_ns", slice);
    json_open_array(json, "weights");
    for (size_t i = 0; has_timeline && i < profile->moments.count; i++) {
        const struct moment *moment = &profile->moments.items[i];
        add_weight(json, moved[moment->node], threads[moment->node], (moment->time - start) / slice,
                   moment->weight.samples);
    }
    for (size_t i = 1; !has_timeline && i < profile->tree.nodes.count; i++)
        add_weight(json, moved[i], threads[i], 0, profile->tree.nodes.items[i].self.samples);
    json_close_array(json);
}

void export_html(const struct export_request *request, struct sink *sink)
{
    struct profile *profile = request->profile;
    CLEANUP(merged_tree_free) struct merged_tree merged;
    merged_tree_build(&merged, profile,
                      request->is_comparison ? (int64_t)profile_first_used_event(profile) : -1);
    struct json json = page_begin(sink, request->title, &profile->health);
    json_bool(&json, "is_diff", request->is_comparison);
    json_open_array(&json, "events");
    vector_each(event, &profile->events) {
        json_open_object(&json, NULL);
        json_text(&json, "name", event->name);
        json_bool(&json, "weighs_time", event->weighs_time);
        json_close_object(&json);
    }
    json_close_array(&json);
    add_frames(profile, &json);
    add_nodes(&merged.tree, &json);
    AUTO_FREE uint32_t *threads = add_threads(request, &json);
    add_weights(profile, merged.moved, threads, &json);
    page_end(&json, profile_script);
}
