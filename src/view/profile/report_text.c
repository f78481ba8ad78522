/*
 * Prints every row of `report`, under our headings or perf's. Each event's rows come from report_table. The
 * table that is printed takes from those the columns of --fields, for one event or for all of --group.
 */
#include "view/profile/report.h"

#include "base/text.h"

#include <inttypes.h>

/* perf's widths for shares and for counts. */
enum { PERF_SHARE_WIDTH = 8, PERF_COUNT_WIDTH = 12 };

/* One event of the printed table. */
struct member {
    const struct profile_event *event;
    struct table table;
    const struct row *rows; /* in the order of the table */
};

struct printed_table {
    const struct profile *profile;
    const struct rows *rows;
    const struct report_options *options;
    VECTOR(struct member) members;
    struct report_fields fields;
    /*
     * For each printed row, an item for each member: the index of its own row plus one, or 0 if it has none.
     */
    u32_vector sources;
    struct table table;
};

static void printed_table_free(struct printed_table *printed)
{
    vector_each(member, &printed->members)
        table_free(&member->table);
    vector_free(&printed->members);
    vector_free(&printed->sources);
    table_free(&printed->table);
}

static void add_member(struct printed_table *printed, uint32_t event)
{
    struct member *member =
        vector_push(&printed->members, (struct member){.event = &printed->profile->events.items[event]});
    struct report_options options = *printed->options;
    /* A row that reaches the limit in one event shows its true share in the others too. */
    options.percent_limit = options.joins_events ? 0 : options.percent_limit;
    member->rows = report_table(&member->table, printed->profile, printed->rows, event, &options, SIZE_MAX);
}

/* The rows keep the order of the first event. Those that it lacks follow, in the order of the next. */
static void join_rows(struct printed_table *printed)
{
    AUTO_MAP struct map places = {0};
    size_t count = printed->members.count;
    for (size_t number = 0; number < count; number++) {
        const struct member *member = &printed->members.items[number];
        for (uint32_t i = 0; i < table_rows(&member->table); i++) {
            size_t place = printed->sources.count;
            if (count > 1) {
                struct map_entry *entry =
                    row_entry_across_events(&places, &member->rows[i], &printed->options->order);
                entry->value = entry->value ?: place + 1;
                place = entry->value - 1;
            }
            vector_extend(&printed->sources, place + count);
            printed->sources.items[place + number] = i + 1;
        }
    }
}

static void drop_light_rows(struct printed_table *printed)
{
    size_t count = printed->members.count, kept = 0;
    for (size_t place = 0; place < printed->sources.count; place += count) {
        const uint32_t *sources = &printed->sources.items[place];
        bool reaches_limit = false;
        for (size_t number = 0; number < count; number++) {
            const struct member *member = &printed->members.items[number];
            const struct row *row = sources[number] ? &member->rows[sources[number] - 1] : NULL;
            reaches_limit |=
                row && percent_of((double)(printed->options->children ? row->total : row->self).period,
                                  (double)member->event->total.period) >= printed->options->percent_limit;
        }
        if (reaches_limit) {
            memmove(&printed->sources.items[kept], sources, count * sizeof *sources);
            kept += count;
        }
    }
    printed->sources.count = kept;
}

/* The column's title in the first event that shows it, or NULL. */
static const char *title_of(const struct printed_table *printed, unsigned column)
{
    vector_each(member, &printed->members)
        if (member->table.columns.items[column].title)
            return member->table.columns.items[column].title;
    return NULL;
}

static void choose_fields(struct printed_table *printed)
{
    printed->fields = printed->options->fields;
    if (printed->fields.count)
        return;
    for (unsigned column = 0; column < printed->members.items[0].table.columns.count; column++)
        if (title_of(printed, column))
            printed->fields.columns[printed->fields.count++] = column;
}

/* A value has a column for each event. As in perf, they share one title, unless there is a separator. */
static void add_columns(struct printed_table *printed, unsigned column)
{
    /* Only --fields can ask for a column that has no title: the totals of an event without stacks. */
    const char *title = title_of(printed, column) ?: "Children";
    if (column >= FIRST_KEY_COLUMN)
        return table_column(&printed->table, NULL, title);
    size_t width = column >= COLUMN_SAMPLES ? PERF_COUNT_WIDTH : PERF_SHARE_WIDTH;
    vector_each(member, &printed->members) {
        bool has_title = member == vector_last(&printed->members) || printed->options->separator;
        vector_push(&printed->table.columns,
                    (struct column){.title = has_title ? title : "",
                                    .least_width = printed->options->has_perf_layout ? width : 0});
    }
}

