#include "view/counts/perf_layout.h"

#include "base/text.h"
#include "view/counts/count_figures.h"

#include <locale.h>

/* The widths of perf's columns, and after how many intervals it repeats their headings. */
enum {
    VALUE_WIDTH = 18,
    NAME_WIDTH = 32,
    CGROUP_WIDTH = 16,
    METRIC_WIDTH = 38,
    COMMAND_WIDTH = 16,
    TID_WIDTH = 7
};
enum { INTERVALS_PER_HEADING = 26 };

static const struct {
    const char *key; /* in JSON, and in the heading of intervals */
    int width;
} scope_columns[] = {
    [SPLIT_BY_THREAD] = {.key = "thread"},
    [SPLIT_BY_CPU] = {.key = "cpu", .width = 6},
    [SPLIT_BY_CORE] = {.key = "core", .width = 18},
    [SPLIT_BY_DIE] = {.key = "die", .width = 12},
    [SPLIT_BY_SOCKET] = {.key = "socket", .width = 6},
};

const char *perf_state_name(enum count_state state)
{
    return count_state_name(state == COUNT_FORBIDDEN ? COUNT_UNSUPPORTED : state);
}

/* perf's words for a percentage, where they are more specific than ours; or NULL. */
static const char *specific_unit(const struct perf_event_attr *attr)
{
    static const char *const caches[] = {"of all L1-dcache accesses", "of all L1-icache accesses",
                                         "of all LL-cache accesses", "of all dTLB cache accesses",
                                         "of all iTLB cache accesses"};
    uint32_t config = (uint32_t)attr->config;
    if (attr->type == PERF_TYPE_HW_CACHE && (uint8_t)config < COUNT_OF(caches))
        return caches[(uint8_t)config];
    if (attr->type == PERF_TYPE_HARDWARE && config == PERF_COUNT_HW_STALLED_CYCLES_FRONTEND)
        return "frontend cycles idle";
    if (attr->type == PERF_TYPE_HARDWARE && config == PERF_COUNT_HW_STALLED_CYCLES_BACKEND)
        return "backend cycles idle";
    return NULL;
}

struct perf_metric perf_metric_of(const struct counts *counts, struct count_row row)
{
    struct ratio ratio = counts_ratio(counts, row);
    const char *unit = ratio.unit ?: "", *of_what = text_after(unit, "% ");
    if (of_what)
        unit = specific_unit(&row.count->attr) ?: of_what;
    return (struct perf_metric){.value = ratio.value,
                                .unit = unit,
                                .places = of_what || text_equal(unit, "insn per cycle") ? 2 : 3,
                                .is_percent = of_what};
}

static void put_padded(struct output *out, const char *text, size_t width)
{
    size_t start = out->size;
    output_printable(out, text);
    output_repeat(out, ' ', subtract_saturating(width, out->size - start));
}

static void put_scope(struct output *out, const struct counts *counts, struct count_row row)
{
    AUTO_FREE char *label = scope_label(counts, row.scope);
    if (counts->split == SPLIT_BY_THREAD) {
        output_repeat(out, ' ', subtract_saturating(COMMAND_WIDTH, strlen(row.scope->name)));
        output_printable(out, row.scope->name);
        output_format(out, "-%-*d ", TID_WIDTH, row.scope->number);
    } else if (counts->split) {
        output_format(out, "%-*s ", scope_columns[counts->split].width, label);
    }
    if (split_groups_cpus(counts->split))
        output_format(out, "%4zu ", row.count->cpus);
}

/* `grouping` is the user's locale, or 0 for plain digits. */
static void put_value(struct output *out, const struct count *count, locale_t grouping)
{
    if (count->state != COUNTED) {
        AUTO_FREE char *state = text_format("<%s>", perf_state_name(count->state));
        output_format(out, "%*s ", VALUE_WIDTH, state);
        return;
    }
    locale_t before = uselocale(grouping);
    output_format(out, "%'*.*f ", VALUE_WIDTH, count_places(count), count_value(count));
    uselocale(before);
}

static void put_metric(struct output *out, struct perf_metric metric)
{
    size_t start = out->size;
    if (*metric.unit && metric.places == 2)
        output_format(out, " # %7.2f%c %s", metric.value, metric.is_percent ? '%' : ' ', metric.unit);
    else if (*metric.unit)
        output_format(out, " # %8.3f %s", metric.value, metric.unit);
    output_repeat(out, ' ', subtract_saturating(METRIC_WIDTH, out->size - start));
}

static void put_spread(struct output *out, const struct spread *spread)
{
    if (spread_percent(spread) > 0)
        output_format(out, "  ( +-%6.2f%% )", spread_percent(spread));
}

static void put_interval_heading(struct output *out, enum count_split split, int unit_width)
{
    output_format(out, "#%15s", "time");
    if (split == SPLIT_BY_THREAD)
        output_format(out, " %*s-%-*s", COMMAND_WIDTH, "comm", TID_WIDTH, "pid");
    else if (split)
        output_format(out, " %-*s%s", scope_columns[split].width, scope_columns[split].key,
                      split_groups_cpus(split) ? " cpus" : "");
    output_format(out, " %*s %*s events\n", VALUE_WIDTH, "counts", unit_width, "unit");
}

