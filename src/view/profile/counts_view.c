#include "view/profile/counts_view.h"

#include "base/text.h"

/* Marks a line whose count is exact, but whose ratio involves a count that was scaled for multiplexing. */
#define RATIO_MARK "(ratio to a scaled count)"

static const char *const state_names[] = {"counted", "not counted", "not supported", "not permitted"};

static const char *unit_of(const struct count *count)
{
    return attr_is_clock(&count->attr) ? "msec" : count->unit ?: "";
}

static char *value_text(const struct count *count, bool grouped)
{
    if (count->state != COUNTED)
        return text_format("<%s>", state_names[count->state]);
    if (*unit_of(count))
        return text_format("%.2f", count->value.mean / (attr_is_clock(&count->attr) ? 1e6 : 1));
    return grouped ? text_copy(GROUPED((uint64_t)(count->value.mean + 0.5)))
                   : text_format("%.0f", count->value.mean);
}

static double running_percent(const struct count *count)
{
    return count->enabled ? percent_of((double)count->running, (double)count->enabled) : 100;
}

static double spread_percent(const struct spread *spread)
{
    return percent_of(spread_error(spread), spread->mean);
}

void counts_print(const struct counts *counts, struct sink *sink)
{
    struct output *out = &sink->out;
    vector_each(count, &counts->list) {
        AUTO_FREE char *value = value_text(count, true);
        struct ratio ratio = counts_ratio(counts, count);
        if (counts->since_start)
            output_format(out, "%16.9f ", (double)counts->since_start / 1e9);
        output_format(out, "%18s %-4s ", value, unit_of(count));
        size_t start = out->size;
        output_printable(out, count->name);
        output_repeat(out, ' ', subtract_saturating(26, out->size - start));
        if (ratio.unit)
            output_format(out, " # %8.3f %-20s", ratio.value, ratio.unit);
        if (count->state == COUNTED && count->value.count > 1)
            output_format(out, " ( +-%6.2f%% )", spread_percent(&count->value));
        if (count_is_scaled(count))
            output_format(out, " (scaled from %.2f%% of the time)", running_percent(count));
        else if (ratio.is_scaled)
            output_text(out, " " RATIO_MARK);
        while (out->data[out->size - 1] == ' ')
            out->size--;
        output_char(out, '\n');
    }
}

void counts_print_times(const struct counts *counts, struct sink *sink)
{
    const struct spread *elapsed = &counts->elapsed;
    output_format(&sink->out, "\n%18.9f", elapsed->mean / 1e9);
    if (elapsed->count > 1)
        output_format(&sink->out, " +- %.9f seconds time elapsed ( +-%6.2f%%, %.0f runs )\n",
                      spread_error(elapsed) / 1e9, spread_percent(elapsed), elapsed->count);
    else
        output_text(&sink->out, " seconds time elapsed\n");
    if (counts->user_time.count > 0)
        output_format(&sink->out, "%18.9f seconds user\n%18.9f seconds sys\n", counts->user_time.mean / 1e9,
                      counts->system_time.mean / 1e9);
}

/*
 * Appends a field and its separator. A spreadsheet would take a field that begins with =, +, - or @ for a
 * formula, so such a field gets a leading apostrophe.
 */
static void put_text_field(struct output *out, const char *text, const char *separator)
{
    AUTO_OUTPUT struct output printable = {0};
    if (*text && strchr("=+-@", *text))
        output_char(&printable, '\'');
    output_printable(&printable, text);
    text = output_string(&printable);
    bool quoted = strstr(text, separator) || strchr(text, '"');
    output_text(out, quoted ? "\"" : "");
    for (; *text; text++)
        output_repeat(out, *text, *text == '"' ? 2 : 1);
    output_text(out, quoted ? "\"" : "");
    output_text(out, separator);
}

void counts_print_separated(const struct counts *counts, const char *separator, struct sink *sink)
{
    struct output *out = &sink->out;
    vector_each(count, &counts->list) {
        AUTO_FREE char *value = value_text(count, false);
        struct ratio ratio = counts_ratio(counts, count);
        if (counts->since_start)
            output_format(out, "%.9f%s", (double)counts->since_start / 1e9, separator);
        output_format(out, "%s%s", value, separator);
        put_text_field(out, unit_of(count), separator);
        put_text_field(out, count->name, separator);
        if (counts->elapsed.count > 1)
            output_format(out, "%.2f%%%s", count->value.count > 1 ? spread_percent(&count->value) : 0,
                          separator);
        output_format(out, "%.0f%s%.2f%s", (double)count->running / MAX(counts->elapsed.count, 1), separator,
                      running_percent(count), separator);
        if (ratio.unit)
            output_format(out, "%.3f", ratio.value);
        output_format(out, "%s%s%s\n", separator, ratio.unit ?: "",
                      ratio.is_scaled && !count_is_scaled(count) ? " " RATIO_MARK : "");
    }
}

static void count_to_json(const struct counts *counts, const struct count *count, struct json *json)
{
    struct ratio ratio = counts_ratio(counts, count);
    json_open_object(json, NULL);
    json_text(json, "name", count->name);
    json_text(json, "state", state_names[count->state]);
    if (count->state == COUNTED && !count->unit)
        json_number(json, "value", (uint64_t)(count->value.mean + 0.5));
    else
        json_real(json, "value", count->state == COUNTED ? count->value.mean : NAN);
    json_text(json, "unit", attr_is_clock(&count->attr) ? "ns" : count->unit);
    json_real(json, "stddev", count->state == COUNTED ? spread_deviation(&count->value) : NAN);
    json_number(json, "enabled_ns", count->enabled);
    json_number(json, "running_ns", count->running);
    json_bool(json, "scaled", count_is_scaled(count));
    json_real(json, "ratio", ratio.unit ? ratio.value : NAN);
    json_text(json, "ratio_unit", ratio.unit);
    json_bool(json, "ratio_scaled", ratio.is_scaled);
    json_close_object(json);
}

void counts_to_json(const struct counts *counts, struct json *json)
{
    if (counts->since_start)
        json_number(json, "time_ns", counts->since_start);
    json_number(json, "runs", (uint64_t)counts->elapsed.count);
    json_number(json, "elapsed_ns", (uint64_t)counts->elapsed.mean);
    if (counts->user_time.count > 0) {
        json_number(json, "user_ns", (uint64_t)counts->user_time.mean);
        json_number(json, "system_ns", (uint64_t)counts->system_time.mean);
    }
    json_open_array(json, "counters");
    vector_each(count, &counts->list)
        count_to_json(counts, count, json);
    json_close_array(json);
}
