#include "view/calls/call_summary.h"

#include "base/text.h"
#include "view/output/histogram_table.h"

/* For each interrupt, the text lists this many of the functions that it interrupted. */
enum { VICTIMS_SHOWN = 3 };

static const char *name_of(const struct call_summary *summary, uint32_t name)
{
    return summary->source->names.items[name].text;
}

/* A time that was never measured is an empty cell, which is null in JSON. */
static void time_cell(struct table *table, bool is_measured, uint64_t time)
{
    if (is_measured)
        table_duration(table, time);
    else
        table_empty(table);
}

/* If some calls are unmeasured, the measured calls inside them still give a lower bound of the net time. */
static void lower_bound_cell(struct table *table, const struct call_totals *totals)
{
    time_cell(table, totals->unmeasured_at_least,
              call_net_time(&totals->times) + totals->unmeasured_at_least);
}

static void latency_columns(struct table *table)
{
    TABLE_COLUMNS(table, {.key = "min_ns", .title = "Min"},
                  {.key = "p50_ns", .title = "Median", .on_page = CELL_DURATION},
                  {.key = "p90_ns", .title = "90%"},
                  {.key = "p99_ns", .title = "99%", .on_page = CELL_DURATION},
                  {.key = "max_ns", .title = "Max", .on_page = CELL_DURATION},
                  {.key = "at_least_ns", .title = "Net at least", .on_page = CELL_DURATION},
                  {.key = "measured", .title = NULL}, {.key = "incomplete", .title = NULL});
}

static void latency_cells(struct table *table, struct call_totals *totals)
{
    static const unsigned percents[] = {50, 90, 99};
    struct latencies *latencies = &totals->latencies;
    time_cell(table, latencies->count, latencies->least);
    for (size_t i = 0; i < COUNT_OF(percents); i++)
        time_cell(table, latencies->count,
                  latencies->count ? latencies_percentile(latencies, percents[i]) : 0);
    time_cell(table, latencies->count, latencies->most);
    lower_bound_cell(table, totals);
    table_count(table, latencies->count);
    table_count(table, totals->incomplete);
}

void call_function_columns(struct table *table)
{
    TABLE_COLUMNS(table, {.key = "calls", .title = "Calls", .on_page = CELL_COUNT},
                  {.key = "total_ns", .title = "Total", .on_page = CELL_DURATION},
                  {.key = "net_ns", .title = "Net", .on_page = CELL_DURATION},
                  {.key = "self_ns", .title = "Self", .on_page = CELL_DURATION}, {.key = "children_ns"},
                  {.key = "irq_ns", .title = "IRQs", .on_page = CELL_DURATION},
                  {.key = "sleep_ns", .title = "Sleep", .on_page = CELL_DURATION});
    latency_columns(table);
    TABLE_COLUMNS(table, {.key = "module"}, {.key = "name", .title = "Function", .on_page = CELL_TEXT});
}

static void call_functions_table(struct call_summary *summary, struct table *table)
{
    call_function_columns(table);
    vector_each(function, &summary->functions) {
        const struct call_times *times = &function->times;
        const uint64_t durations[] = {times->total,    call_net_time(times), times->self,
                                      times->children, times->interrupts,    times->sleep};
        table_count(table, function->count);
        for (size_t i = 0; i < COUNT_OF(durations); i++)
            time_cell(table, function->latencies.count, durations[i]);
        latency_cells(table, function);
        table_text(table, summary->source->names.items[function->name].module);
        table_text(table, name_of(summary, function->name));
    }
}

void call_interrupt_columns(struct table *table)
{
    TABLE_COLUMNS(table, {.key = "count", .title = "Count", .on_page = CELL_COUNT},
                  {.key = "total_ns", .title = "Total"},
                  {.key = "net_ns", .title = "Net", .on_page = CELL_DURATION});
    latency_columns(table);
    TABLE_COLUMNS(table, {.key = "kind", .title = "Kind", .on_page = CELL_TEXT},
                  {.key = "name", .title = "Interrupt", .on_page = CELL_TEXT});
}

static void call_sources_table(struct call_summary *summary, struct table *table)
{
    call_interrupt_columns(table);
    vector_each(source, &summary->sources) {
        table_count(table, source->totals.count);
        time_cell(table, source->totals.latencies.count, source->totals.times.total);
        time_cell(table, source->totals.latencies.count, call_net_time(&source->totals.times));
        latency_cells(table, &source->totals);
        table_text(table, interrupt_kind_name(source->kind));
        table_text(table, name_of(summary, source->totals.name));
    }
}

