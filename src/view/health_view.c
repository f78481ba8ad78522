#include "view/health_view.h"

static void add_count(struct output *out, uint64_t count, const char *what, bool *any)
{
    if (count)
        output_format(out, ", %s %s", GROUPED(count), what);
    *any |= count != 0;
}

void health_summarise(const struct health *health, struct output *out)
{
    output_format(out, "Health: %s. %s samples", health->notes.count ? "see below" : "good",
                  GROUPED(health->samples));
    if (health->expected_samples)
        output_format(out, " (%s expected)", GROUPED(health->expected_samples));
    bool any = false;
    add_count(out, health->lost, "lost", &any);
    add_count(out, health->throttles, "throttles", &any);
    add_count(out, health->cut_stacks, "cut stacks", &any);
    add_count(out, health->unnamed, "unnamed", &any);
    output_text(out, any                     ? "."
                     : health->stacks_unread ? "; none lost or unnamed."
                                             : "; none lost, cut or unnamed.");
}

void health_print(const struct health *health, struct sink *sink, const char *prefix)
{
    AUTO_OUTPUT struct output summary = {0};
    health_summarise(health, &summary);
    if (health->notes.count)
        sink_style(sink, STYLE_WARNING);
    sink_paragraph(sink, prefix, output_string(&summary));
    AUTO_FREE char *indented = text_format("%s  ", prefix);
    vector_each(note, &health->notes)
        sink_paragraph(sink, indented, *note);
    if (health->notes.count)
        sink_style(sink, STYLE_PLAIN);
}

void health_to_json(const struct health *health, struct json *json)
{
    json_open_object(json, "health");
    json_number(json, "samples", health->samples);
    json_number(json, "lost", health->lost);
    json_number(json, "throttles", health->throttles);
    json_number(json, "cut_stacks", health->cut_stacks);
    json_number(json, "unnamed", health->unnamed);
    json_bool(json, "complete", health->complete);
    if (health->cpu_time) {
        json_number(json, "cpu_ns", health->cpu_time);
        json_number(json, "expected_samples", health->expected_samples);
    }
    json_texts(json, "notes", &health->notes);
    json_close_object(json);
}