static struct cell cell_of(const struct member *member, uint32_t source, unsigned column)
{
    if (!source)
        return (struct cell){.type = column >= COLUMN_SAMPLES ? CELL_COUNT : CELL_PERCENT};
    return member->table.cells.items[(source - 1) * member->table.columns.count + column];
}

static void add_cells(struct printed_table *printed, const uint32_t *sources, unsigned column)
{
    for (size_t number = 0; number < printed->members.count; number++) {
        if (column >= FIRST_KEY_COLUMN && !sources[number])
            continue;
        vector_push(&printed->table.cells, cell_of(&printed->members.items[number], sources[number], column));
        if (column >= FIRST_KEY_COLUMN)
            return;
    }
}

static void fill_table(struct printed_table *printed)
{
    join_rows(printed);
    if (printed->options->joins_events)
        drop_light_rows(printed);
    choose_fields(printed);
    printed->table = (struct table){.heading_prefix = "# ", .separator = printed->options->separator};
    for (size_t i = 0; i < printed->fields.count; i++)
        add_columns(printed, printed->fields.columns[i]);
    for (size_t place = 0; place < printed->sources.count; place += printed->members.count)
        for (size_t i = 0; i < printed->fields.count; i++)
            add_cells(printed, &printed->sources.items[place], printed->fields.columns[i]);
    table_measure(&printed->table, 0);
}

static void describe_events_as_perf(const struct printed_table *printed, struct output *out)
{
    struct weight total = {0};
    vector_each(member, &printed->members)
        weight_add(&total, member->event->total);
    const char *unit = " KMG";
    for (; total.samples > 1000 && unit[1]; unit++)
        total.samples /= 1000;
    output_format(out, "# Samples: %" PRIu64 "%c of event%s '", total.samples, *unit,
                  PLURAL(printed->members.count));
    vector_each(member, &printed->members) {
        output_text(out, member > printed->members.items ? ", " : "");
        output_printable(out, member->event->name);
    }
    output_format(out, "'\n# Event count (approx.): %" PRIu64 "\n", total.period);
}

static void describe_events(const struct printed_table *printed, struct output *out)
{
    vector_each(member, &printed->members) {
        output_text(out, "# ");
        report_describe_event(member->event, out);
        output_char(out, '\n');
    }
}

static void print_heading(const struct printed_table *printed, struct sink *sink)
{
    const struct report_options *options = printed->options;
    (options->has_perf_layout ? describe_events_as_perf : describe_events)(printed, &sink->out);
    output_text(&sink->out, "#\n");
    table_print_heading(&printed->table, sink);
    if (options->has_perf_layout && !options->separator) {
        table_print_rule(&printed->table, sink);
        output_text(&sink->out, "#\n");
    }
}

/* As in perf, the call graphs are those of the first event. */
static void print_table(struct printed_table *printed, struct sink *sink)
{
    const struct report_options *options = printed->options;
    const struct member *first = printed->members.items;
    fill_table(printed);
    if (!options->is_quiet)
        print_heading(printed, sink);
    for (size_t i = 0; i < table_rows(&printed->table) && !sink->failure; i++) {
        table_print_row(&printed->table, i, sink);
        uint32_t source = printed->sources.items[i * printed->members.count];
        if (source && options->graphs && first->event->has_stacks && !first->rows[source - 1].keys_below)
            report_print_graph(printed->profile, printed->rows, &first->rows[source - 1], options, sink);
    }
    output_char(&sink->out, '\n');
}

void report_print(const struct profile *profile, const struct report_options *options, struct sink *sink)
{
    CLEANUP(rows_free) struct rows rows;
    report_build_rows(&rows, profile, options);
    if (options->has_perf_layout && !options->is_quiet)
        output_format(&sink->out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", profile->health.lost);
    for (uint32_t event = 0; event < profile->events.count;) {
        CLEANUP(printed_table_free)
        struct printed_table printed = {.profile = profile, .rows = &rows, .options = options};
        for (; event < profile->events.count && (options->joins_events || !printed.members.count); event++)
            if (profile_event_is_used(&profile->events.items[event]))
                add_member(&printed, event);
        if (printed.members.count)
            print_table(&printed, sink);
    }
    if (!options->is_quiet)
        report_print_ending(profile, sink, "# ");
}
