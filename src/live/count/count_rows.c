#include "live/count/count_rows.h"

#include "base/generic_events.h"

/*
 * The copies of an event make one row, unless some could not be opened: the sum would then pass for the
 * whole.
 */
static bool is_merged(const struct counters *counters, const struct counter *counter)
{
    if (!counter->spec->copy_set)
        return false;
    vector_each(other, &counters->list)
        if (other->spec->copy_set == counter->spec->copy_set && other->state != counter->state)
            return false;
    return true;
}

/* The counters that make up each row, as indexes. */
typedef VECTOR(int_vector) row_list;

static void list_rows(const struct counters *counters, row_list *rows)
{
    const struct counter *list = counters->list.items;
    for (int i = 0; i < (int)counters->list.count; i++) {
        int_vector *row = NULL;
        if (is_merged(counters, &list[i])) {
            vector_each(earlier, rows)
                if (list[earlier->items[0]].spec->copy_set == list[i].spec->copy_set)
                    row = earlier;
        }
        row = row ?: vector_push(rows, (int_vector){0});
        vector_push(row, i);
    }
}

static void rows_free(row_list *rows)
{
    vector_each(row, rows)
        vector_free(row);
    vector_free(rows);
}

static struct count new_row(const struct counters *counters, const struct counter *counter)
{
    const struct event_spec *spec = counter->spec;
    bool merged = is_merged(counters, counter);
    return (struct count){.name = merged ? event_name_without_core_pmu(spec->name) : text_copy(spec->name),
                          .sysfs_name = spec->sysfs_name,
                          .unit = spec->unit,
                          .only_pmu = !merged && counters_has_cpu_without(counters, spec) ? spec->pmu : NULL,
                          .attr = spec->attr,
                          .state = COUNT_ABSENT,
                          .has_fraction = spec->unit && spec->scale != floor(spec->scale)};
}

/* One scope's part of one run or interval. */
struct reading {
    const struct counters *counters;
    const struct scopes *scopes;
    const struct scope *scope;
    enum counter_span span;
};

static size_t count_usable_cpus(const struct reading *reading, const int_vector *row)
{
    size_t usable = 0;
    vector_each(cpu, &reading->scope->cpus) {
        bool is_usable = false;
        vector_each(index, row)
            is_usable |= counter_may_count_on(reading->counters->list.items[*index].spec, *cpu);
        usable += is_usable;
    }
    return usable;
}

static void add_tool_event(struct count *count, const struct reading *reading, enum tool_event tool)
{
    const struct tool_meter *meter = &reading->scope->tools[tool];
    uint64_t time = tool_meter_growth(meter, reading->span);
    if (tool != TOOL_DURATION && !reading->scopes->reads_cpu_time) {
        count->state = COUNT_UNSUPPORTED;
    } else if (!meter->is_lost) {
        spread_add(&count->value, (double)time);
        count->enabled = count->running += time;
    }
}

static void add_counters(struct count *count, const struct reading *reading, const int_vector *row)
{
    struct counter_amount amount = {0};
    vector_each(index, row)
        counters_add_amount(reading->counters, (size_t)*index, &reading->scope->parts, reading->span,
                            &amount);
    double value = counter_amount_estimate(&amount);
    count->enabled += amount.enabled;
    count->running += amount.running;
    /* A task that never ran counted a true 0; a counter that was always multiplexed out did not. */
    if (amount.running || !amount.enabled)
        spread_add(&count->value, value);
}

static void add_row(struct count *count, const struct reading *reading, const int_vector *row)
{
    const struct counter *first = &reading->counters->list.items[row->items[0]];
    const struct scopes *scopes = reading->scopes;
    enum tool_event tool = first->spec->tool;
    count->cpus = count_usable_cpus(reading, row);
    bool is_elsewhere = scopes->split >= SPLIT_BY_CPU && !count->cpus;
    /* As in perf, the elapsed time is shown once. */
    if (is_elsewhere || (tool == TOOL_DURATION && reading->scope != scopes->list.items))
        return;
    count->state = COUNT_NEVER_RAN;
    if (first->state != COUNTER_OPEN)
        count->state = first->state == COUNTER_FORBIDDEN ? COUNT_FORBIDDEN : COUNT_UNSUPPORTED;
    else if (scopes_counted_time(scopes, reading->span) && tool)
        add_tool_event(count, reading, tool);
    else if (scopes_counted_time(scopes, reading->span))
        add_counters(count, reading, row);
    if (count->value.count > 0)
        count->state = COUNTED;
}

/* The threads of a target can differ between runs, so a thread may be at another index than before. */
static struct count_scope *find_scope(struct counts *counts, const struct scope *scope, size_t index)
{
    if (index < counts->scopes.count && counts->scopes.items[index].number == scope->number)
        return &counts->scopes.items[index];
    for (size_t i = 0; counts->elapsed.count > 0 && i < counts->scopes.count; i++)
        if (counts->scopes.items[i].number == scope->number)
            return &counts->scopes.items[i];
    return vector_push(
        &counts->scopes,
        (struct count_scope){.name = scope->name ? text_copy(scope->name) : NULL, .number = scope->number});
}

void count_rows_add(struct counts *counts, const struct counters *counters, const struct scopes *scopes,
                    enum counter_span span, uint64_t elapsed)
{
    CLEANUP(rows_free) row_list rows = {0};
    list_rows(counters, &rows);
    counts->split = scopes->split;
    vector_each(scope, &scopes->list) {
        struct count_scope *sums = find_scope(counts, scope, (size_t)(scope - scopes->list.items));
        struct reading reading = {.counters = counters, .scopes = scopes, .scope = scope, .span = span};
        for (size_t i = 0; i < rows.count; i++) {
            if (i == sums->list.count)
                vector_push(&sums->list, new_row(counters, &counters->list.items[rows.items[i].items[0]]));
            add_row(&sums->list.items[i], &reading, &rows.items[i]);
        }
    }
    spread_add(&counts->elapsed, (double)elapsed);
    spread_add(&counts->counted_time, (double)scopes_counted_time(scopes, span));
}

void count_rows_hide_zeroes(struct counts *counts)
{
    vector_each(scope, &counts->scopes) {
        vector_each(count, &scope->list) {
            bool is_missing = count->state == COUNT_UNSUPPORTED || count->state == COUNT_FORBIDDEN;
            if (is_missing ? scope != counts->scopes.items : count->value.mean == 0)
                count->state = COUNT_ABSENT;
        }
    }
}
