#include "analysis/comparison/comparison_names.h"

#include "base/text.h"

/* The keys of `profile->builds` are a file's name and one of these. The values are digests of identities. */
enum { BUILDS_DIFFER = SIDE_COUNT };

/*
 * A side counts as lacking a file's symbols if this share of its weight in that file is unnamed. It counts as
 * having them if less than half is unnamed.
 */
#define NAMELESS_PERCENT 90.0
/*
 * Unnamed code is not taken for the other side's named code if its share is below this, or if the named
 * code's share is this many times larger. These values were chosen by judgement, not measured.
 */
#define SMALLEST_COUNTERPART_PERCENT 1.0
#define LARGEST_COUNTERPART_RATIO 10.0

_Static_assert(sizeof(struct inode_identity) == 2 * sizeof(uint32_t) + 2 * sizeof(uint64_t),
               "it is hashed as bytes: allow no padding");

static uint64_t digest_of_build(const struct object *object)
{
    const struct build_id *id = object->build_id.size ? &object->build_id : &object->known_build_id;
    if (id->size)
        return digest_of(id->bytes, sizeof id->bytes).low;
    return object->inode.number ? digest_of(&object->inode, sizeof object->inode).low : 0;
}

/* `build` is 0 if it is not known. */
static void note_build(struct profile *profile, const char *file, uint64_t build)
{
    uintptr_t name = (uintptr_t)strings_add(&profile->strings, file);
    uint64_t earlier =
        map_get(&profile->builds, name, SIDE_BEFORE) ?: map_get(&profile->builds, name, SIDE_AFTER);
    if (!build || (earlier && earlier != build))
        map_put(&profile->builds, name, BUILDS_DIFFER)->value = true;
    map_put(&profile->builds, name, vector_last(&profile->runs)->side)->value = build ?: 1;
}

void comparison_note_builds(struct profile *profile, const struct machine *machine)
{
    /* The kernel's unnamed frames are addresses, which change with each boot. */
    vector_each(object, &machine->objects)
        note_build(profile, (*object)->name, object_is_kernel(*object) ? 0 : digest_of_build(*object));
}

void comparison_note_unknown_build(struct profile *profile, const char *file)
{
    note_build(profile, file, 0);
}

/* The frames of one file that both sides mapped; or of all other files, since a program may be renamed. */
struct group {
    const char *file;                              /* NULL for the other files */
    double named[SIDE_COUNT], unnamed[SIDE_COUNT]; /* periods of the first event */
    bool merges_unnamed, merges_named;
    uint32_t merged_frame; /* plus one */
};

struct merging {
    struct profile *profile;
    VECTOR(struct group) groups;
    uint32_t *group_of_frame;
    double totals[SIDE_COUNT];
};

static void find_groups(struct merging *merging)
{
    const struct profile *profile = merging->profile;
    AUTO_MAP struct map by_file = {0};
    vector_push(&merging->groups, (struct group){.merges_unnamed = true});
    for (size_t i = 0; i < profile->frames.count; i++) {
        const char *file = profile->frames.items[i].dso;
        if (!map_get(&profile->builds, (uintptr_t)file, SIDE_BEFORE) ||
            !map_get(&profile->builds, (uintptr_t)file, SIDE_AFTER))
            continue;
        struct map_entry *entry = map_put(&by_file, (uintptr_t)file, 0);
        if (!entry->value) {
            entry->value = merging->groups.count;
            vector_push(
                &merging->groups,
                (struct group){.file = file,
                               .merges_unnamed = map_get(&profile->builds, (uintptr_t)file, BUILDS_DIFFER)});
        }
        merging->group_of_frame[i] = (uint32_t)entry->value;
    }
}

/* A frame for unseen time, such as [too short to sample], is in no file and is never merged. */
static bool is_in_a_file(const struct profile *profile, const struct frame *frame)
{
    return map_get(&profile->builds, (uintptr_t)frame->dso, SIDE_BEFORE) ||
           map_get(&profile->builds, (uintptr_t)frame->dso, SIDE_AFTER);
}

