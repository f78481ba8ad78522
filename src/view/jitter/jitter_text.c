/* A finished jitter run as text. */
#include "view/jitter/jitter_view.h"

#include "analysis/jitter/detector_text.h"
#include "base/clock.h"
#include "base/text.h"
#include "view/jitter/jitter_tables.h"
#include "view/jitter/jump_view.h"

enum { SHOWN_CAUSES = 20, SHOWN_WINDOWS = 10, SHOWN_THREADS = 10, SHOWN_FRAMES = 12 };
/* This reaches the column in which the causes of a gap begin. */
#define CAUSES_INDENT "                                   "

static void print_heading(struct sink *sink, const char *text)
{
    output_char(&sink->out, '\n');
    sink_heading(sink, text);
}

/* Prints the thread that had the gap, and the stack that the gap hit, innermost frame first. */
static void print_victim(const struct jitter *jitter, const struct gap *gap, struct sink *sink)
{
    AUTO_VECTOR frame_names names = {0};
    AUTO_OUTPUT struct output line = {0};
    gap_stacks_list(&jitter->stacks, gap->stack, &names);
    output_format(&line, "hit %s (%d)", jitter_thread_name(jitter, gap) ?: "thread", gap->tid);
    for (size_t i = 0; i < MIN(names.count, SHOWN_FRAMES); i++) {
        output_text(&line, i ? " <- " : " in ");
        output_text(&line, names.items[i]);
    }
    if (names.count > SHOWN_FRAMES)
        output_format(&line, " <- %zu more", names.count - SHOWN_FRAMES);
    sink_paragraph(sink, CAUSES_INDENT, output_string(&line));
}

static void print_gap(const struct jitter *jitter, const struct gap *gap, struct sink *sink)
{
    struct output *out = &sink->out;
    struct short_text length = short_text_duration((double)gap->ns);
    output_seconds(out, gap->time, 8, 9);
    output_decimal(out, gap->cpu, 5, ' ');
    output_repeat(out, ' ', subtract_saturating(10, text_width(length.text, strlen(length.text))));
    output_text(out, length.text);
    for (size_t i = 0; i < gap->part_count; i++) {
        const struct cause *cause = &jitter->causes.items[gap->parts[i].cause];
        output_text(out, i ? " + " : "  ");
        if (cause->kind == CAUSE_SOFTIRQ || cause->kind == CAUSE_TASK) {
            output_text(out, cause_kind_names[cause->kind]);
            output_text(out, ": ");
        }
        output_printable(out, cause->name);
        if (gap->part_count > 1)
            output_format(out, " (%s)", DURATION(gap->parts[i].ns));
    }
    output_char(out, '\n');
    if (jitter->total)
        print_victim(jitter, gap, sink);
}

static void print_gap_heading(struct sink *sink, const char *title)
{
    print_heading(sink, title);
    output_text(&sink->out, "         Start (s)  CPU    Length  Causes\n");
}

/* Says what was counted, and the time that it adds up to. */
static void describe_total(const struct jitter *jitter, const struct jitter_cpu *cpu, struct output *line)
{
    enum jitter_source source = jitter->setup.source;
    uint64_t turns = cpu->totals.turns;
    output_format(line, "%s %s%s", GROUPED(cpu->gaps), detector_counted_unit(source, cpu), PLURAL(cpu->gaps));
    if (source == SOURCE_HWLAT && turns)
        output_format(line, " of about %s", GROUPED(MAX(turns, cpu->gaps)));
    if (source == SOURCE_TIMERLAT && turns > cpu->gaps)
        output_format(line, " of %s over the threshold", GROUPED(turns));
    if (source == SOURCE_HWLAT)
        output_format(line, " had gaps, at least %s lost", DURATION(cpu->gap_ns));
    else
        output_format(line, ", %s lost", DURATION(cpu->gap_ns));
}

