#include "view/counts/counts_view.h"

#include "base/text.h"
#include "view/counts/count_figures.h"
#include "view/counts/perf_layout.h"
#include "view/output/health_view.h"

/* Marks a line whose count is exact, but whose ratio involves a count that was scaled for multiplexing. */
#define RATIO_MARK "(ratio to a scaled count)"

static char *value_text(const struct counts_printer *printer, const struct count *count)
{
    if (count->state != COUNTED)
        return text_format("<%s>",
                           (printer->has_perf_layout ? perf_state_name : count_state_name)(count->state));
    if (printer->form == COUNTS_AS_TEXT && printer->groups_digits && !count_places(count))
        return text_copy(GROUPED((uint64_t)(count_value(count) + 0.5)));
    return text_format("%.*f", count_places(count), count_value(count));
}

/* Appends the scope's label, and returns its width in columns. */
static size_t put_label(struct output *out, const struct counts *counts, const struct count_scope *scope)
{
    AUTO_FREE char *label = scope_label(counts, scope);
    size_t start = out->size;
    output_printable(out, label);
    return text_width(output_string(out) + start, out->size - start);
}

static void print_text_rows(const struct counts_printer *printer, const struct counts *counts)
{
    struct output *out = &printer->sink->out;
    AUTO_OUTPUT struct output labels = {0};
    size_t label_width = 0, name_width = 26;
    struct count_row row;
    for (size_t position = 0; counts_next_row(counts, &position, &row); labels.size = 0) {
        size_t width = put_label(&labels, counts, row.scope);
        label_width = MAX(label_width, width);
        name_width = MAX(name_width, strlen(row.count->name));
    }
    for (size_t position = 0; counts_next_row(counts, &position, &row);) {
        const struct count *count = row.count;
        AUTO_FREE char *value = value_text(printer, count);
        struct ratio ratio = counts_ratio(counts, row);
        if (counts->since_start)
            output_format(out, "%16.9f ", (double)counts->since_start / 1e9);
        output_repeat(out, ' ', label_width - put_label(out, counts, row.scope));
        if (split_groups_cpus(counts->split))
            output_format(out, " %3zu CPU%-1s", count->cpus, PLURAL(count->cpus));
        output_format(out, "%18s %-4s ", value, count_unit(count));
        size_t start = out->size;
        output_printable(out, count->name);
        output_repeat(out, ' ', subtract_saturating(name_width, out->size - start));
        if (ratio.unit)
            output_format(out, " # %8.3f %-20s", ratio.value, ratio.unit);
        if (count->state == COUNTED && count->value.count > 1)
            output_format(out, " ( +-%6.2f%% )", spread_percent(&count->value));
        if (count_is_scaled(count))
            output_format(out, " (scaled from %.2f%% of the time)", count_running_percent(count));
        else if (ratio.is_scaled)
            output_text(out, " " RATIO_MARK);
        while (out->data[out->size - 1] == ' ')
            out->size--;
        output_char(out, '\n');
    }
}

static void print_text_times(const struct counts_printer *printer, const struct counts *counts)
{
    struct output *out = &printer->sink->out;
    const struct spread *elapsed = &counts->elapsed;
    if (printer->has_run_table)
        output_run_table(out, counts, 9);
    output_format(out, "%18.9f", elapsed->mean / 1e9);
    if (elapsed->count > 1) {
        struct run_time_range range = counts_time_range(counts);
        output_format(out, " +- %.9f seconds time elapsed ( +-%6.2f%%, %.0f runs )\n",
                      spread_error(elapsed) / 1e9, spread_percent(elapsed), elapsed->count);
        output_format(out, "%18.9f seconds median, from %.9f to %.9f\n", (double)range.median / 1e9,
                      (double)range.least / 1e9, (double)range.most / 1e9);
    } else {
        output_text(out, " seconds time elapsed\n");
    }
    if (counts->counted_time.mean < elapsed->mean)
        output_format(out, "%18.9f seconds with counting enabled\n", counts->counted_time.mean / 1e9);
    if (counts->user_time.count > 0)
        output_format(out, "%18.9f seconds user\n%18.9f seconds sys\n%18.1f MB peak memory\n",
                      counts->user_time.mean / 1e9, counts->system_time.mean / 1e9,
                      (double)counts->peak_memory / 1e6);
}

