#include "view/sharing/sharing_view.h"

#include "base/text.h"
#include "view/output/health_view.h"
#include "view/sharing/sharing_tables.h"

enum { VERDICT_COLUMNS = 100, MOST_CODE_ROWS = 6, MOST_NAMES_IN_SUMMARY = 8, MOST_CALLERS = 4 };

static size_t width_of(const struct sink *sink)
{
    return MIN(sink->columns ?: VERDICT_COLUMNS, VERDICT_COLUMNS);
}

static void print_wrapped(struct sink *sink, const char *prefix, const char *text)
{
    unsigned columns = sink->columns;
    sink->columns = (unsigned)width_of(sink);
    sink_paragraph(sink, prefix, text);
    sink->columns = columns;
}

static void print_heading(struct sink *sink, const char *title)
{
    output_char(&sink->out, '\n');
    sink_heading(sink, title);
}

static void print_table(const struct sharing *sharing, struct sink *sink, const char *title,
                        void (*fill)(struct table *table, const struct sharing *sharing))
{
    AUTO_TABLE struct table table = {0};
    fill(&table, sharing);
    print_heading(sink, title);
    if (table_rows(&table))
        table_print(&table, sink, 0);
    else
        output_text(&sink->out, "  None.\n");
}

void sharing_summarise(const struct sharing *sharing, struct output *out)
{
    const uint64_t *counts = sharing->totals.of;
    if (sharing->line_count)
        output_format(out, "%s contended cache line%s.", GROUPED(sharing->line_count),
                      PLURAL(sharing->line_count));
    else if (sharing->lacks_evidence || sharing->overlap.is_too_small)
        output_text(out, "These samples cannot show whether a cache line is contended.");
    else
        output_text(out, "No contended cache line was found.");
    const struct overlap *overlap = &sharing->overlap;
    if (sharing->potential_count)
        output_format(out, " %s%s line%s would contend if %s threads ran at the same time.",
                      GROUPED(sharing->potential_count), sharing->line_count ? " more" : "",
                      PLURAL(sharing->potential_count), sharing->potential_count == 1 ? "its" : "their");
    if (overlap->together)
        output_format(out,
                      " Threads ran%s at the same time for %s, which is %.0f%% of the time that any did.",
                      sharing->is_hardware ? "" : " user code", DURATION(overlap->together),
                      percent_of((double)overlap->together, (double)overlap->running));
    else if (overlap->is_known)
        output_text(out, " No threads ran at the same time.");
    if (sharing->is_hardware)
        output_format(out, " Source: hardware samples (%s load%s, %s store%s, %s HITM).",
                      GROUPED(counts[COUNT_LOADS]), PLURAL(counts[COUNT_LOADS]),
                      GROUPED(counts[COUNT_STORES]), PLURAL(counts[COUNT_STORES]),
                      GROUPED(sharing_contended(sharing, &sharing->totals)));
    else
        output_format(out, " Source: timer samples (%s) and watchpoint hits (%s).",
                      GROUPED(counts[COUNT_RECORDS]), GROUPED(sharing->watch_hits));
}

static void print_preamble(const struct sharing *sharing, struct sink *sink)
{
    AUTO_OUTPUT struct output summary = {0};
    sharing_summarise(sharing, &summary);
    print_wrapped(sink, "", output_string(&summary));
    /* Print the health into a sink of its own, so that it is wrapped to the width of this report. */
    struct sink health = {.descriptor = -1, .colour = sink->colour, .columns = (unsigned)width_of(sink)};
    health_print(&sharing->health, &health, "");
    output_bytes(&sink->out, health.out.data, health.out.size);
    output_free(&health.out);
}

void sharing_summarise_line(const struct sharing *sharing, const struct shared_line *line, struct output *out)
{
    output_format(out, "%zu. Line 0x%llx: %s sharing, ", (size_t)(line - sharing->lines.items) + 1,
                  (unsigned long long)line->address, sharing_kind_names[line->kind]);
    double samples = (double)sharing->totals.of[COUNT_RECORDS];
    if (line->is_potential)
        output_text(out, "would contend, ");
    if (sharing->is_hardware && line->is_potential)
        output_format(out, "%.1f%% of samples", percent_of(line->weight, samples));
    else if (sharing->is_hardware)
        output_format(out, "%.1f%% of HITM loads",
                      percent_of(line->weight, (double)sharing_contended(sharing, &sharing->totals)));
    else if (line->samples >= line->nearby)
        output_format(out, "%.1f%% of samples", percent_of((double)line->samples, samples));
    else
        output_format(out, "%.1f%% of samples at or near it",
                      percent_of((double)(line->samples + line->nearby), samples));
    if (!sharing->is_hardware && !line->confirmed && !line->is_potential)
        output_text(out, ", not confirmed by watchpoints");
}

struct code_row {
    const struct site *site;
    uint64_t samples;
    uint64_t other_evidence; /* Nearby timer samples and watchpoint hits. They only break ties. */
    bool writes;
};

