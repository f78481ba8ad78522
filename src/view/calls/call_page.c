#include "view/calls/call_page.h"

#include "view/calls/call_summary.h"
#include "view/page/page.h"

#include <page_calls_script.h>

/* Writes all spans as one flat array of numbers, in the order that page/calls.js unpacks. */
static void spans_to_json(const struct call_timeline *timeline, struct json *json)
{
    json_open_array(json, "spans");
    vector_each(span, &timeline->spans) {
        const uint64_t fields[] = {span->start,   span->width,       span->interrupts, span->sleep,
                                   span->name,    span->thread,      span->row,        span->interrupt,
                                   span->context, span->is_measured, span->duration};
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            json_number(json, NULL, fields[i]);
    }
    json_close_array(json);
}

void call_page_print(struct call_summary *summary, const struct call_timeline *timeline, const char *title,
                     struct sink *sink)
{
    CLEANUP(health_free) struct health health = calls_health(summary->source);
    if (timeline->shortest)
        health_add_note(
            &health,
            "The timeline leaves out calls and interrupts shorter than %s, but the tables count them. "
            "To see them, select fewer calls with --function or --tid.",
            DURATION(timeline->shortest));
    struct json json = page_begin(sink, title, &health);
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
        json_open_object(&json, NULL);
        call_thread_to_json(thread, &json);
        json_close_object(&json);
    }
    json_close_array(&json);
    spans_to_json(timeline, &json);
    page_end(&json, page_calls_script);
}
