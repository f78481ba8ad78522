#include "view/script/script.h"

#include "view/file/record_text.h"
#include "view/output/health_view.h"

struct scripting {
    struct recording *recording;
    const struct script_options *options;
    struct time_order order;
    unsigned *fields; /* by event */
    struct ordered_writer writer;
    struct script_printer *printers[MOST_WORKERS];
    ordered_records records[MOST_WORKERS];
};

static void print_side_band(struct script_printer *printer, const unsigned *fields,
                            const struct record *record, uint64_t order_time)
{
    const struct sample_filter *filter = printer->options->filter;
    struct side_band parsed;
    if (record->type >= 32 || !(printer->options->shown_records >> record->type & 1) ||
        !side_band_parse(&printer->recording->file.events, record, &parsed))
        return;
    struct sample as_sample = {
        .event = parsed.event, .time = parsed.time, .pid = parsed.pid, .tid = parsed.tid, .cpu = parsed.cpu};
    resolver_enter(printer->resolver, parsed.pid, parsed.tid, order_time);
    if (filter && !sample_filter_passes(filter, &as_sample, printer->resolver->task.name))
        return;
    script_print_start(printer, fields[parsed.event->index], &as_sample,
                       attr_has_stacks(&parsed.event->attr));
    record_text_side_band(&parsed, &printer->out);
    output_char(&printer->out, '\n');
}

static void print_counters(struct script_printer *printer, const unsigned *fields,
                           const struct sample *sample, uint64_t position)
{
    sample_tally_count(&printer->tally, sample);
    for (size_t i = 0; i < sample->counters.count; i++) {
        struct sample member = *sample;
        if (recording_select_counter(printer->recording, position, i, &member))
            script_print_sample(printer, fields[member.event->index], &member, false);
    }
}

void script_print_record(struct script_printer *printer, const unsigned *fields,
                         const struct ordered_record *ordered, struct sample *sample)
{
    const struct events *events = &printer->recording->file.events;
    struct record record = record_at(ordered->start, events->swapped);
    if (record.type != PERF_RECORD_SAMPLE) {
        print_side_band(printer, fields, &record, ordered->order_time);
    } else if (UNLIKELY(!sample_parse(events, &record, sample))) {
        printer->tally.malformed++;
    } else {
        resolver_enter(printer->resolver, sample->pid, sample->tid, ordered->order_time);
        if (UNLIKELY(sample->counters.count))
            print_counters(printer, fields, sample, ordered->position);
        else
            script_print_sample(printer, fields[sample->event->index], sample, true);
    }
}

static void print_window(void *context, unsigned worker, size_t window)
{
    struct scripting *scripting = context;
    struct script_printer *printer = scripting->printers[worker] =
        scripting->printers[worker] ?: script_printer_new(scripting->recording, scripting->options);
    ordered_records *records = &scripting->records[worker];
    records->count = 0;
    if (!scripting->writer.failure)
        time_order_gather(&scripting->order, window, records);
    struct sample sample = {0};
    vector_each(each, records) {
        script_print_record(printer, scripting->fields, each, &sample);
        ordered_spill(&scripting->writer, window, &printer->out);
    }
    time_order_release(&scripting->order, window);
    ordered_write(&scripting->writer, window, &printer->out, true);
}

unsigned *script_begin(const struct recording *recording, const struct script_options *options,
                       struct sink *sink)
{
    const struct events *events = &recording->file.events;
    unsigned *fields = memory_new(events->list.count, sizeof *fields);
    vector_each(event, &events->list)
        fields[(*event)->index] = field_choice_for(&options->fields, &(*event)->attr);
    output_text(&sink->out, options->json ? "{\"samples\":[" : "");
    sink_flush(sink);
    return fields;
}

void script_end(const struct script_options *options, const struct health *health, struct sink *sink)
{
    if (!options->json)
        return;
    struct json json = {.sink = sink};
    json_close_array(&json);
    health_to_json(health, &json);
    json_close_object(&json);
    json_end_line(&json);
}

struct health script_print(struct recording *recording, const struct script_options *options,
                           struct sink *sink)
{
    struct scripting scripting = {.recording = recording,
                                  .options = options,
                                  .writer = {.descriptor = sink->descriptor, .skip = options->json}};
    scripting.fields = script_begin(recording, options, sink);
    time_order_init(&scripting.order, recording, options->shown_records && !options->json);
    workers_run(scripting.order.windows.count, print_window, &scripting);
    time_order_free(&scripting.order);
    free(scripting.fields);
    sink->failure = sink->failure ?: scripting.writer.failure;

    CLEANUP(sample_tally_free) struct sample_tally tally = {0};
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        if (scripting.printers[i])
            sample_tally_merge(&tally, &scripting.printers[i]->tally);
        script_printer_free(scripting.printers[i]);
        vector_free(&scripting.records[i]);
    }
    struct health_facts facts = recording_facts(recording, &tally);
    struct health health = health_assess(&facts);
    health.stacks_unread = options->hide_stacks && !options->json;
    script_end(options, &health, sink);
    return health;
}