static int compare_code_rows(const void *a, const void *b)
{
    const struct code_row *first = a, *second = b;
    int order = COMPARE(second->samples, first->samples);
    order = order ?: COMPARE(second->other_evidence, first->other_evidence);
    return order ?: COMPARE(first->site, second->site);
}

/* Prints the source lines that access each member, summed over all threads. */
static void print_code(const struct shared_line *line, struct sink *sink)
{
    AUTO_VECTOR VECTOR(struct code_row) rows = {0};
    AUTO_MAP struct map indexes = {0};
    AUTO_TABLE struct table table = {0};
    vector_each(site, &line->sites) {
        struct map_entry *index = map_put(&indexes, (uintptr_t)site->member ?: site->offset,
                                          hash_pair((uintptr_t)site->source, (uintptr_t)site->function));
        index->value = index->value ?: rows.count + 1;
        vector_extend(&rows, index->value);
        struct code_row *row = &rows.items[index->value - 1];
        row->site = row->site ?: site;
        row->samples += site->samples;
        row->other_evidence += site->nearby + site->hits;
        row->writes |= site->writes;
    }
    vector_sort(&rows, compare_code_rows);
    TABLE_COLUMNS(&table, {.key = NULL, .title = "Samples"}, {.key = NULL, .title = "Access"},
                  {.key = NULL, .title = "Member"}, {.key = NULL, .title = "Function"},
                  {.key = NULL, .title = "Source"});
    for (const struct code_row *row = rows.items; row && row < rows.items + MIN(rows.count, MOST_CODE_ROWS);
         row++) {
        table_nonzero(&table, row->samples);
        table_text(&table, row->writes ? "write" : "read");
        if (row->site->member)
            table_text(&table, row->site->member);
        else
            table_format(&table, "offset %d", row->site->offset);
        table_text(&table, row->site->function);
        table_text(&table, row->site->source);
    }
    table_print(&table, sink, width_of(sink));
}

static bool has_typed_member(const struct shared_line *line)
{
    vector_each(member, &line->members)
        if (!member->lacks_type)
            return true;
    return false;
}

static const char *why_untyped(const struct shared_line *line)
{
    vector_each(site, &line->sites)
        if (site->source)
            return "The code has line information, but its pointer could not be traced to a typed variable.";
    return "Types need debug information: compile with -g.";
}

static void print_member_names(const struct shared_line *line, struct sink *sink)
{
    AUTO_VECTOR name_list names = {0};
    AUTO_OUTPUT struct output text = {0};
    line_member_names(line, &names);
    for (size_t i = 0; i < MIN(names.count, MOST_NAMES_IN_SUMMARY); i++)
        output_format(&text, "%s%s", i ? ", " : "Members: ", names.items[i]);
    if (names.count > MOST_NAMES_IN_SUMMARY)
        output_format(&text, " and %zu more", names.count - MOST_NAMES_IN_SUMMARY);
    if (!line->layout.count && !has_typed_member(line))
        output_format(&text, "%sNo type is known for this line. %s", names.count ? ". " : "",
                      why_untyped(line));
    print_wrapped(sink, "  ", output_string(&text));
}

static void print_thread_names(const struct shared_line *line, struct sink *sink)
{
    AUTO_VECTOR int_vector tids = {0};
    AUTO_OUTPUT struct output text = {0};
    vector_each(site, &line->sites)
        number_set_add(&tids, site->tid);
    for (size_t i = 0; i < MIN(tids.count, MOST_NAMES_IN_SUMMARY); i++) {
        const struct site *site = line->sites.items;
        while (site->tid != tids.items[i])
            site++;
        output_format(&text, "%s%d (%s)", i ? ", " : "Threads: ", site->tid, site->comm);
    }
    if (tids.count > MOST_NAMES_IN_SUMMARY)
        output_format(&text, " and %zu more", tids.count - MOST_NAMES_IN_SUMMARY);
    print_wrapped(sink, "  ", output_string(&text));
}

static void print_fix(const struct shared_line *line, struct sink *sink)
{
    if (line->fix.count)
        output_char(&sink->out, '\n');
    vector_each(code, &line->fix) {
        output_text(&sink->out, "      ");
        output_printable(&sink->out, *code);
        output_char(&sink->out, '\n');
    }
}

static void print_callers(const struct shared_line *line, struct sink *sink, size_t most)
{
    if (line->callers.count)
        output_text(&sink->out, "\n  Callers, innermost first:\n");
    for (size_t i = 0; i < MIN(line->callers.count, most); i++) {
        const struct caller *caller = &line->callers.items[i];
        AUTO_OUTPUT struct output text = {0};
        output_format(&text, "%s sample%s of ", GROUPED(caller->samples), PLURAL(caller->samples));
        if (caller->site->member)
            output_text(&text, caller->site->member);
        else
            output_format(&text, "offset %d", caller->site->offset);
        print_wrapped(sink, "    ", output_string(&text));
        text.size = 0;
        for (size_t depth = caller->stack.count; depth--;)
            output_format(&text, "%s%s", caller->stack.items[depth], depth ? " <- " : "");
        print_wrapped(sink, "      ", output_string(&text));
    }
    if (line->callers.count > most)
        output_format(&sink->out, "    --full shows %s more.\n", GROUPED(line->callers.count - most));
}

