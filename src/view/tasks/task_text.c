#include "view/tasks/task_view.h"

#include "base/command_text.h"
#include "base/sort.h"
#include "view/output/health_view.h"
#include "view/output/table.h"
#include "view/tasks/task_rows.h"

/*
 * These values were chosen by judgement. PAGE_COLUMNS is the width to fill if the output is not a terminal.
 */
enum {
    PAGE_COLUMNS = 120,
    BUSIEST_SHOWN = 5,
    BAR_COLUMNS = 20,
    NARROWEST_COMMAND = 24,
    DEEPEST_INDENT = 12,
    FEWEST_COLUMNS_WITH_BAR = 110,
};

struct ranked {
    uint64_t key;
    uint32_t leader;
};

/* A table whose last column holds command lines, which are abbreviated to the room that the others leave. */
struct command_table {
    struct table table;
    task_rows commands;
};

static void command_table_free(struct command_table *table)
{
    table_free(&table->table);
    vector_free(&table->commands);
}

static void add_command(struct command_table *table, struct task_row cell)
{
    table_text(&table->table, "");
    vector_push(&table->commands, cell);
}

static void describe(const struct task_times *times, struct task_row cell, size_t columns, struct output *out)
{
    if (cell.task == NO_LIFETIME)
        return;
    const struct lifetime *task = &times->lifetimes.list.items[cell.task];
    struct execution execution = lifetimes_execution(&times->lifetimes, task, UINT64_MAX);
    output_repeat(out, ' ', 2 * (size_t)MIN(cell.depth, DEEPEST_INDENT));
    if (cell.is_thread) {
        output_format(out, "thread %s", task->name ?: "");
    } else if (!execution.arguments.size) {
        output_text(out, task->name ?: "[unknown]");
    } else {
        output_text(out, execution.is_inherited ? "forked: " : "");
        command_text_abbreviate(out, execution.arguments,
                                MAX(subtract_saturating(columns, out->size), NARROWEST_COMMAND));
    }
}

/* Prints the table. If `columns` is 0, the command lines are not abbreviated. */
static void command_table_print(struct command_table *commands, const struct task_times *times,
                                struct sink *sink, size_t columns)
{
    struct table *table = &commands->table;
    table_measure(table, 0);
    size_t used = 1;
    vector_each(column, &table->columns)
        used += 2 + (column < vector_last(&table->columns) ? column->width : 0);
    AUTO_OUTPUT struct output text = {0};
    for (size_t row = 0; row < commands->commands.count; row++) {
        text.size = 0;
        describe(times, commands->commands.items[row],
                 columns ? subtract_saturating(columns, used) : SIZE_MAX, &text);
        table->cells.items[(row + 1) * table->columns.count - 1].text =
            arena_text(&table->texts, output_string(&text), text.size);
    }
    table_print(table, sink, 0);
    output_char(&sink->out, '\n');
}

static void add_marked(struct table *table, const char *mark, uint64_t time)
{
    AUTO_FREE char *text = text_format("%s%s", mark, DURATION(time));
    table_figure(table, text);
}

/* Adds a cell that shows `time` as seconds since the recording began. */
static void add_moment(struct table *table, const struct task_times *times, uint64_t time)
{
    AUTO_FREE char *text =
        text_format("%.3f s", (double)subtract_saturating(time, times->lifetimes.first) / SECOND);
    table_figure(table, text);
}

static void add_bar(struct table *table, const struct lifetimes *lifetimes, uint64_t start, uint64_t end)
{
    double column = (double)MAX(lifetimes->last - lifetimes->first, 1) / BAR_COLUMNS;
    double from = MIN((double)subtract_saturating(start, lifetimes->first) / column, BAR_COLUMNS - 1);
    double to = (double)subtract_saturating(end, lifetimes->first) / column;
    char bar[BAR_COLUMNS + 1] = "";
    for (int i = 0; i < BAR_COLUMNS; i++)
        bar[i] = i == (int)from || (i > from && i + 0.5 < to) ? '#' : '.';
    table_format(table, "%s", bar);
}

static void add_columns(struct table *table, const struct task_times *times, bool with_bar)
{
    TABLE_COLUMNS(table, {.title = "Id"}, {.title = "Start"}, {.title = "Duration"}, {.title = "CPU"});
    if (times->has_states)
        TABLE_COLUMNS(table, {.title = "Runnable"}, {.title = "Blocked"});
    if (with_bar)
        table_column(table, NULL, "Alive");
    table_column(table, NULL, "Command");
}

static void add_task(struct command_table *commands, const struct task_times *times, struct task_row cell,
                     bool with_bar)
{
    struct table *table = &commands->table;
    const struct lifetime *task = &times->lifetimes.list.items[cell.task];
    struct task_row_times spent = task_row_times(times, cell);
    const struct task_states *states = &spent.states;
    table_signed(table, task->tid);
    if (task->has_start)
        add_moment(table, times, task->start);
    else
        table_figure(table, "earlier");
    add_marked(table, spent.is_whole ? "" : ">", subtract_saturating(spent.end, task->start));
    if (times->has_cpu_time)
        add_marked(table, states->is_estimated ? "~" : "", states->running);
    else
        table_empty(table);
    if (times->has_states) {
        table_duration(table, states->runnable);
        table_duration(table, states->blocked);
    }
    if (with_bar)
        add_bar(table, &times->lifetimes, task->start, spent.end);
    add_command(commands, cell);
}

