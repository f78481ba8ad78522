/* Writes speedscope's own JSON format, with one sampled profile for each command and event. */
#include "view/export/exports.h"

#include "view/output/health_view.h"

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
    json_text(json, "unit", profile_event_measure(event) == UNIT_NANOSECONDS ? "nanoseconds" : "none");
    json_number(json, "startValue", 0);
    uint64_t total = 0;
    json_open_array(json, "samples");
    for (struct tree_walk walk = {.top = top, .node = top}; tree_walk_next(&profile->tree, &walk);) {
        const struct node *node = &profile->tree.nodes.items[walk.node];
        if (walk.leaving) {
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a node is entered before it is left
            stack.size = sizes.items[--sizes.count];
            continue;
        }
        vector_push(&sizes, stack.size);
        output_char(&stack, stack.size ? ',' : '[');
        output_decimal(&stack, node->label, 0, ' ');
        uint64_t weight = profile_event_weigh(event, node->self);
        if (weight) {
            json_raw(json, NULL, stack.data, stack.size);
            json_close_array(json);
            total += *vector_push(&weights, weight);
        }
    }
    json_close_array(json);
    json_open_array(json, "weights");
    vector_each(weight, &weights)
        json_number(json, NULL, *weight);
    json_close_array(json);
    json_number(json, "endValue", total);
    json_close_object(json);
}

void export_speedscope(const struct export_request *request, struct sink *sink)
{
    const struct profile *profile = request->profile;
    struct json json = {.sink = sink};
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
    uint32_t first_event = profile_first_used_event(profile);
    call_tree_each_child(top, &profile->tree, 0) {
        if (!profile->totals[top].period && !profile->totals[top].samples)
            continue;
        /* Periods of different events cannot be compared, so the first event's heaviest command is shown. */
        if (profile_context_of(profile, top)->event == first_event && profile->totals[top].period > most) {
            heaviest = count;
            most = profile->totals[top].period;
        }
        speedscope_profile(profile, top, &json);
        count++;
    }
    json_close_array(&json);
    json_number(&json, "activeProfileIndex", heaviest);
    health_to_json(&profile->health, &json);
    json_close_object(&json);
    json_end_line(&json);
}
