#include "view/script/script.h"

#include "view/output/health_view.h"

struct scripting {
    struct script_plan plan;
    struct event_stream stream;
    struct ordered_writer writer;
    struct script_printer *printers[MOST_WORKERS];
    ordered_records records[MOST_WORKERS];
};

static void print_window(void *context, unsigned worker, size_t window)
{
    struct scripting *scripting = context;
    struct script_printer *printer = scripting->printers[worker] =
        scripting->printers[worker] ?: script_printer_new(&scripting->plan);
    ordered_records *records = &scripting->records[worker];
    records->count = 0;
    if (!scripting->writer.failure)
        event_stream_gather(&scripting->stream, window, records);
    vector_each(each, records) {
        script_print_record(printer, each);
        ordered_spill(&scripting->writer, window, &printer->out);
    }
    event_stream_release(&scripting->stream, window);
    ordered_write(&scripting->writer, window, &printer->out, true);
}

void script_run_jobs(bool in_order, size_t count, job_function *print, void *context)
{
    if (!in_order)
        return workers_run(count, print, context);
    for (size_t job = 0; job < count; job++)
        print(context, 0, job);
}

void script_begin(const struct script_options *options, struct sink *sink)
{
    output_text(&sink->out, options->json ? "{\"samples\":[" : "");
    sink_flush(sink);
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
    struct scripting scripting = {.writer = {.descriptor = sink->descriptor, .skip = options->json}};
    script_plan_init(&scripting.plan, recording, options);
    script_begin(options, sink);
    event_stream_init(&scripting.stream, recording, options->shown_records && !options->json);
    script_run_jobs(script_has_relative_times(options), scripting.stream.windows.count, print_window,
                    &scripting);
    event_stream_free(&scripting.stream);
    script_plan_free(&scripting.plan);
    sink->failure = sink->failure ?: scripting.writer.failure;

    CLEANUP(sample_tally_free) struct sample_tally tally = {0};
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        if (scripting.printers[i])
            sample_tally_merge(&tally, &scripting.printers[i]->lister.tally);
        script_printer_free(scripting.printers[i]);
        vector_free(&scripting.records[i]);
    }
    struct health_facts facts = recording_facts(recording, &tally);
    struct health health = health_assess(&facts);
    health.stacks_unread = options->hide_stacks && !options->json;
    script_end(options, &health, sink);
    return health;
}