void task_times_summarise(const struct task_times *times, struct output *out)
{
    uint64_t threads = 0, cpu_time = 0, elapsed = times->lifetimes.last - times->lifetimes.first;
    vector_each(row, &times->tree) {
        threads += times->entries.items[row->leader].threads.count;
        cpu_time = add_saturating(cpu_time, times->entries.items[row->leader].process.running);
    }
    output_format(out, "%s process%s with %s thread%s in %s", GROUPED(times->tree.count),
                  times->tree.count == 1 ? "" : "es", GROUPED(threads), PLURAL(threads), DURATION(elapsed));
    if (times->has_cpu_time && elapsed)
        output_format(out, ": %s of CPU time, or %.1f CPUs on average", DURATION(cpu_time),
                      (double)cpu_time / (double)elapsed);
}

static void print_totals(const struct task_times *times, struct sink *sink)
{
    AUTO_OUTPUT struct output text = {0};
    task_times_summarise(times, &text);
    sink_heading(sink, output_string(&text));
    output_char(&sink->out, '\n');
}

static void print_busiest(const struct task_times *times, struct sink *sink)
{
    AUTO_VECTOR VECTOR(struct ranked) ranking = {0};
    vector_each(row, &times->tree)
        vector_push(&ranking, (struct ranked){.key = ~times->entries.items[row->leader].process.running,
                                              .leader = row->leader});
    vector_sort_by_key(&ranking, key);
    CLEANUP(command_table_free) struct command_table table = {0};
    add_columns(&table.table, times, false);
    for (size_t i = 0; i < MIN(ranking.count, BUSIEST_SHOWN); i++)
        add_task(&table, times, (struct task_row){.task = ranking.items[i].leader}, false);
    sink_heading(sink, "Processes with the most CPU time");
    command_table_print(&table, times, sink, sink->columns ?: PAGE_COLUMNS);
}

static void print_phases(const struct task_times *times, struct sink *sink)
{
    CLEANUP(command_table_free) struct command_table table = {0};
    TABLE_COLUMNS(&table.table, {.title = "From"}, {.title = "To"}, {.title = "CPUs"}, {.title = "Share"},
                  {.title = "Busiest process"});
    uint64_t serial = 0;
    vector_each(phase, &times->phases) {
        bool is_busy = phase->parallelism != NO_CPU_BUSY;
        serial += phase->parallelism <= ONE_CPU_BUSY ? phase->end - phase->start : 0;
        add_moment(&table.table, times, phase->start);
        add_moment(&table.table, times, phase->end);
        table_real(&table.table, phase_load(phase));
        table_share(&table.table, (double)phase->busiest_time, is_busy ? (double)phase->cpu_time : 0);
        add_command(&table, (struct task_row){.task = is_busy ? phase->busiest : NO_LIFETIME});
    }
    AUTO_FREE char *heading =
        serial ? text_format(
                     "At most one CPU was busy for %s, or %.0f%% of the time", DURATION(serial),
                     percent_of((double)serial, (double)(times->lifetimes.last - times->lifetimes.first)))
               : text_copy("Several CPUs were busy throughout");
    sink_heading(sink, heading);
    command_table_print(&table, times, sink, sink->columns ?: PAGE_COLUMNS);
}

static void print_tree(const struct task_times *times, struct sink *sink)
{
    bool with_bar = !sink->columns || sink->columns >= FEWEST_COLUMNS_WITH_BAR;
    CLEANUP(command_table_free) struct command_table table = {0};
    add_columns(&table.table, times, with_bar);
    AUTO_VECTOR task_rows rows = {0};
    task_rows_list(times, &rows);
    vector_each(row, &rows)
        add_task(&table, times, *row, with_bar);
    sink_heading(sink, "Process tree");
    command_table_print(&table, times, sink, sink->columns);
}

static void print_legend(const struct task_times *times, struct sink *sink)
{
    bool has_estimates = false, has_open_ends = false, lacks_arguments = false;
    vector_each(row, &times->tree) {
        const struct lifetime *leader = &times->lifetimes.list.items[row->leader];
        const struct task_entry *entry = &times->entries.items[row->leader];
        has_estimates |= entry->process.is_estimated && times->has_cpu_time;
        has_open_ends |= !leader->has_start || !entry->process_has_end;
        lacks_arguments |= !lifetimes_execution(&times->lifetimes, leader, UINT64_MAX).arguments.size;
    }
    if (has_estimates)
        sink_paragraph(sink, "", "A CPU time with ~ is estimated from the samples.");
    if (has_open_ends)
        sink_paragraph(sink, "", "A duration with > is only the part that lies within the recording.");
    if (lacks_arguments)
        sink_paragraph(sink, "",
                       "Arguments are stored only for a command that perfglass launched and its descendants, "
                       "and only if they ran long enough to be read. Other processes show their name.");
}

void task_times_print(const struct task_times *times, struct sink *sink)
{
    if (times->tree.count) {
        print_totals(times, sink);
        if (times->tree.count > BUSIEST_SHOWN && times->has_cpu_time)
            print_busiest(times, sink);
        if (times->phases.count)
            print_phases(times, sink);
        print_tree(times, sink);
        print_legend(times, sink);
    } else {
        sink_paragraph(sink, "",
                       times->entries.count ? "No task passes the filters." : "The recording has no tasks.");
    }
    health_print(&times->health, sink, "");
}
