#include "analysis/imports/from_folded.h"

#include "base/text.h"
#include "model/imports/folded_stacks.h"

#include <math.h>

#define FOLDED_EVENT_NAME "samples"
/*
 * Counts are not scaled beyond this total, so that JavaScript's numbers in an HTML page still hold every
 * weight exactly.
 */
#define LARGEST_SCALED_TOTAL 0x1p53L

/* Multiplies the weights that earlier folded inputs added. */
static void scale_earlier_inputs(struct profile *profile, long double factor)
{
    call_tree_each_child(top, &profile->tree, 0) {
        const struct context *context = profile_context_of(profile, top);
        if (profile->runs.count ? !profile->runs.items[context->run].is_folded_text
                                : !text_equal(profile->events.items[context->event].name, FOLDED_EVENT_NAME))
            continue;
        for (struct tree_walk walk = {.top = top, .node = top}; tree_walk_next(&profile->tree, &walk);) {
            struct weight *self = &profile->tree.nodes.items[walk.node].self;
            if (!walk.leaving)
                self->samples = self->period = (uint64_t)(self->period * factor);
        }
    }
}

/* Raises the profile's decimal places as far as this input needs and the totals allow. */
static bool choose_places(struct profile *profile, const struct folded_stacks *stacks, const char *name,
                          struct error *error)
{
    unsigned *places = &profile->decimal_places, added = 0;
    profile->folded_total += (double)stacks->total;
    long double total = profile->folded_total * powl(10, *places);
    if (total > INT64_MAX)
        return FAIL(error,
                    "the counts of %s and the inputs before it add up to more than 2^63, which is the limit",
                    name);
    while (*places + added < stacks->places && total * powl(10, added + 1) <= LARGEST_SCALED_TOTAL)
        added++;
    if (added)
        scale_earlier_inputs(profile, powl(10, added));
    *places += added;
    /* A comparison needs no note, because it undoes the scaling and shows the counts as they were written. */
    if (added && !profile->runs.count)
        health_add_note(&profile->health,
                        "Counts in %s have fractions, so all counts were multiplied by 1e%u.", name, added);
    return true;
}

bool profile_add_folded(struct profile *profile, struct bytes text, const struct profile_options *options,
                        struct named_samples *samples, struct error *error)
{
    CLEANUP(folded_stacks_free) struct folded_stacks stacks;
    if (!folded_stacks_open(&stacks, text, samples->name, error))
        return false;
    if (profile->runs.count) {
        vector_last(&profile->runs)->is_folded_text = true;
        vector_last(&profile->runs)->count_per_sample = stacks.count_per_sample;
    }
    if (!choose_places(profile, &stacks, samples->name, error))
        return false;
    stacks.event =
        profile->runs.count && profile->events.count ? profile->events.items[0].name : FOLDED_EVENT_NAME;
    stacks.scale = powl(10, profile->decimal_places);
    if (!profile_import(profile, folded_stacks_read, &stacks, options, samples, error))
        return false;
    if (profile->runs.count) {
        samples->health.samples = (uint64_t)llrintl(stacks.total);
        samples->health.unnamed = (uint64_t)(samples->health.unnamed / stacks.scale);
        samples->health.cut_stacks = (uint64_t)(samples->health.cut_stacks / stacks.scale);
    }
    return true;
}