static void put_heading(struct output *out, const char *subject, size_t runs)
{
    output_text(out, "\n Performance counter stats for ");
    output_printable(out, subject);
    if (runs > 1)
        output_format(out, " (%zu runs)", runs);
    output_text(out, ":\n\n");
}

static void put_times(struct output *out, const struct counts *counts, bool has_run_table)
{
    const struct spread *elapsed = &counts->elapsed;
    if (elapsed->count > 1) {
        /* Two more digits are shown than the standard error leaves certain. */
        double error = spread_error(elapsed) / 1e9;
        int places = 2 + (error < 1 ? (int)ceil(-log10(MAX(error, 1e-7))) : 0);
        if (has_run_table)
            output_run_table(out, counts, places);
        output_format(out, " %17.*f +- %.*f seconds time elapsed", places, elapsed->mean / 1e9, places,
                      error);
        put_spread(out, elapsed);
    } else {
        output_format(out, " %17.9f seconds time elapsed", elapsed->mean / 1e9);
        if (counts->user_time.count > 0)
            output_format(out, "\n\n %17.9f seconds user\n %17.9f seconds sys\n",
                          counts->user_time.mean / 1e9, counts->system_time.mean / 1e9);
    }
    output_text(out, "\n\n");
}

void perf_layout_print_text(const struct counts_printer *printer, const struct counts *counts)
{
    struct output *out = &printer->sink->out;
    struct count_row row;
    int unit_width = 0;
    bool has_rows = false;
    for (size_t position = 0; counts_next_row(counts, &position, &row); has_rows = true)
        unit_width = MAX(unit_width, (int)strlen(count_unit(row.count)));
    if (!counts->since_start)
        put_heading(out, printer->subject, counts->run_times.count);
    else if (printer->intervals % INTERVALS_PER_HEADING == 0)
        put_interval_heading(out, counts->split, unit_width);
    locale_t grouping = printer->groups_digits ? newlocale(LC_NUMERIC_MASK, "", (locale_t)0) : (locale_t)0;
    for (size_t position = 0; counts_next_row(counts, &position, &row);) {
        if (counts->since_start) {
            output_seconds(out, counts->since_start, 6, 9);
            output_char(out, ' ');
        }
        put_scope(out, counts, row);
        put_value(out, row.count, grouping);
        output_format(out, "%-*s ", unit_width, count_unit(row.count));
        put_padded(out, row.count->name, NAME_WIDTH);
        if (printer->cgroup) {
            output_char(out, ' ');
            put_padded(out, printer->cgroup, CGROUP_WIDTH);
        }
        put_metric(out, perf_metric_of(counts, row));
        put_spread(out, &row.count->value);
        if (row.count->running < row.count->enabled)
            output_format(out, "  (%.2f%%)", count_running_percent(row.count));
        output_char(out, '\n');
    }
    if (grouping)
        freelocale(grouping);
    if (counts->since_start)
        return;
    output_text(out, has_rows ? "\n" : "");
    put_times(out, counts, printer->has_run_table);
}

/* perf's JSON has its own spacing, and some parsers match it literally. */
static void put_text_member(struct output *out, const char *key, const char *text)
{
    output_format(out, "\"%s\" : ", key);
    output_json_string(out, text, strlen(text));
    output_text(out, ", ");
}

static void put_json_row(const struct counts_printer *printer, const struct counts *counts,
                         struct count_row row)
{
    struct output *out = &printer->sink->out;
    const struct count *count = row.count;
    output_char(out, '{');
    if (counts->since_start)
        output_format(out, "\"interval\" : %.9f, ", (double)counts->since_start / 1e9);
    if (counts->split) {
        AUTO_FREE char *label = counts->split == SPLIT_BY_CPU ? text_format("%d", row.scope->number)
                                                              : scope_label(counts, row.scope);
        put_text_member(out, scope_columns[counts->split].key, label);
    }
    if (split_groups_cpus(counts->split))
        output_format(out, "\"aggregate-number\" : %zu, ", count->cpus);
    if (count->state == COUNTED)
        output_format(out, "\"counter-value\" : \"%f\", ", count_value(count));
    else
        output_format(out, "\"counter-value\" : \"<%s>\", ", perf_state_name(count->state));
    put_text_member(out, "unit", count_unit(count));
    put_text_member(out, "event", count->name);
    if (printer->cgroup)
        put_text_member(out, "cgroup", printer->cgroup);
    if (counts->elapsed.count > 1)
        output_format(out, "\"variance\" : %.2f, ", spread_percent(&count->value));
    struct perf_metric metric = perf_metric_of(counts, row);
    output_format(out,
                  "\"event-runtime\" : %llu, \"pcnt-running\" : %.2f, \"metric-value\" : %f, \"metric-unit\" "
                  ": \"%s\"}\n",
                  (unsigned long long)count_running_time(counts, count), count_running_percent(count),
                  metric.value, metric.unit);
}

void perf_layout_print_json(const struct counts_printer *printer, const struct counts *counts)
{
    struct count_row row;
    for (size_t position = 0; counts_next_row(counts, &position, &row);)
        put_json_row(printer, counts, row);
}
