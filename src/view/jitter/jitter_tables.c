#include "view/jitter/jitter_tables.h"

#include "analysis/jitter/detector_text.h"
#include "base/clock.h"
#include "base/sort.h"
#include "base/text.h"
#include "view/output/histogram_table.h"

#include <math.h>

const struct percentile jitter_percentiles[] = {{.key = "p50", .percent = 50},
                                                {.key = "p90", .percent = 90},
                                                {.key = "p99", .percent = 99},
                                                {.key = "p99.9", .percent = 99.9}};

uint64_t jitter_percentile(const struct jitter_cpu *cpu, double percent)
{
    uint64_t rank = (uint64_t)ceil(percent * (double)cpu->listed_gaps / 100);
    if (cpu->listed_gaps - rank < cpu->worst.count)
        return cpu->worst.items[cpu->listed_gaps - rank].ns;
    return MIN(histogram_at_rank(cpu->histogram, GAP_BITS, rank), cpu->longest);
}

uint64_t jitter_explained(const struct jitter *jitter, const struct jitter_cpu *cpu)
{
    uint64_t ns = 0;
    vector_each(total, &cpu->causes)
        ns += jitter->causes.items[total->cause].kind == CAUSE_UNKNOWN ? 0 : total->ns;
    return ns;
}

void jitter_cause_columns(struct table *table)
{
    TABLE_COLUMNS(table, {.key = "percent", .title = "Share", .on_page = CELL_PERCENT},
                  {.key = "ns", .title = "Time", .on_page = CELL_DURATION},
                  {.key = "gaps", .title = "Gaps", .on_page = CELL_COUNT}, {.key = "led"},
                  {.key = "events", .title = "Events", .on_page = CELL_COUNT},
                  {.key = "max_ns", .title = "Longest", .on_page = CELL_DURATION}, {.key = "period_ns"},
                  {.key = "kind", .title = "Kind", .on_page = CELL_TEXT},
                  {.key = "evidence", .title = "Evidence", .on_page = CELL_TEXT},
                  {.key = "name", .title = "Cause", .on_page = CELL_TEXT});
}

void jitter_causes_table(const struct jitter *jitter, const struct jitter_cpu *cpu, struct table *table)
{
    jitter_cause_columns(table);
    vector_each(total, &cpu->causes) {
        const struct cause *cause = &jitter->causes.items[total->cause];
        table_share(table, (double)total->ns, (double)cpu->gap_ns);
        table_duration(table, total->ns);
        table_count(table, total->gaps);
        table_count(table, total->led);
        table_count(table, total->events);
        table_duration(table, total->longest);
        table_nonzero(table, (uint64_t)(cause->period + 0.5));
        table_text(table, cause_kind_names[cause->kind]);
        table_text(table, evidence_names[cause->evidence]);
        table_text(table, cause->name);
    }
}

void jitter_thread_columns(struct table *table)
{
    TABLE_COLUMNS(table, {.key = "gap_ns", .title = "Lost", .on_page = CELL_DURATION},
                  {.key = "watched_ns", .title = "Measured", .on_page = CELL_DURATION},
                  {.key = "percent", .title = "Share", .on_page = CELL_PERCENT},
                  {.key = "gaps", .title = "Gaps", .on_page = CELL_COUNT},
                  {.key = "max_ns", .title = "Longest", .on_page = CELL_DURATION},
                  {.key = "pid", .title = "PID", .on_page = CELL_SIGNED},
                  {.key = "tid", .title = "TID", .on_page = CELL_SIGNED},
                  {.key = "name", .title = "Thread", .on_page = CELL_TEXT});
}

void jitter_threads_table(const struct jitter *jitter, struct table *table)
{
    jitter_thread_columns(table);
    vector_each(thread, &jitter->threads) {
        table_duration(table, thread->gap_ns);
        table_duration(table, thread->watched_ns);
        table_share(table, (double)thread->gap_ns, (double)thread->watched_ns);
        table_count(table, thread->gaps);
        table_duration(table, thread->longest);
        table_signed(table, thread->pid);
        table_signed(table, thread->tid);
        table_text(table, thread->name);
    }
}

void jitter_counts_table(const struct jitter *jitter, const struct jitter_cpu *cpu, struct table *table)
{
    TABLE_COLUMNS(table, {.key = "events", .title = NULL}, {.key = "kind", .title = NULL},
                  {.key = "name", .title = NULL});
    vector_each(count, &cpu->counts) {
        table_count(table, count->events);
        table_text(table, cause_kind_names[jitter->causes.items[count->cause].kind]);
        table_text(table, jitter->causes.items[count->cause].name);
    }
}

void jitter_histogram_table(const struct jitter_cpu *cpu, struct table *table)
{
    uint64_t octaves[OCTAVES] = {0};
    histogram_by_octave(cpu->histogram, GAP_BITS, octaves);
    TABLE_COLUMNS(table, {.key = "from_ns", .title = "From"}, {.key = "to_ns", .title = "Below"},
                  {.key = "gaps", .title = "Gaps"}, {.key = NULL, .title = "Log scale"});
    table_add_octaves(table, octaves, LOGARITHMIC_BARS);
}

void jitter_windows_table(const struct jitter *jitter, uint32_t cpu, size_t most, struct table *table)
{
    const struct detector_column *columns = detector_columns(jitter->setup.source);
    AUTO_VECTOR VECTOR(struct {
        uint64_t rank;
        const struct detector_window *window;
    }) order = {0};
    vector_each(window, &jitter->windows)
        if (window->cpu == cpu)
            vector_push(&order, {.rank = most ? ~window->values[0] : 0, .window = window});
    vector_sort_by_key(&order, rank);
    order.count = most ? MIN(most, order.count) : order.count;
    TABLE_COLUMNS(table, {.key = "time", .title = NULL}, {.key = NULL, .title = "At (s)"});
    for (size_t i = 0; columns[i].key; i++) {
        bool is_shown = !columns[i].is_optional;
        vector_each(each, &order)
            is_shown |= each->window->values[i] > 0;
        table_column(table, columns[i].key, is_shown ? columns[i].title : NULL);
    }
    vector_each(each, &order) {
        table_count(table, each->window->time);
        table_format(table, "%.6f", (double)each->window->time / SECOND);
        for (size_t i = 0; columns[i].key; i++) {
            if (columns[i].is_duration)
                table_duration(table, each->window->values[i]);
            else if (columns[i].is_optional)
                table_nonzero(table, each->window->values[i]);
            else
                table_count(table, each->window->values[i]);
        }
    }
}