static void print_summary(const struct jitter *jitter, const struct jitter_cpu *cpu, struct sink *sink)
{
    const struct jitter_interval *totals = &cpu->totals;
    AUTO_OUTPUT struct output line = {0};
    if (cpu == jitter->total)
        output_format(&line, "%s thread%s: ", GROUPED(jitter->threads.count), PLURAL(jitter->threads.count));
    else
        output_format(&line, "CPU %u: ", cpu->cpu);
    if (jitter_cpu_was_measured(cpu))
        describe_total(jitter, cpu, &line);
    else
        output_text(&line, "nothing was measured");
    if (totals->watched_ns)
        output_format(&line, " in %s (%.3f%%)", DURATION(totals->watched_ns),
                      percent_of((double)cpu->gap_ns, (double)totals->watched_ns));
    if (cpu->gap_ns && cpu != jitter->total)
        output_format(&line, "; %.1f%% of that has a known cause",
                      percent_of((double)jitter_explained(jitter, cpu), (double)cpu->gap_ns));
    print_heading(sink, output_string(&line));
    for (size_t i = 0; i < JITTER_PERCENTILES && cpu->worst.count; i++)
        output_format(&sink->out, "%s %s, ", jitter_percentiles[i].key,
                      DURATION(jitter_percentile(cpu, jitter_percentiles[i].percent)));
    if (cpu->gaps)
        output_format(&sink->out, "longest %s\n", DURATION(cpu->longest));
    if (cpu == jitter->total)
        sink_paragraph(
            sink, "",
            "Lengths run from the kernel's first event to its last. They leave out entering and leaving "
            "the kernel, SMIs and a hypervisor's stalls, which jitter -C measures.");
    if (!totals->turns || jitter->setup.source != SOURCE_SPIN)
        return;
    output_text(&sink->out, "The loop read ");
    output_printable(&sink->out, jitter->setup.counter);
    output_format(&sink->out, " every %.1f ns; %s went to reading counters after gaps.\n",
                  (double)totals->turning_ns / (double)totals->turns, DURATION(totals->reading_ns));
}

static void print_table(struct table *table, const char *title, size_t most, struct sink *sink)
{
    size_t rows = table_rows(table);
    table->cells.count = MIN(rows, most) * table->columns.count;
    if (rows) {
        print_heading(sink, title);
        table_print(table, sink, 0);
    }
    if (rows > most)
        output_format(&sink->out, "  and %zu more; --json lists all\n", rows - most);
}

static void print_inference_note(const struct jitter *jitter, const struct jitter_cpu *cpu, struct sink *sink)
{
    bool inferred = false;
    vector_each(total, &cpu->causes)
        inferred |= jitter->causes.items[total->cause].evidence == EVIDENCE_INFERRED;
    if (inferred)
        output_text(&sink->out,
                    "An inferred cause was not observed. It is an inference from the gaps' timing.\n");
}

static void print_counts(const struct jitter *jitter, const struct jitter_cpu *cpu, struct sink *sink)
{
    AUTO_OUTPUT struct output line = {0};
    const char *title = jitter->total ? "Seen, but of unknown length: " : "Counted during the run: ";
    vector_each(count, &cpu->counts)
        output_format(&line, "%s%s %s", line.size ? ", " : title, GROUPED(count->events),
                      jitter->causes.items[count->cause].name);
    if (line.size && (jitter->setup.source == SOURCE_SPIN || jitter->total))
        sink_paragraph(sink, "", output_string(&line));
}

/* hwlat gives one length for each window, so a count of lengths is a count of windows. */
static void title_gaps_as_windows(struct table *table)
{
    vector_each(column, &table->columns)
        if (column->key && text_equal(column->key, "gaps"))
            column->title = "Windows";
}

/* A cause that was only counted has no time. Its zeros are for sums in JSON, and would mislead here. */
static void blank_unmeasured_times(const struct jitter_cpu *cpu, struct table *causes)
{
    for (size_t i = 0; i < causes->cells.count; i++) {
        const struct cause_total *total = &cpu->causes.items[i / causes->columns.count];
        struct cell *cell = &causes->cells.items[i];
        if (!total->ns && (cell->type == CELL_DURATION || cell->type == CELL_PERCENT))
            cell->type = CELL_EMPTY;
    }
}

static void print_advice(const struct jitter_cpu *cpu, const char *title, struct sink *sink)
{
    if (cpu->advice.count)
        print_heading(sink, title);
    vector_each(advice, &cpu->advice)
        sink_paragraph(sink, "  ", *advice);
}