/* Prints a table, without the columns that are empty in every row. */
static void print_table(struct table *table, struct sink *sink)
{
    for (size_t column = 0; column < table->columns.count; column++) {
        size_t cell = column;
        while (cell < table->cells.count && table->cells.items[cell].type == CELL_EMPTY)
            cell += table->columns.count;
        if (cell >= table->cells.count)
            table->columns.items[column].title = NULL;
    }
    output_char(&sink->out, '\n');
    table_print(table, sink, 0);
}

static void print_victims(const struct call_summary *summary, struct sink *sink)
{
    AUTO_TABLE struct table table = {0};
    AUTO_OUTPUT struct output task = {0};
    TABLE_COLUMNS(&table, {.key = "count", .title = "Count"}, {.key = "net_ns", .title = "Net"},
                  {.key = "source", .title = "Interrupt"}, {.key = "task", .title = "Interrupted task"},
                  {.key = "function", .title = "In function"});
    vector_each(source, &summary->sources) {
        for (size_t i = 0; i < MIN(source->victims.count, VICTIMS_SHOWN); i++) {
            const struct victim *victim = &source->victims.items[i];
            const struct call_thread *thread = &summary->source->threads.items[victim->thread];
            task.size = 0;
            output_call_thread(&task, thread);
            if (thread->tid <= 0 && thread->cpu != NO_CPU)
                output_format(&task, " on CPU %d", thread->cpu);
            table_count(&table, victim->count);
            time_cell(&table, victim->time, victim->time);
            table_format(&table, "%s %s", interrupt_kind_name(source->kind),
                         name_of(summary, source->totals.name));
            table_format(&table, "%s", output_string(&task));
            table_text(&table, victim->function ? name_of(summary, victim->function) : "(no traced call)");
        }
    }
    if (table_rows(&table))
        print_table(&table, sink);
}

static void print_counts(const struct call_summary *summary, struct sink *sink)
{
    struct output *out = &sink->out;
    uint64_t events = summary->source->account.events, hard = summary->interrupts[INTERRUPT_HARD],
             soft = summary->interrupts[INTERRUPT_SOFT], nmis = summary->interrupts[INTERRUPT_NMI];
    output_format(out, "%s event%s: %s call%s, %s hard interrupt%s, %s softirq%s, %s NMI%s.\n",
                  GROUPED(events), PLURAL(events), GROUPED(summary->calls), PLURAL(summary->calls),
                  GROUPED(hard), PLURAL(hard), GROUPED(soft), PLURAL(soft), GROUPED(nmis), PLURAL(nmis));
    if (summary->incomplete_calls || summary->partial_interrupts)
        output_format(out,
                      "Left out of the times: %s call%s with a missing entry or exit, and %s interrupt%s "
                      "with a missing start.\n",
                      GROUPED(summary->incomplete_calls), PLURAL(summary->incomplete_calls),
                      GROUPED(summary->partial_interrupts), PLURAL(summary->partial_interrupts));
    if (summary->measured_without_entry)
        output_format(out,
                      "Measured without an entry: %s call%s. The time before the first traced line counts as "
                      "self time.\n",
                      GROUPED(summary->measured_without_entry), PLURAL(summary->measured_without_entry));
    if (summary->calls && !summary->is_timed)
        output_text(out, "The trace has no durations of calls.\n");
}

void call_summary_print(struct call_summary *summary, struct sink *sink)
{
    AUTO_TABLE struct table functions = {0};
    AUTO_TABLE struct table sources = {0};
    print_counts(summary, sink);
    call_sources_table(summary, &sources);
    call_functions_table(summary, &functions);
    if (summary->sources.count)
        print_table(&sources, sink);
    print_victims(summary, sink);
    if (summary->functions.count)
        print_table(&functions, sink);
}

void call_thread_to_json(const struct call_thread *thread, struct json *json)
{
    json_text(json, "comm", thread->comm);
    json_signed(json, "tid", thread->tid);
}