static void print_text(const struct counts_printer *printer, const struct counts *counts)
{
    struct output *out = &printer->sink->out;
    if (counts->since_start) {
        print_text_rows(printer, counts);
        return;
    }
    output_char(out, '\n');
    size_t start = out->size;
    print_text_rows(printer, counts);
    output_text(out, out->size > start ? "\n" : "");
    print_text_times(printer, counts);
}

/*
 * Appends a field and its separator. A spreadsheet would take a field that begins with =, +, - or @ for a
 * formula, so such a field gets a leading apostrophe.
 */
static void put_text_field(struct output *out, const char *text, const char *separator, bool may_quote)
{
    AUTO_OUTPUT struct output printable = {0};
    if (*text && strchr("=+-@", *text))
        output_char(&printable, '\'');
    output_printable(&printable, text);
    text = output_string(&printable);
    bool quoted = may_quote && (strstr(text, separator) || strchr(text, '"'));
    output_text(out, quoted ? "\"" : "");
    for (; *text; text++)
        output_repeat(out, *text, quoted && *text == '"' ? 2 : 1);
    output_text(out, quoted ? "\"" : "");
    output_text(out, separator);
}

/* The last two fields: the ratio and its unit. */
static void put_ratio_fields(const struct counts_printer *printer, const struct counts *counts,
                             struct count_row row)
{
    struct output *out = &printer->sink->out;
    struct ratio ratio = counts_ratio(counts, row);
    if (!ratio.unit) {
        output_text(out, printer->separator);
    } else if (printer->has_perf_layout) {
        struct perf_metric metric = perf_metric_of(counts, row);
        output_format(out, "%.*f%s%s", metric.places, metric.value, printer->separator, metric.unit);
    } else {
        output_format(out, "%.3f%s%s%s", ratio.value, printer->separator, ratio.unit,
                      ratio.is_scaled && !count_is_scaled(row.count) ? " " RATIO_MARK : "");
    }
}

static void print_separated(const struct counts_printer *printer, const struct counts *counts)
{
    struct output *out = &printer->sink->out;
    const char *separator = printer->separator;
    struct count_row row;
    for (size_t position = 0; counts_next_row(counts, &position, &row);) {
        const struct count *count = row.count;
        AUTO_FREE char *value = value_text(printer, count);
        AUTO_FREE char *label = scope_label(counts, row.scope);
        if (counts->since_start) {
            output_seconds(out, counts->since_start, printer->has_perf_layout ? 6 : 1, 9);
            output_text(out, separator);
        }
        if (counts->split)
            put_text_field(out, label, separator, true);
        if (split_groups_cpus(counts->split))
            output_format(out, "%zu%s", count->cpus, separator);
        output_format(out, "%s%s", value, separator);
        put_text_field(out, count_unit(count), separator, true);
        /*
         * perf does not quote a name such as cpu/event=1,umask=2/, and its parsers look for what they gave.
         */
        put_text_field(out, count->name, separator, !printer->has_perf_layout);
        if (printer->has_perf_layout && printer->cgroup)
            put_text_field(out, printer->cgroup, separator, true);
        if (counts->elapsed.count > 1)
            output_format(out, "%.2f%%%s", spread_percent(&count->value), separator);
        output_format(out, "%llu%s%.2f%s", (unsigned long long)count_running_time(counts, count), separator,
                      count_running_percent(count), separator);
        put_ratio_fields(printer, counts, row);
        output_char(out, '\n');
    }
}

