#include "view/script/trace_script.h"

#include "view/script/script.h"

struct scripting {
    struct trace_layout layout;
    struct listing listing;
    struct script_plan plan;
    struct ordered_writer writer;
    size_t earlier_jobs;
    struct trace_printer *printers[MOST_WORKERS];
};

static void print_job(void *context, unsigned worker, size_t job)
{
    struct scripting *scripting = context;
    const struct listing *listing = &scripting->listing;
    struct trace_printer *printer = scripting->printers[worker] =
        scripting->printers[worker] ?: trace_printer_new(&scripting->layout, &scripting->plan);
    for (size_t i = job ? listing->job_ends.items[job - 1] : 0;
         i < listing->job_ends.items[job] && !scripting->writer.failure; i++) {
        const struct listing_item *item = &listing->items.items[i];
        if (item->slice.first)
            trace_print_slice(printer, &item->slice, item->state);
        else
            script_print_record(printer->script, &item->record);
    }
    ordered_write(&scripting->writer, scripting->earlier_jobs + job, &printer->script->out, true);
}

static void print_all(struct scripting *scripting)
{
    struct listing *listing = &scripting->listing;
    bool in_order =
        scripting->layout.synthesis.needs_stacks || script_has_relative_times(scripting->plan.options);
    for (; !scripting->writer.failure && listing_next(listing);
         scripting->earlier_jobs += listing->job_ends.count)
        script_run_jobs(in_order, listing->job_ends.count, print_job, scripting);
}

struct health trace_script_print(struct pt_trace *trace, const struct script_options *options,
                                 const struct itrace_options *itrace, struct sink *sink)
{
    struct scripting scripting = {.writer = {.descriptor = sink->descriptor, .skip = options->json}};
    script_plan_init(&scripting.plan, trace->recording, options);
    script_begin(options, sink);
    trace_layout_init(&scripting.layout, trace, options, itrace);
    listing_init(&scripting.listing, trace, itrace, options->filter,
                 options->shown_records && !options->json);
    print_all(&scripting);
    listing_stop(&scripting.listing);
    script_plan_free(&scripting.plan);
    sink->failure = sink->failure ?: scripting.writer.failure;

    CLEANUP(sample_tally_free) struct sample_tally tally = {0};
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        if (scripting.printers[i])
            sample_tally_merge(&tally, &scripting.printers[i]->script->lister.tally);
        trace_printer_free(scripting.printers[i]);
    }
    struct health_facts facts = recording_facts(trace->recording, &tally);
    struct health health = health_assess(&facts);
    listing_add_notes(&scripting.listing, &health);
    listing_free(&scripting.listing);
    trace_layout_free(&scripting.layout);
    script_end(options, &health, sink);
    return health;
}
