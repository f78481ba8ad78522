#include "view/output/health_view.h"

static void add_count(struct output *out, uint64_t count, const char *what, bool *any)
{
    if (count)
        output_format(out, ", %s %s", GROUPED(count), what);
    *any |= count != 0;
}

static void add_times(const struct health *health, struct output *out)
{
    if (health->cpu_time)
        output_format(out, " for %s of CPU time", DURATION(health->cpu_time));
    if (health->elapsed_time)
        output_format(out, " in %s elapsed", DURATION(health->elapsed_time));
    if (health->waiting)
        output_text(out, health->waiting == MOSTLY_RUNNABLE ? ", mostly waiting for a free CPU"
                                                            : ", mostly waiting");
}

void health_summarise(const struct health *health, struct output *out)
{
    const char *verdict = health->lacks_totals ? "" : "good. ";
    if (health->notes.count)
        verdict = "see below. ";
    output_format(out, "Health: %s%s %s%s", verdict, GROUPED(health->samples),
                  health->counted_thing ?: "sample", PLURAL(health->samples));
    if (health->expected_samples)
        output_format(out, " (%s expected)", GROUPED(health->expected_samples));
    add_times(health, out);
    bool any = false;
    add_count(out, health->lost, "lost", &any);
    add_count(out, health->throttles, health->throttles == 1 ? "throttle" : "throttles", &any);
    add_count(out, health->cut_stacks, health->cut_stacks == 1 ? "truncated stack" : "truncated stacks",
              &any);
    add_count(out, health->unnamed, "unnamed", &any);
    add_count(out, health->not_captured, "without their Python frames", &any);
    if (any)
        output_char(out, '.');
    else if (health->counted_thing)
        output_text(out, "; none lost.");
    else if (health->is_imported)
        output_text(out, "; none unnamed.");
    else
        output_text(out,
                    health->stacks_unread ? "; none lost or unnamed." : "; none lost, truncated or unnamed.");
    if (health->lacks_totals)
        output_text(out, health->cpu_time
                             ? " Time not checked: the samples cannot be compared with the totals."
                             : " Time not checked: the input has no totals.");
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
    vector_each(remark, &health->remarks)
        sink_paragraph(sink, indented, *remark);
}

static void unseen_to_json(const struct health *health, struct json *json)
{
    json_open_array(json, "unseen");
    for (enum unseen_reason reason = 0; reason < UNSEEN_REASONS; reason++) {
        if (!health->unseen[reason])
            continue;
        json_open_object(json, NULL);
        json_text(json, "reason", unseen_reason_name(reason));
        json_number(json, "ns", health->unseen[reason]);
        json_close_object(json);
    }
    json_close_array(json);
}

void health_to_json(const struct health *health, struct json *json)
{
    json_open_object(json, "health");
    if (health->lacks_totals && !health->notes.count)
        json_text(json, "good", NULL);
    else
        json_bool(json, "good", !health->notes.count);
    json_number(json, "samples", health->samples);
    json_number(json, "lost", health->lost);
    json_number(json, "throttles", health->throttles);
    json_number(json, "cut_stacks", health->cut_stacks);
    json_number(json, "unnamed", health->unnamed);
    if (health->not_captured)
        json_number(json, "not_captured", health->not_captured);
    json_bool(json, "complete", health->complete);
    if (health->cpu_time) {
        json_number(json, "cpu_ns", health->cpu_time);
        json_number(json, "expected_samples", health->expected_samples);
    }
    if (health->elapsed_time)
        json_number(json, "elapsed_ns", health->elapsed_time);
    else
        json_text(json, "elapsed_ns", NULL);
    unseen_to_json(health, json);
    json_open_array(json, "notes");
    vector_each(note, &health->notes)
        json_text(json, NULL, *note);
    vector_each(remark, &health->remarks)
        json_text(json, NULL, *remark);
    json_close_array(json);
    json_close_object(json);
}
