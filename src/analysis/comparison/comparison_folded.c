#include "analysis/comparison/comparison_folded.h"

#include "base/text.h"

/* The ways in which a name can occur. The first is in folded text, and the others are on the other side. */
enum { IN_TEXT = 1 << 0, AS_CALLED = 1 << 1, AS_INLINED = 1 << 2 };

bool comparison_mixes_folded(const struct profile *profile)
{
    vector_each(run, &profile->runs)
        if (run->is_folded_text != profile->runs.items->is_folded_text)
            return true;
    return false;
}

static bool is_folded(const struct profile *profile, uint32_t top)
{
    return profile->runs.items[profile_context_of(profile, top)->run].is_folded_text;
}

/* FlameGraph's scripts can mark kernel, JIT and inlined frames with these endings. */
static const char *plain_name(struct profile *profile, const char *name)
{
    static const char *const endings[] = {"_[k]", "_[j]", "_[i]"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(name, endings[i]))
            return strings_add_part(&profile->strings, name, strlen(name) - strlen(endings[i]));
    return name;
}

/* Maps each plain name to the ways in which it occurs. */
static struct map find_uses(struct profile *profile)
{
    struct map uses = {0};
    call_tree_each_child(top, &profile->tree, 0) {
        for (struct tree_walk walk = {.top = top, .node = top}; tree_walk_next(&profile->tree, &walk);) {
            if (walk.leaving)
                continue;
            const struct frame *frame = profile_frame_of(profile, walk.node);
            unsigned use = frame->inlined ? AS_INLINED : AS_CALLED;
            const char *name = plain_name(profile, frame->name);
            map_put(&uses, (uintptr_t)name, 0)->value |= is_folded(profile, top) ? IN_TEXT : use;
        }
    }
    return uses;
}

static bool text_lists_inlined_frames(const struct profile *profile, const struct map *uses)
{
    vector_each(frame, &profile->frames)
        if (map_get(uses, (uintptr_t)frame->name, 0) == (IN_TEXT | AS_INLINED))
            return true;
    return false;
}

void comparison_align_folded(struct profile *profile)
{
    AUTO_MAP struct map uses = find_uses(profile);
    bool keeps_inlined = text_lists_inlined_frames(profile, &uses);
    /* For each node, the one in the new tree that its children hang from. */
    AUTO_FREE uint32_t *moved = memory_new(profile->tree.nodes.count, sizeof *moved);
    struct call_tree aligned;
    call_tree_init(&aligned);
    for (uint32_t i = 1; i < profile->tree.nodes.count; i++) {
        const struct node *node = &profile->tree.nodes.items[i];
        uint32_t parent = moved[node->parent], label = node->label;
        bool is_command = false, is_dropped = false;
        if (node->parent) {
            struct frame frame = profile->frames.items[label];
            frame.name = plain_name(profile, frame.name);
            bool is_first = profile_is_top(profile, node->parent);
            is_command = is_first && map_get(&uses, (uintptr_t)frame.name, 0) == IN_TEXT;
            is_dropped = is_command ? !node->self.period : frame.inlined && !keeps_inlined && !is_first;
            frame.inlined = false;
            label = is_dropped ? label : profile_add_frame(profile, &frame);
        }
        uint32_t holder = is_dropped ? parent : call_tree_child(&aligned, parent, label);
        weight_add(&aligned.nodes.items[holder].self, node->self);
        moved[i] = is_command ? parent : holder;
    }
    call_tree_free(&profile->tree);
    profile->tree = aligned;
}
