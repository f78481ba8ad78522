#include "analysis/profile/from_folded.h"

#include "model/folded_stacks.h"

#include <math.h>

enum { DEEPEST_FOLDED_STACK = 100000 };
/* Scaling stops here, so that the pages' doubles still hold every weight exactly. */
#define LARGEST_SCALED_TOTAL 0x1p53L

/* A frame of the previous stack. */
struct step {
    size_t end; /* in the stack's text, after the frame's semicolon */
    uint32_t node;
};

struct folding {
    struct profile *profile;
    uint32_t top;
    struct map frames; /* by digest, plus one */
    struct bytes previous_stack;
    VECTOR(struct step) steps;
};

static uint32_t frame_named(struct folding *folding, struct bytes text)
{
    struct digest key = digest_of(text.data, text.size);
    struct map_entry *entry = map_put(&folding->frames, key.low, key.high);
    if (!entry->value) {
        AUTO_FREE char *name = text_copy_part((const char *)text.data, text.size);
        entry->value =
            profile_add_frame(folding->profile, &(struct frame){.name = name, .dso = "", .path = ""}) + 1;
    }
    return (uint32_t)entry->value - 1;
}

/* Folded text is usually sorted, so a stack begins as the previous one did. Keeps the steps that they share.
 */
static struct step resume_from_previous(struct folding *folding, struct bytes stack)
{
    const struct bytes previous = folding->previous_stack;
    struct step shared = {.node = folding->top};
    size_t kept = 0;
    for (; kept < folding->steps.count; kept++) {
        struct step step = folding->steps.items[kept];
        if (step.end > stack.size || previous.data[step.end - 1] != ';' ||
            memcmp(previous.data + shared.end, stack.data + shared.end, step.end - shared.end) != 0)
            break;
        shared = step;
    }
    folding->steps.count = kept;
    folding->previous_stack = stack;
    return shared;
}

/* False if the stack is too deep. */
static bool add_stack(struct folding *folding, struct bytes stack, uint64_t weight)
{
    static const uint8_t unknown[] = "[unknown]";
    struct call_tree *tree = &folding->profile->tree;
    struct step shared = resume_from_previous(folding, stack);
    struct bytes rest = {.data = stack.data + shared.end, .size = stack.size - shared.end};
    uint32_t node = shared.node;
    for (struct bytes frame; folded_next_frame(&rest, &frame);) {
        if (folding->steps.count == DEEPEST_FOLDED_STACK)
            return false;
        node = call_tree_child(tree, node, frame_named(folding, frame));
        vector_push(&folding->steps, (struct step){.end = stack.size - rest.size, .node = node});
    }
    if (node == folding->top)
        node = call_tree_child(
            tree, node, frame_named(folding, (struct bytes){.data = unknown, .size = sizeof unknown - 1}));
    weight_add(&tree->nodes.items[node].self, (struct weight){.samples = weight, .period = weight});
    return true;
}

/* Multiplies the weights that earlier folded inputs added. */
static void scale_earlier_inputs(const struct folding *folding, long double factor)
{
    struct profile *profile = folding->profile;
    call_tree_each_child(top, &profile->tree, 0) {
        uint32_t run = profile_context_of(profile, top)->run;
        if (profile->runs.count ? !profile->runs.items[run].is_folded_text : top != folding->top)
            continue;
        for (struct tree_walk walk = {.top = top, .node = top}; tree_walk_next(&profile->tree, &walk);) {
            struct weight *self = &profile->tree.nodes.items[walk.node].self;
            if (!walk.leaving)
                self->samples = self->period = (uint64_t)(self->period * factor);
        }
    }
}

/* Raises the profile's decimal places as far as this input needs and the totals allow. */
static bool choose_places(const struct folding *folding, const struct folded_stacks *stacks, const char *name,
                          struct error *error)
{
    unsigned *places = &folding->profile->decimal_places, added = 0;
    folding->profile->folded_total += (double)stacks->total;
    long double total = folding->profile->folded_total * powl(10, *places);
    if (total > INT64_MAX)
        return FAIL(error,
                    "the counts of %s and the inputs before it add up to more than 2^63, which is the limit",
                    name);
    while (*places + added < stacks->places && total * powl(10, added + 1) <= LARGEST_SCALED_TOTAL)
        added++;
    if (added)
        scale_earlier_inputs(folding, powl(10, added));
    *places += added;
    /* A comparison needs no note, because it undoes the scaling and shows the counts as they were written. */
    if (added && !folding->profile->runs.count)
        health_add_note(&folding->profile->health,
                        "Counts in %s have fractions, so all counts were multiplied by 1e%u.", name, added);
    return true;
}

bool profile_add_folded(struct profile *profile, struct bytes text, const char *name, const char *label,
                        struct error *error)
{
    CLEANUP(folded_stacks_free) struct folded_stacks stacks;
    if (!folded_stacks_open(&stacks, text, name, error))
        return false;
    if (profile->runs.count) {
        vector_last(&profile->runs)->is_folded_text = true;
        vector_last(&profile->runs)->count_per_sample = stacks.count_per_sample;
    }
    struct context context = {.event = profile->events.count ? 0 : profile_event_named(profile, "samples")};
    struct folding folding = {.profile = profile,
                              .top =
                                  call_tree_child(&profile->tree, 0, profile_add_context(profile, &context))};
    if (!choose_places(&folding, &stacks, name, error))
        return false;
    long double scale = powl(10, profile->decimal_places), count;
    bool fits = true;
    for (struct bytes stack; fits && folded_stacks_next(&stacks, &stack, &count);)
        fits = add_stack(&folding, stack, (uint64_t)llrintl(count * scale));
    map_free(&folding.frames);
    vector_free(&folding.steps);
    if (!fits)
        return FAIL(error, "%s: line %zu has a stack of more than %s frames, which is the limit", name,
                    stacks.lines.position.number, GROUPED(DEEPEST_FOLDED_STACK));
    stacks.health.samples = (uint64_t)llrintl(stacks.total * (profile->runs.count ? 1 : scale));
    stacks.health.lacks_totals = true;
    health_note_shrinking(&stacks.health);
    health_merge(&profile->health, &stacks.health, label);
    return true;
}
