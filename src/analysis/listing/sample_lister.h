/*
 * Prepares a recording's records for `script`: finds each sample's task and function, unwinds its stack,
 * applies the filter, and counts it for the health check. Each thread needs a lister of its own. The code is
 * inline because it runs for every sample, and so that the callbacks become direct calls.
 */
#pragma once

#include "model/event_stream.h"
#include "model/filter.h"
#include "model/names/namer.h"

/* How much is looked up for each sample of an event. */
enum sample_detail { SAMPLE_ADDRESS, SAMPLE_FUNCTION, SAMPLE_STACK };

/* What all listers share. */
struct listing_options {
    const struct sample_filter *filter; /* or NULL */
    const enum sample_detail *details;  /* by event */
    uint32_t side_band_types;           /* a bit for each type of side-band record to list */
    bool no_inlines;
};

struct sample_lister {
    struct recording *recording;
    struct listing_options options;
    struct resolver *resolver; /* During a callback it holds the record's task, and the sample's stack. */
    struct namer namer;
    struct sample_tally tally;
    struct typed_record record;
};

struct listed_sample {
    const struct sample *sample;
    struct location location; /* the location of the sampled address */
    bool has_stack;
    bool is_truncated; /* The stack does not reach the thread's first function. */
};

typedef void sample_callback(void *context, struct listed_sample listed);
/* `origin` has only the record's event, time, task and CPU. */
typedef void side_band_callback(void *context, const struct typed_record *record,
                                const struct sample *origin);

void sample_lister_init(struct sample_lister *lister, struct recording *recording,
                        struct listing_options options);
void sample_lister_free(struct sample_lister *lister);

/* The next three functions are steps of sample_lister_take. */
void sample_lister_take_side_band(struct sample_lister *lister, uint64_t order_time,
                                  side_band_callback *callback, void *context);

/* A sample is `counted` in the tally unless it stands for one counter of a group. */
ALWAYS_INLINE void sample_lister_take_sample(struct sample_lister *lister, const struct sample *sample,
                                             bool counted, sample_callback *callback, void *context)
{
    const struct sample_filter *filter = lister->options.filter;
    struct resolver *resolver = lister->resolver;
    if (UNLIKELY(filter) && !sample_filter_passes(filter, sample, resolver->task.name))
        return;
    enum sample_detail detail = lister->options.details[sample->event->index];
    struct listed_sample listed = {.sample = sample,
                                   .location = resolver_locate_ip(resolver, sample),
                                   .has_stack = detail == SAMPLE_STACK};
    if (listed.has_stack) {
        resolver_walk(resolver, sample);
        const struct function *cut = stack_cut_function(&resolver->stack, &lister->namer);
        listed.is_truncated = cut;
        if (counted && cut)
            sample_tally_explain_cut(&lister->tally, cut, stack_cut_cause(&resolver->stack), 1);
    }
    if (detail != SAMPLE_ADDRESS || filter) {
        const struct function *leaf =
            listed.has_stack ? namer_place(&lister->namer, resolver->stack.locations[0])->function
                             : namer_function(&lister->namer, listed.location);
        if (counted)
            sample_tally_add(&lister->tally, leaf, listed.is_truncated);
        if (UNLIKELY(filter) && !sample_filter_passes_function(filter, leaf))
            return;
    }
    callback(context, listed);
}

/* Lists a sample with counter values as one sample for each counter that grew. */
void sample_lister_take_counters(struct sample_lister *lister, uint64_t position, sample_callback *callback,
                                 void *context);

/* Calls back for each line that the record gives, if any. */
ALWAYS_INLINE void sample_lister_take(struct sample_lister *lister, const struct ordered_record *ordered,
                                      sample_callback *on_sample, side_band_callback *on_side_band,
                                      void *context)
{
    const struct sample *sample = &lister->record.sample;
    event_stream_decode(lister->recording, ordered, &lister->record);
    if (UNLIKELY(lister->record.kind != KIND_SAMPLE)) {
        lister->tally.malformed += lister->record.kind == KIND_DAMAGED_SAMPLE;
        return sample_lister_take_side_band(lister, ordered->order_time, on_side_band, context);
    }
    resolver_enter(lister->resolver, sample->pid, sample->tid, ordered->order_time);
    if (UNLIKELY(sample->event->describes_waits))
        return sample_lister_take_sample(lister, sample, false, on_sample, context);
    sample_tally_count(&lister->tally, sample);
    if (UNLIKELY(sample->counters.count))
        sample_lister_take_counters(lister, ordered->position, on_sample, context);
    else
        sample_lister_take_sample(lister, sample, true, on_sample, context);
}
