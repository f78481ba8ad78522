#include "view/counts/count_figures.h"

#include <stdio.h>

const char *count_state_name(enum count_state state)
{
    static const char *const names[] = {"counted", "not counted", "not supported", "not permitted"};
    return names[state];
}

const char *count_unit(const struct count *count)
{
    return attr_is_clock(&count->attr) ? "msec" : count->unit ?: "";
}

double count_value(const struct count *count)
{
    return count->value.mean / (attr_is_clock(&count->attr) ? 1e6 : 1);
}

int count_places(const struct count *count)
{
    return attr_is_clock(&count->attr) || count->has_fraction ? 2 : 0;
}

double count_running_percent(const struct count *count)
{
    return count->enabled ? percent_of((double)count->running, (double)count->enabled) : 100;
}

uint64_t count_running_time(const struct counts *counts, const struct count *count)
{
    return count->running / (uint64_t)MAX(counts->elapsed.count, 1);
}

double spread_percent(const struct spread *spread)
{
    return spread->count > 1 ? percent_of(spread_error(spread), spread->mean) : 0;
}

char *scope_label(const struct counts *counts, const struct count_scope *scope)
{
    if (counts->split == SPLIT_BY_THREAD)
        return text_format("%s-%d", scope->name, scope->number);
    return counts->split == SPLIT_BY_CPU ? text_format("CPU%d", scope->number) : text_copy(scope->name ?: "");
}

void output_run_table(struct output *out, const struct counts *counts, int places)
{
    /* A run's bar has one mark, and another for each 5% by which it is off the mean, as in perf. */
    enum { PERCENT_PER_MARK = 5, LONGEST_BAR = 60, TIME_WIDTH = 18 };
    double mean = counts->elapsed.mean / 1e9;
    int indent = MAX(TIME_WIDTH - snprintf(NULL, 0, "%.*f", places, mean), 1);
    output_format(out, "%*s# Table of individual measurements:\n", indent, "");
    vector_each(time, &counts->run_times) {
        double seconds = (double)*time / 1e9;
        double marks = 1 + percent_of(fabs(seconds - mean), seconds) / PERCENT_PER_MARK;
        output_format(out, "%*.*f (%+.*f) ", TIME_WIDTH, places, seconds, places, seconds - mean);
        output_repeat(out, '#', (size_t)MIN(marks, LONGEST_BAR));
        output_char(out, '\n');
    }
    output_format(out, "\n%*s# Final result:\n", indent, "");
}
