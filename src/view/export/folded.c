#include "view/export/folded.h"

#include "base/text.h"
#include "view/export/exports.h"

void output_folded_name(struct output *out, const char *name)
{
    size_t start = out->size;
    /* Readers skip a line that begins with # and trim one that begins with a space. */
    if (*name == '#' || *name == ' ')
        output_format(out, "\\x%02x", *name++);
    output_printable(out, name);
    if (out->size == start)
        output_text(out, "[unnamed]");
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] == ';')
            out->data[i] = ':';
}

static void add_context(const struct profile *profile, const struct context *context, bool with_event,
                        struct output *stack)
{
    const char *parts[] = {with_event ? profile->events.items[context->event].name : NULL, context->comm};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i]) {
            output_folded_name(stack, parts[i]);
            output_char(stack, ';');
        }
    }
}

void folded_print(const struct profile *profile, struct sink *sink)
{
    AUTO_OUTPUT struct output names = {0};
    AUTO_VECTOR u64_vector name_starts = {0};
    vector_each(frame, &profile->frames) {
        vector_push(&name_starts, names.size);
        output_folded_name(&names, frame->name);
        output_char(&names, ';');
    }
    vector_push(&name_starts, names.size);
    AUTO_OUTPUT struct output stack = {0};
    bool with_event = profile_used_events(profile) > 1;
    call_tree_each_child(top, &profile->tree, 0) {
        const struct profile_event *event = &profile->events.items[profile_context_of(profile, top)->event];
        stack.size = 0;
        add_context(profile, profile_context_of(profile, top), with_event, &stack);
        for (struct tree_walk walk = {.top = top, .node = top};
             tree_walk_next(&profile->tree, &walk) && !sink->failure;) {
            const struct node *node = &profile->tree.nodes.items[walk.node];
            size_t start = name_starts.items[node->label], size = name_starts.items[node->label + 1] - start;
            if (walk.leaving) {
                stack.size -= size;
                continue;
            }
            output_bytes(&stack, names.data + start, size);
            uint64_t weight =
                node->self.period || node->self.samples ? profile_event_weigh(event, node->self) : 0;
            if (!weight)
                continue;
            output_bytes(&sink->out, stack.data, stack.size - 1);
            output_char(&sink->out, ' ');
            output_decimal(&sink->out, weight, 0, ' ');
            output_char(&sink->out, '\n');
            sink_spill(sink);
        }
    }
}

void export_folded(const struct export_request *request, struct sink *sink)
{
    folded_print(request->profile, sink);
}
