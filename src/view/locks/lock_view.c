#include "view/locks/lock_view.h"

#include "view/output/health_view.h"
#include "view/page/page.h"

#include <inttypes.h>

/*
 * These values were chosen by judgement. PAGE_COLUMNS is the width to fill if the output is not a terminal.
 */
enum { PAGE_COLUMNS = 120, LOCKS_LISTED = 20, LOCKS_DETAILED = 5, STACKS_SHOWN = 5, FIGURE_COLUMNS = 24 };
/* These bound the size of an HTML page. */
enum { LOCKS_IN_HTML = 200, STACKS_IN_HTML = 30, STACK_LETTERS_IN_HTML = 600 };
#define SMALLEST_SHOWN_PERCENT 0.1

static void shares_to_json(const stack_shares *shares, struct json *json, const char *key)
{
    json_open_array(json, key);
    vector_each(share, shares) {
        json_open_object(json, NULL);
        json_open_array(json, "stack");
        for (size_t i = 0; i < share->stack->count; i++)
            json_text(json, NULL, share->stack->names[i]);
        json_close_array(json);
        json_number(json, "ns", share->time);
        json_close_object(json);
        sink_spill(json->sink);
    }
    json_close_array(json);
}

void contention_to_json(const struct contention *contention, struct json *json)
{
    json_open_object(json, NULL);
    health_to_json(&contention->health, json);
    json_open_array(json, "locks");
    vector_each(lock, &contention->locks) {
        json_open_object(json, NULL);
        json_text(json, "name", lock->name);
        json_text(json, "kind", lock_kind_name(lock->kind));
        json_signed(json, "pid", lock->pid);
        json_address(json, "address", lock->address);
        json_number(json, "wait_ns", lock->wait_time);
        json_number(json, "handoff_ns", lock->handoff_time);
        json_number(json, "unknown_holder_ns", lock->unknown_time);
        json_number(json, "traced_ns", lock->traced_time);
        json_bool(json, "sampled", lock->is_sampled);
        shares_to_json(&lock->waiters, json, "waiters");
        shares_to_json(&lock->holders, json, "holders");
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
    json_end_line(json);
}

/* Writes the innermost function that is not a lock function, and then as many of its callers as fit. */
static void describe_stack(const struct named_stack *stack, size_t columns, struct output *out)
{
    if (!stack->count)
        return output_text(out, "[stack not read]");
    output_fitted(out, stack->names[stack->telling_count - 1], columns);
    for (size_t i = stack->telling_count - 1; i--;) {
        if (out->size + strlen(" < ") + strlen(stack->names[i]) + strlen(i ? " < ..." : "") > columns)
            return output_text(out, " < ...");
        output_text(out, " < ");
        output_text(out, stack->names[i]);
    }
}

struct text_row {
    const char *text;
    uint64_t time;
    size_t order;
};
typedef VECTOR(struct text_row) text_rows;

static int compare_rows(const void *a, const void *b)
{
    const struct text_row *first = a, *second = b;
    return COMPARE(second->time, first->time) ?: COMPARE(first->order, second->order);
}

static void add_row(text_rows *rows, const char *text, uint64_t time)
{
    vector_push(rows, (struct text_row){.text = text, .time = time, .order = rows->count});
}

/* Stacks that look the same share a row. */
static void list_rows(const stack_shares *shares, size_t columns, struct strings *texts, text_rows *rows)
{
    AUTO_MAP struct map places = {0};
    AUTO_OUTPUT struct output text = {0};
    vector_each(share, shares) {
        text.size = 0;
        describe_stack(share->stack, columns, &text);
        const char *interned = strings_add(texts, output_string(&text));
        struct map_entry *place = map_put(&places, (uintptr_t)interned, 0);
        if (!place->value) {
            add_row(rows, interned, 0);
            place->value = rows->count;
        }
        rows->items[place->value - 1].time += share->time;
    }
}

static void add_table_row(struct table *table, const struct contended_lock *lock, uint64_t time)
{
    table_share(table, (double)time, (double)lock->wait_time);
    table_duration(table, time);
}

static void stack_columns(struct table *table, bool of_holders)
{
    TABLE_COLUMNS(
        table, {.key = "percent", .title = "Share", .on_page = CELL_PERCENT},
        {.key = "ns", .title = "Wait", .on_page = CELL_DURATION},
        {.key = "stack", .title = of_holders ? "While held by" : "Waiting in", .on_page = CELL_TEXT});
}

/* Lists the `most` heaviest stacks, each within `letters` columns, and adds one row for all the others. */
static void stacks_table(struct table *table, const struct contended_lock *lock, bool of_holders, size_t most,
                         size_t letters)
{
    CLEANUP(strings_free) struct strings texts = {0};
    AUTO_VECTOR text_rows rows = {0};
    list_rows(of_holders ? &lock->holders : &lock->waiters, letters, &texts, &rows);
    if (of_holders && lock->handoff_time)
        add_row(&rows, "[hand-off: the next holder had been woken, and was not yet running]",
                lock->handoff_time);
    if (of_holders && lock->unknown_time)
        add_row(&rows, "[holder not known]", lock->unknown_time);
    vector_sort(&rows, compare_rows);
    stack_columns(table, of_holders);
    uint64_t rest = 0;
    vector_each(row, &rows) {
        if ((size_t)(row - rows.items) >= most ||
            percent_of((double)row->time, (double)lock->wait_time) < SMALLEST_SHOWN_PERCENT) {
            rest += row->time;
            continue;
        }
        add_table_row(table, lock, row->time);
        table_format(table, "%s", row->text);
    }
    size_t hidden = rows.count - table_rows(table);
    if (percent_of((double)rest, (double)lock->wait_time) >= SMALLEST_SHOWN_PERCENT) {
        add_table_row(table, lock, rest);
        table_format(table, "[%s other%s]", GROUPED(hidden), PLURAL(hidden));
    }
}

static void print_stacks(const struct contended_lock *lock, bool of_holders, struct sink *sink)
{
    AUTO_TABLE struct table table = {0};
    stacks_table(&table, lock, of_holders, STACKS_SHOWN,
                 MAX(subtract_saturating(sink->columns ?: PAGE_COLUMNS, FIGURE_COLUMNS), FIGURE_COLUMNS));
    table_print(&table, sink, 0);
}

static char *label_of(const struct contended_lock *lock)
{
    const struct named_stack *stack = lock->waiters.count ? lock->waiters.items[0].stack : NULL;
    if (lock->name)
        return text_copy(lock->name);
    return stack && stack->count
               ? text_format("[unnamed, taken in %s]", stack->names[stack->telling_count - 1])
               : text_copy("[unnamed]");
}

static char *summary_of(const struct contention *contention)
{
    size_t count = contention->locks.count;
    return text_format("%s contended lock%s, for which threads waited %s in all", GROUPED(count),
                       PLURAL(count), DURATION(contention->wait_time));
}

static void locks_table(struct table *table, const struct contention *contention, size_t most)
{
    TABLE_COLUMNS(table, {.key = "percent", .title = "Share", .on_page = CELL_PERCENT},
                  {.key = "wait_ns", .title = "Wait", .on_page = CELL_DURATION},
                  {.key = "handoff_ns", .title = "Hand-off", .on_page = CELL_DURATION},
                  {.key = "method", .title = "Method", .on_page = CELL_TEXT},
                  {.key = "label", .title = "Lock", .on_page = CELL_TEXT},
                  {.key = "holder", .title = "Main holder", .on_page = CELL_TEXT});
    for (size_t i = 0; i < MIN(contention->locks.count, most); i++) {
        const struct contended_lock *lock = &contention->locks.items[i];
        const struct stack_share *holder = lock->holders.items;
        AUTO_FREE char *label = label_of(lock);
        table_share(table, (double)lock->wait_time, (double)contention->wait_time);
        table_duration(table, lock->wait_time);
        table_duration(table, lock->handoff_time);
        table_text(table, lock->is_sampled ? "sampled" : "traced");
        table_format(table, "%s", label);
        table_text(table, holder && holder->time > lock->unknown_time
                              ? holder->stack->names[holder->stack->own_count - 1]
                              : "[not known]");
    }
}

static void print_summary(const struct contention *contention, struct sink *sink)
{
    AUTO_FREE char *heading = summary_of(contention);
    sink_heading(sink, heading);
    output_char(&sink->out, '\n');
    AUTO_TABLE struct table table = {0};
    locks_table(&table, contention, LOCKS_LISTED);
    table_print(&table, sink, (sink->columns ?: PAGE_COLUMNS) - 1);
    output_char(&sink->out, '\n');
}

static void describe_lock(const struct contended_lock *lock, struct output *out)
{
    AUTO_FREE char *label = label_of(lock);
    output_format(out, "%s: %s at 0x%" PRIx64 " in process %d", label, lock_kind_name(lock->kind),
                  lock->address, lock->pid);
    if (lock->is_sampled)
        output_format(out, ", sampled (%.0f%% of the waiting was traced)",
                      percent_of((double)lock->traced_time, (double)lock->wait_time));
}

static void print_lock(const struct contended_lock *lock, struct sink *sink)
{
    AUTO_OUTPUT struct output heading = {0};
    describe_lock(lock, &heading);
    sink_heading(sink, output_string(&heading));
    print_stacks(lock, true, sink);
    print_stacks(lock, false, sink);
    output_char(&sink->out, '\n');
}

void contention_print(const struct contention *contention, struct sink *sink)
{
    size_t count = contention->locks.count;
    if (count)
        print_summary(contention, sink);
    else
        sink_paragraph(
            sink, "",
            "No thread was seen asleep on a mutex or a reader-writer lock. Spin locks show as CPU time, and "
            "a program's own locks as waits, both in perfglass report.");
    for (size_t i = 0; i < MIN(count, LOCKS_DETAILED); i++)
        print_lock(&contention->locks.items[i], sink);
    if (count > LOCKS_DETAILED)
        sink_paragraph(sink, "", "For all locks and their whole stacks, add --json.");
    health_print(&contention->health, sink, "");
}

static void lock_to_page(const struct contended_lock *lock, struct json *json)
{
    AUTO_OUTPUT struct output heading = {0};
    AUTO_TABLE struct table holders = {0}, waiters = {0};
    describe_lock(lock, &heading);
    json_text(json, "heading", output_string(&heading));
    stacks_table(&holders, lock, true, STACKS_IN_HTML, STACK_LETTERS_IN_HTML);
    table_to_json(&holders, json, "holders");
    stacks_table(&waiters, lock, false, STACKS_IN_HTML, STACK_LETTERS_IN_HTML);
    table_to_json(&waiters, json, "waiters");
}

void contention_to_page(const struct contention *contention, struct json *json, const char *key)
{
    AUTO_FREE char *summary = summary_of(contention);
    AUTO_TABLE struct table locks = {0}, holders = {0}, waiters = {0};
    locks_table(&locks, contention, LOCKS_IN_HTML);
    stack_columns(&holders, true);
    stack_columns(&waiters, false);
    json_open_object(json, key);
    json_text(json, "summary", summary);
    json_number(json, "count", contention->locks.count);
    health_to_json(&contention->health, json);
    page_describe_table(json, "columns", &locks);
    page_describe_table(json, "holders_columns", &holders);
    page_describe_table(json, "waiters_columns", &waiters);
    json_open_array(json, "rows");
    for (size_t row = 0; row < table_rows(&locks); row++) {
        json_open_object(json, NULL);
        table_row_to_json(&locks, row, json);
        lock_to_page(&contention->locks.items[row], json);
        json_close_object(json);
        sink_spill(json->sink);
    }
    json_close_array(json);
    json_close_object(json);
}