void sharing_print_line(const struct sharing *sharing, const struct shared_line *line, struct sink *sink,
                        bool with_pareto)
{
    AUTO_OUTPUT struct output title = {0};
    sharing_summarise_line(sharing, line, &title);
    print_heading(sink, output_string(&title));
    sharing_print_line_body(sharing, line, sink, with_pareto);
}

void sharing_print_line_body(const struct sharing *sharing, const struct shared_line *line, struct sink *sink,
                             bool with_pareto)
{
    AUTO_TABLE struct table layout = {0}, sites = {0};
    print_member_names(line, sink);
    print_thread_names(line, sink);
    vector_each(advice, &line->advice)
        print_wrapped(sink, "  ", *advice);
    print_fix(line, sink);
    output_char(&sink->out, '\n');
    table_of_layout(&layout, line);
    table_print(&layout, sink, width_of(sink));
    output_char(&sink->out, '\n');
    if (with_pareto || sharing->options.coalesces) {
        table_of_sites(&sites, sharing, line);
        table_print(&sites, sink, 0);
    } else {
        print_code(line, sink);
    }
    print_callers(line, sink, with_pareto ? SIZE_MAX : MOST_CALLERS);
}

void sharing_print_verdict(const struct sharing *sharing, struct sink *sink)
{
    size_t shown = MIN(sharing->lines.count, VERDICT_LINES);
    print_preamble(sharing, sink);
    for (size_t i = 0; i < shown; i++)
        sharing_print_line(sharing, &sharing->lines.items[i], sink, false);
    if (!shown)
        return;
    output_char(&sink->out, '\n');
    print_wrapped(sink, "", "These shares do not predict a speed-up: measure after any change.");
    size_t hidden = sharing->line_count + sharing->potential_count - shown;
    if (hidden)
        output_format(&sink->out, "--full shows %s more line%s.\n", GROUPED(hidden), PLURAL(hidden));
}

static void print_totals(const struct sharing *sharing, struct sink *sink, bool with_latencies)
{
    print_table(sharing, sink, "Trace Event Information", table_of_totals);
    if (!sharing->is_hardware)
        return;
    if (with_latencies) {
        print_table(sharing, sink, "Execution Latency For Loads to Non Shared Memory (cycles)",
                    table_of_unshared_latency);
        print_table(sharing, sink, "Non Shared Data Loads With Excessive Execution Latency",
                    table_of_slow_loads);
        print_table(sharing, sink, "Load Latency By Source (cycles)", table_of_sources);
    }
    print_table(sharing, sink, "Global Shared Cache Line Event Information", table_of_shared_totals);
}

void sharing_print_totals(const struct sharing *sharing, struct sink *sink)
{
    print_preamble(sharing, sink);
    print_totals(sharing, sink, false);
}

void sharing_print_types(const struct sharing *sharing, struct sink *sink)
{
    AUTO_TABLE struct table table = {0};
    uint64_t accesses = 0, named = 0;
    vector_each(row, &sharing->instructions) {
        accesses += row->cost.samples;
        named += row->member ? row->cost.samples : 0;
    }
    print_preamble(sharing, sink);
    AUTO_FREE char *title = text_format("Types and members by %s. %s of %s sampled accesses have a name.",
                                        sharing->is_hardware ? "load latency and misses" : "samples",
                                        GROUPED(named), GROUPED(accesses));
    print_heading(sink, title);
    table_of_types(&table, sharing);
    table_print(&table, sink, width_of(sink));
}

static void print_nodes_and_objects(const struct sharing *sharing, struct sink *sink)
{
    if (sharing->is_hardware)
        print_table(sharing, sink, "NUMA Nodes", table_of_nodes);
    print_table(sharing, sink, "Object Name, Path & Reference Counts", table_of_objects);
}

static void print_overview(const struct sharing *sharing, struct sink *sink)
{
    print_preamble(sharing, sink);
    print_totals(sharing, sink, true);
    print_table(sharing, sink, "Shared Data Cache Line Table", table_of_lines);
}

void sharing_print_tables(const struct sharing *sharing, struct sink *sink)
{
    print_overview(sharing, sink);
    print_nodes_and_objects(sharing, sink);
}

static void print_line_in_full(const void *context, size_t index, struct sink *sink)
{
    const struct sharing *sharing = context;
    sharing_print_line(sharing, &sharing->lines.items[index], sink, true);
}

void sharing_print_full(const struct sharing *sharing, struct sink *sink)
{
    print_overview(sharing, sink);
    if (sharing->lines.count)
        print_heading(sink, "Shared Cache Line Distribution Pareto");
    sink_print_items(sink, sharing->lines.count, print_line_in_full, sharing);
    print_nodes_and_objects(sharing, sink);
}
