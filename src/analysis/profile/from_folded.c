#include "analysis/profile/from_folded.h"

#include "model/folded_stacks.h"

struct folding {
    struct profile *profile;
    uint32_t top;
    struct map frames; /* by digest, plus one */
    bool too_deep;
};

static uint32_t frame_named(struct folding *folding, struct bytes text)
{
    struct digest key = digest_of(text.data, text.size);
    struct map_entry *entry = map_put(&folding->frames, key.low, key.high);
    if (!entry->value) {
        AUTO_FREE char *name = text_copy_part((const char *)text.data, text.size);
        entry->value = profile_add_frame(folding->profile, &(struct frame){name, "", ""}) + 1;
    }
    return (uint32_t)entry->value - 1;
}

static bool add_stack(void *context, struct bytes stack, uint64_t weight)
{
    struct folding *folding = context;
    struct call_tree *tree = &folding->profile->tree;
    uint32_t node = folding->top;
    size_t depth = 0;
    for (struct bytes frame; depth <= DEEPEST_FOLDED_STACK && folded_next_frame(&stack, &frame); depth++)
        node = call_tree_child(tree, node, frame_named(folding, frame));
    if (node == folding->top)
        node = call_tree_child(tree, node,
                               frame_named(folding, (struct bytes){(const uint8_t *)"[unknown]", 9}));
    weight_add(&tree->nodes.items[node].self, (struct weight){weight, weight});
    folding->too_deep = depth > DEEPEST_FOLDED_STACK;
    return !folding->too_deep;
}

bool profile_add_folded(struct profile *profile, struct bytes text, const char *host, const char *label)
{
    uint32_t event = profile->events.count ? 0 : profile_event_named(profile, "samples");
    struct folding folding = {
        profile,
        call_tree_child(&profile->tree, 0,
                        profile_add_context(profile, &(struct context){.event = event, .host = host}))};
    struct health health = folded_text_visit(text, add_stack, &folding);
    health_merge(&profile->health, &health, label);
    map_free(&folding.frames);
    return !folding.too_deep;
}