static void print_cpu(const struct jitter_report *report, const struct jitter_cpu *cpu, struct sink *sink)
{
    const struct jitter *jitter = report->jitter;
    AUTO_TABLE struct table causes = {0};
    AUTO_TABLE struct table histogram = {0};
    AUTO_TABLE struct table windows = {0};
    jitter_causes_table(jitter, cpu, &causes);
    blank_unmeasured_times(cpu, &causes);
    jitter_histogram_table(cpu, &histogram);
    jitter_windows_table(jitter, cpu->cpu, report->gaps ? 0 : SHOWN_WINDOWS, &windows);
    if (jitter->setup.source == SOURCE_HWLAT) {
        title_gaps_as_windows(&causes);
        title_gaps_as_windows(&histogram);
    }
    print_summary(jitter, cpu, sink);
    print_table(&causes, "Causes", SHOWN_CAUSES, sink);
    print_inference_note(jitter, cpu, sink);
    print_counts(jitter, cpu, sink);
    print_table(&histogram, "Lengths", SIZE_MAX, sink);
    if (cpu->worst.count)
        print_gap_heading(sink, "Worst gaps");
    vector_each(gap, &cpu->worst)
        print_gap(jitter, gap, sink);
    print_table(&windows, report->gaps ? "The tracer's windows" : "The tracer's worst windows", SIZE_MAX,
                sink);
    print_advice(cpu, "Advice", sink);
}

static void print_threads(const struct jitter_report *report, struct sink *sink)
{
    const struct jitter *jitter = report->jitter;
    AUTO_TABLE struct table threads = {0};
    jitter_threads_table(jitter, &threads);
    print_cpu(report, jitter->total, sink);
    print_table(&threads, "Threads", SHOWN_THREADS, sink);
    vector_each(cpu, &jitter->cpus) {
        AUTO_FREE char *title = text_format("Advice for CPU %u, where they lost the most time", (*cpu)->cpu);
        print_advice(*cpu, title, sink);
    }
}

static void print_caught_gap(const struct jitter_report *report, struct sink *sink)
{
    print_gap_heading(sink, "Caught this gap");
    print_gap(report->jitter, &report->jitter->caught, sink);
    if (!report->snapshot_path)
        return;
    print_heading(sink, "The flight recorder's events around it (> marks the gap)");
    vector_each(line, &report->snapshot_lines)
        output_format(&sink->out, "%s\n", *line);

    output_text(&sink->out, "To see all its events: perfglass script --show-switch-events -i ");
    output_printable(&sink->out, report->snapshot_path);
    output_char(&sink->out, '\n');
}

void jitter_describe_subject(const struct jitter *jitter, struct output *out)
{
    output_text(out, "Gaps");
    if (jitter->setup.threshold)
        output_format(out, " over %s", DURATION(jitter->setup.threshold));
    if (jitter->total)
        output_text(out, " in the measured threads");
    else if (jitter->setup.source != SOURCE_SPIN)
        output_format(out, " seen by %s", jitter_source_names[jitter->setup.source]);
}

void jitter_print(const struct jitter_report *report, struct sink *sink)
{
    const struct jitter *jitter = report->jitter;
    jitter_describe_subject(jitter, &sink->out);
    output_text(&sink->out, jitter->cpus.count ? "\n" : ": nothing was measured\n");
    if (jitter->total && jitter->cpus.count)
        print_threads(report, sink);
    else
        vector_each(cpu, &jitter->cpus)
            print_cpu(report, *cpu, sink);
    if (report->gaps)
        print_gap_heading(sink, "Every gap");
    for (size_t i = 0; report->gaps && i < report->gaps->order.count && !sink->failure; i++) {
        struct gap gap = gap_list_at(report->gaps, i);
        print_gap(jitter, &gap, sink);
        sink_spill(sink);
    }
    jumps_print(jitter, report->gaps, sink);
    if (jitter->caught.ns)
        print_caught_gap(report, sink);
    if (jitter->health.notes.count)
        print_heading(sink, "Notes");
    vector_each(note, &jitter->health.notes)
        sink_paragraph(sink, "  ", *note);
}
