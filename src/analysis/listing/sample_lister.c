#include "analysis/listing/sample_lister.h"

void sample_lister_init(struct sample_lister *lister, struct recording *recording,
                        struct listing_options options)
{
    *lister = (struct sample_lister){
        .recording = recording, .options = options, .resolver = recording_new_resolver(recording)};
    namer_init(&lister->namer, recording->machine, !options.no_inlines);
}

void sample_lister_free(struct sample_lister *lister)
{
    resolver_free(lister->resolver);
    namer_free(&lister->namer);
    sample_tally_free(&lister->tally);
}

void sample_lister_take_side_band(struct sample_lister *lister, uint64_t order_time,
                                  side_band_callback *callback, void *context)
{
    const struct side_band *record = &lister->record.side_band;
    const struct sample_filter *filter = lister->options.filter;
    if (!typed_record_has_side_band(&lister->record) ||
        !((uint64_t)lister->options.side_band_types >> record->type & 1))
        return;
    struct sample origin = {.event = record->event,
                            .time = record->time,
                            .pid = record->pid,
                            .tid = record->tid,
                            .cpu = record->cpu};
    resolver_enter(lister->resolver, record->pid, record->tid, order_time);
    if (!filter || sample_filter_passes(filter, &origin, lister->resolver->task.name))
        callback(context, &lister->record, &origin);
}

void sample_lister_take_counters(struct sample_lister *lister, uint64_t position, sample_callback *callback,
                                 void *context)
{
    const struct sample *sample = &lister->record.sample;
    for (size_t i = 0; i < sample->counters.count; i++) {
        struct sample member = *sample;
        if (recording_select_counter(lister->recording, position, i, &member))
            sample_lister_take_sample(lister, &member, false, callback, context);
    }
}