static void sources_to_json(struct call_summary *summary, struct json *json)
{
    AUTO_TABLE struct table table = {0};
    call_sources_table(summary, &table);
    json_open_array(json, "sources");
    for (size_t row = 0; row < summary->sources.count; row++) {
        json_open_object(json, NULL);
        table_row_to_json(&table, row, json);
        json_open_array(json, "hit");
        vector_each(victim, &summary->sources.items[row].victims) {
            json_open_object(json, NULL);
            call_thread_to_json(&summary->source->threads.items[victim->thread], json);
            json_text(json, "function", victim->function ? name_of(summary, victim->function) : NULL);
            json_number(json, "count", victim->count);
            if (victim->time)
                json_number(json, "net_ns", victim->time);
            else
                json_text(json, "net_ns", NULL);
            json_close_object(json);
        }
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
}

void call_summary_to_json(struct call_summary *summary, struct json *json)
{
    const struct call_account *account = &summary->source->account;
    json_number(json, "calls", summary->calls);
    json_number(json, "incomplete_calls", summary->incomplete_calls);
    json_open_object(json, "interrupts");
    json_number(json, "hardirq", summary->interrupts[INTERRUPT_HARD]);
    json_number(json, "softirq", summary->interrupts[INTERRUPT_SOFT]);
    json_number(json, "nmi", summary->interrupts[INTERRUPT_NMI]);
    json_close_object(json);
    json_number(json, "partial_interrupts", summary->partial_interrupts);
    json_bool(json, "ambiguous", account->ambiguous);
    json_number(json, "events", account->events);
    json_open_array(json, "event_counts");
    vector_each(counted, &account->by_name) {
        json_open_object(json, NULL);
        json_text(json, "name", name_of(summary, counted->name));
        json_number(json, "count", counted->count);
        json_close_object(json);
    }
    json_close_array(json);
    sources_to_json(summary, json);
    AUTO_TABLE struct table functions = {0};
    call_functions_table(summary, &functions);
    table_to_json(&functions, json, "functions");
}

typedef VECTOR(struct call_totals *) totals_list;

/* Finds the functions and interrupts that match a glob and have at least one measured duration. */
static totals_list find_measured(struct call_summary *summary, const text_list *globs)
{
    totals_list found = {0};
    struct name_matcher matcher = {.globs = globs};
    vector_each(function, &summary->functions)
        if (function->latencies.count && name_matches(&matcher, summary->source, function->name))
            vector_push(&found, function);
    vector_each(source, &summary->sources)
        if (source->totals.latencies.count && name_matches(&matcher, summary->source, source->totals.name))
            vector_push(&found, &source->totals);
    vector_free(&matcher.verdicts);
    return found;
}

static void histogram_table(const struct latencies *latencies, struct table *table)
{
    uint64_t octaves[OCTAVES] = {0};
    latencies_by_octave(latencies, octaves);
    TABLE_COLUMNS(table, {.key = "from_ns", .title = "From"}, {.key = "below_ns", .title = "Below"},
                  {.key = "count", .title = "Count"}, {.key = NULL, .title = ""});
    table_add_octaves(table, octaves, LINEAR_BARS);
}

size_t call_histograms_print(struct call_summary *summary, const text_list *globs, bool is_net,
                             struct sink *sink)
{
    AUTO_VECTOR totals_list found = find_measured(summary, globs);
    vector_each(totals, &found) {
        AUTO_TABLE struct table table = {0};
        struct latencies *latencies = &(*totals)->latencies;
        output_text(&sink->out, totals > found.items ? "\n" : "");
        output_printable(&sink->out, name_of(summary, (*totals)->name));
        output_format(&sink->out, ": %s time%s%s, median %s, longest %s\n", GROUPED(latencies->count),
                      PLURAL(latencies->count), is_net ? ", net of interrupts" : "",
                      DURATION(latencies_percentile(latencies, 50)), DURATION(latencies->most));
        histogram_table(latencies, &table);
        table_print(&table, sink, 0);
    }
    return found.count;
}

size_t call_histograms_to_json(struct call_summary *summary, const text_list *globs, struct json *json)
{
    AUTO_VECTOR totals_list found = find_measured(summary, globs);
    json_open_array(json, "histograms");
    vector_each(totals, &found) {
        AUTO_TABLE struct table table = {0};
        json_open_object(json, NULL);
        json_text(json, "name", name_of(summary, (*totals)->name));
        histogram_table(&(*totals)->latencies, &table);
        table_to_json(&table, json, "buckets");
        json_close_object(json);
    }
    json_close_array(json);
    return found.count;
}