static void weigh_groups(struct merging *merging)
{
    const struct profile *profile = merging->profile;
    uint32_t event = profile_first_used_event(profile);
    call_tree_each_child(top, &profile->tree, 0) {
        const struct context *context = profile_context_of(profile, top);
        enum side side = profile_side_of(profile, context);
        for (struct tree_walk walk = {.top = top, .node = top};
             context->event == event && tree_walk_next(&profile->tree, &walk);) {
            const struct node *node = &profile->tree.nodes.items[walk.node];
            if (walk.leaving || !node->self.period || profile->frames.items[node->label].unseen)
                continue;
            uint32_t label = profile->tree.nodes.items[profile_owner_of(profile, walk.node, true)].label;
            struct group *group = &merging->groups.items[merging->group_of_frame[label]];
            double *weights = profile->frames.items[label].unnamed ? group->unnamed : group->named;
            weights[side] += (double)node->self.period;
            merging->totals[side] += (double)node->self.period;
        }
    }
}

static bool only_other_side_has_names(const struct merging *merging, const struct group *group,
                                      enum side side)
{
    enum side other = side == SIDE_BEFORE ? SIDE_AFTER : SIDE_BEFORE;
    double unnamed_share = percent_of(group->unnamed[side], merging->totals[side]);
    return percent_of(group->unnamed[side], group->unnamed[side] + group->named[side]) >= NAMELESS_PERCENT &&
           group->named[other] > group->unnamed[other] && unnamed_share >= SMALLEST_COUNTERPART_PERCENT &&
           unnamed_share * LARGEST_COUNTERPART_RATIO >=
               percent_of(group->named[other], merging->totals[other]);
}

static uint32_t merged_frame_of(struct profile *profile, struct group *group)
{
    if (group->merged_frame)
        return group->merged_frame - 1;
    const char *file = group->file ?: "renamed or new files";
    AUTO_FREE char *name = text_format("[%s code in %s]", group->merges_named ? "all" : "unnamed", file);
    if (group->merges_named)
        health_add_note(
            &profile->health,
            "Only one side has names for the code in %s, so its functions are compared as one row.", file);
    struct frame frame = {.name = name, .dso = group->file ?: "", .path = "", .unnamed = true};
    return (group->merged_frame = profile_add_frame(profile, &frame) + 1) - 1;
}

static bool has_unnamed_frames(const struct profile *profile)
{
    vector_each(frame, &profile->frames)
        if (frame->unnamed)
            return true;
    return false;
}

void comparison_merge_unnamed(struct profile *profile)
{
    if (!has_unnamed_frames(profile))
        return;
    size_t frame_count = profile->frames.count;
    AUTO_FREE uint32_t *group_of_frame = memory_new(frame_count, sizeof *group_of_frame);
    AUTO_FREE uint32_t *frames = memory_new(frame_count, sizeof *frames);
    AUTO_FREE uint32_t *contexts = memory_new(profile->contexts.count, sizeof *contexts);
    struct merging merging = {.profile = profile, .group_of_frame = group_of_frame};
    find_groups(&merging);
    weigh_groups(&merging);
    vector_each(group, &merging.groups)
        group->merges_named = only_other_side_has_names(&merging, group, SIDE_BEFORE) ||
                              only_other_side_has_names(&merging, group, SIDE_AFTER);
    bool any = false;
    for (uint32_t i = 0; i < frame_count; i++) {
        struct group *group = &merging.groups.items[group_of_frame[i]];
        const struct frame *frame = &profile->frames.items[i];
        bool merges = is_in_a_file(profile, frame) &&
                      (group->merges_named || (group->merges_unnamed && frame->unnamed));
        frames[i] = merges ? merged_frame_of(profile, group) : i;
        any |= merges;
    }
    vector_free(&merging.groups);
    if (!any)
        return;
    for (uint32_t i = 0; i < profile->contexts.count; i++)
        contexts[i] = i;
    free(call_tree_relabel(&profile->tree, contexts, frames));
    profile_finish(profile);
}
