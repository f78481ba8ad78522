#include "view/calls/call_page.h"

#include "view/calls/call_summary.h"
#include "view/page/page.h"

#include <page_calls_script.h>

/* A span's flags. page/calls/trace.js has the same values. */
enum { IS_MEASURED = 1, IS_SLOWEST = 2, HAS_TIME = 4 };

/* Writes all spans as one flat array of numbers, in the order that page/calls/trace.js unpacks. */
static void spans_to_json(const struct call_timeline *timeline, struct json *json)
{
    uint64_t origin = timeline->origin == NO_TIME ? 0 : timeline->origin;
    uint64_t epoch = page_add_epoch(json, origin);
    json_open_array(json, "spans");
    vector_each(span, &timeline->spans) {
        json_number(json, NULL, MAX(span->start, origin) - epoch);
        json_number(json, NULL, span->width);
        json_number(json, NULL, subtract_saturating(span->start, span->time));
        json_number(json, NULL, span->duration);
        json_number(json, NULL, span->interrupts);
        json_number(json, NULL, span->sleep);
        json_number(json, NULL, span->name);
        json_number(json, NULL, span->thread);
        json_signed(json, NULL, span->cpu);
        json_number(json, NULL, span->row);
        json_number(json, NULL, span->interrupt);
        json_number(json, NULL, span->context);
        json_number(json, NULL,
                    (span->is_measured ? IS_MEASURED : 0) | (span->is_slowest ? IS_SLOWEST : 0) |
                        (span->time != NO_TIME ? HAS_TIME : 0));
        sink_spill(json->sink);
    }
    json_close_array(json);
}

static void describe_texts(const char *option, const text_list *texts, struct output *out)
{
    vector_each(text, texts)
        output_format(out, "%s%s", text == texts->items ? option : ",", *text);
}

static void describe_numbers(const char *option, const int_vector *numbers, struct output *out)
{
    vector_each(number, numbers)
        output_format(out, "%s%d", number == numbers->items ? option : ",", *number);
}

/* Writes the options that select calls, each after a space. */
static void describe_selection(const struct call_selection *selection, struct output *out)
{
    describe_texts(" --function ", &selection->functions, out);
    describe_texts(" --comms ", &selection->comms, out);
    describe_numbers(" --tid ", &selection->tids, out);
    describe_numbers(" --cpu ", &selection->cpus, out);
    if (selection->max_depth)
        output_format(out, " --depth %s", GROUPED(selection->max_depth));
    if (selection->min_duration)
        output_format(out, " --min-duration %s", DURATION(selection->min_duration));
    if (selection->no_interrupts)
        output_text(out, " --no-irqs");
}

static void note_dropped_spans(const struct call_timeline *timeline, struct health *health)
{
    const char *remedy = "To see them, select fewer calls with --function or --tid.";
    if (timeline->shortest)
        health_add_note(health,
                        "The timeline leaves out calls and interrupts shorter than %s, except the slowest of "
                        "each name, but the tables count them. %s",
                        DURATION(timeline->shortest), remedy);
    if (timeline->lacks_latest)
        health_add_note(health,
                        "The timeline leaves out the calls after the first %s, except the first of each "
                        "name, but the tables count them. %s",
                        GROUPED(MOST_SPANS), remedy);
}

void call_page_print(struct call_summary *summary, const struct call_timeline *timeline,
                     const struct call_selection *selection, const char *title, struct sink *sink)
{
    CLEANUP(health_free) struct health health = calls_health(summary->source);
    note_dropped_spans(timeline, &health);
    struct json json = page_begin(sink, title, &health);
    AUTO_OUTPUT struct output text = {0};
    describe_selection(selection, &text);
    json_text(&json, "filters", text.size ? output_string(&text) + 1 : NULL);
    json_bool(&json, "has_calls", summary->source->account.has_calls);
    json_bool(&json, "has_durations", summary->source->account.has_durations);
    call_summary_to_json(summary, &json);
    page_describe_columns(&json, "function_columns", call_function_columns);
    page_describe_columns(&json, "interrupt_columns", call_interrupt_columns);
    json_bool(&json, "has_timestamps", timeline->origin != NO_TIME);
    json_open_array(&json, "names");
    vector_each(name, &summary->source->names)
        json_text(&json, NULL, name->text);
    json_close_array(&json);
    json_open_array(&json, "threads");
    vector_each(thread, &summary->source->threads) {
        text.size = 0;
        output_call_thread(&text, thread);
        json_text(&json, NULL, output_string(&text));
    }
    json_close_array(&json);
    spans_to_json(timeline, &json);
    page_end(&json, page_calls_script);
}