static void count_to_json(const struct counts *counts, struct count_row row, struct json *json)
{
    const struct count *count = row.count;
    struct ratio ratio = counts_ratio(counts, row);
    json_open_object(json, NULL);
    if (counts->split) {
        AUTO_FREE char *label = scope_label(counts, row.scope);
        json_text(json, "scope", label);
    }
    if (counts->split == SPLIT_BY_THREAD)
        json_signed(json, "tid", row.scope->number);
    else if (counts->split == SPLIT_BY_CPU)
        json_signed(json, "cpu", row.scope->number);
    else if (counts->split)
        json_number(json, "cpus", count->cpus);
    json_text(json, "name", count->name);
    json_text(json, "state", count_state_name(count->state));
    if (count->state == COUNTED && !count->has_fraction)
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

/* Writes members of the object that is open. */
static void counts_to_json(const struct counts *counts, struct json *json)
{
    if (counts->since_start)
        json_number(json, "time_ns", counts->since_start);
    json_number(json, "runs", (uint64_t)counts->elapsed.count);
    json_number(json, "elapsed_ns", (uint64_t)counts->elapsed.mean);
    json_number(json, "counted_ns", (uint64_t)counts->counted_time.mean);
    if (counts->user_time.count > 0) {
        json_number(json, "user_ns", (uint64_t)counts->user_time.mean);
        json_number(json, "system_ns", (uint64_t)counts->system_time.mean);
        json_number(json, "peak_memory_bytes", counts->peak_memory);
    }
    json_open_array(json, "counters");
    struct count_row row;
    for (size_t position = 0; counts_next_row(counts, &position, &row);)
        count_to_json(counts, row, json);
    json_close_array(json);
}

static void run_times_to_json(const struct counts *totals, struct json *json)
{
    struct run_time_range range = counts_time_range(totals);
    json_real(json, "elapsed_stddev_ns", round(spread_deviation(&totals->elapsed)));
    json_number(json, "elapsed_min_ns", range.least);
    json_number(json, "elapsed_median_ns", range.median);
    json_number(json, "elapsed_max_ns", range.most);
    json_open_array(json, "elapsed_runs_ns");
    vector_each(time, &totals->run_times)
        json_number(json, NULL, *time);
    json_close_array(json);
}

static bool is_one_json_object(const struct counts_printer *printer)
{
    return printer->form == COUNTS_AS_JSON && !printer->has_perf_layout;
}

static struct json *open_json_object(struct counts_printer *printer)
{
    printer->json.sink = printer->sink;
    json_open_object(&printer->json, NULL);
    return &printer->json;
}

/* Prints in any form that consists of lines. */
static void print_lines(const struct counts_printer *printer, const struct counts *counts)
{
    if (printer->form == COUNTS_AS_SEPARATED_VALUES)
        print_separated(printer, counts);
    else if (printer->form == COUNTS_AS_JSON)
        perf_layout_print_json(printer, counts);
    else
        (printer->has_perf_layout ? perf_layout_print_text : print_text)(printer, counts);
}

void counts_print_interval(struct counts_printer *printer, const struct counts *interval)
{
    if (is_one_json_object(printer)) {
        if (!printer->intervals)
            json_open_array(open_json_object(printer), "intervals");
        counts_to_json(interval, open_json_object(printer));
        json_close_object(&printer->json);
    } else {
        print_lines(printer, interval);
    }
    printer->intervals++;
}

void counts_print_totals(struct counts_printer *printer, const struct counts *totals,
                         const struct health *health)
{
    if (!is_one_json_object(printer)) {
        if (!printer->intervals)
            print_lines(printer, totals);
        return;
    }
    struct json *json = printer->intervals ? &printer->json : open_json_object(printer);
    if (printer->intervals)
        json_close_array(json);
    counts_to_json(totals, json);
    run_times_to_json(totals, json);
    json_number(json, "warmup_runs", printer->warm_ups);
    health_to_json(health, json);
    json_close_object(json);
    json_end_line(json);
}

void counts_print_note(const struct counts_printer *printer, const char *note)
{
    struct output *out = &printer->sink->out;
    if (printer->form == COUNTS_AS_JSON) {
        output_text(out, "{\"note\" : ");
        output_json_string(out, note, strlen(note));
        output_text(out, "}\n");
    } else {
        output_text(out, "# ");
        output_printable(out, note);
        output_char(out, '\n');
    }
}
