/* Makes the browser's header and lines from its rows. */
#include "view/terminal/browser.h"

#include "base/text.h"
#include "view/output/health_view.h"

/*
 * These limits keep a redraw fast and the list readable. These values were chosen by judgement, not measured.
 */
enum { MOST_ROWS = 20000, MOST_EXPANDED_LINES = 50000, DEEPEST_INDENT = 60, NARROWEST_NAME = 50 };
#define SMALLEST_BRANCH_PERCENT 0.01
/* A health note may take this fraction of the terminal's rows. */
enum { ROWS_PER_HEALTH_LINE = 4 };

static const char expansion_marks[] = {[NOT_EXPANDABLE] = ' ', [COLLAPSED] = '+', [EXPANDED] = '-'};

static enum expansion expansion_of(const struct browser *browser, uint64_t key, double share,
                                   bool is_only_branch)
{
    bool is_in_all = browser->expands_all && share >= browser->expansion_limit &&
                     browser->items.count < MOST_EXPANDED_LINES;
    return (enum expansion)map_get(&browser->expansions, key, 0)
               ?: is_only_branch || is_in_all ? EXPANDED
                                              : COLLAPSED;
}

static void add_line(struct browser *browser, struct output *text, double share, struct browser_item item)
{
    list_screen_add(&browser->screen, text, style_of_share(share), browser->items.count);
    vector_push(&browser->items, item);
}

static const struct frame *host_of_row(const struct browser *browser, const struct row *row)
{
    const struct profile *profile = browser->profile;
    const struct sort_order *order = &browser->layout.order;
    /* The frame of any other row is only one of many. */
    if (row->keys_below || !(sort_order_frame_detail(order, false) == FRAME_BY_FUNCTION ||
                             sort_order_has(order, SORT_SOURCE_LINE)))
        return NULL;
    uint32_t heaviest = row->first_outermost;
    if (!row->frame->inlined || !heaviest)
        return row->frame;
    for (uint32_t node = heaviest; node; node = browser->rows.next_outermost[node])
        heaviest = profile->totals[node].period > profile->totals[heaviest].period ? node : heaviest;
    return profile_frame_of(profile, profile_host_of(profile, heaviest));
}

/* Adds a level of callers or callees. If it has only one, that one starts expanded. */
static void add_branches(struct browser *browser, const bundles *level, struct browser_item parent,
                         size_t depth, double whole)
{
    AUTO_OUTPUT struct output text = {0};
    vector_each(bundle, level) {
        double share = percent_of((double)bundle->weight.period, whole);
        if (share < SMALLEST_BRANCH_PERCENT && bundle > level->items)
            break;
        struct browser_item item = {.key = hash_pair(parent.key, frame_hash(bundle->frame)),
                                    .row = parent.row,
                                    .frame = bundle->frame,
                                    .host = bundle_host(browser->profile, bundle)};
        if (!browser->shows_callees && parent.host)
            item.callee = parent.host->function_key == item.host->function_key ? parent.callee : parent.host;
        CLEANUP(bundles_free) bundles next = {0};
        bundle_split(browser->profile, bundle, browser->shows_callees ? TO_CALLEES : TO_CALLERS, &next);
        item.expansion =
            next.count ? expansion_of(browser, item.key, share, level->count == 1) : NOT_EXPANDABLE;
        output_repeat(&text, ' ', MIN(2 * depth, DEEPEST_INDENT) + 4);
        output_char(&text, expansion_marks[item.expansion]);
        output_percent(&text, share, 8);
        output_text(&text, "  ");
        report_frame_name(bundle->frame, &text,
                          MAX(subtract_saturating(terminal_columns(), text.size), NARROWEST_NAME));
        add_line(browser, &text, share, item);
        if (item.expansion == EXPANDED)
            add_branches(browser, &next, item, depth + (next.count > 1), whole);
    }
}

static void open_row(struct browser *browser, struct browser_item item, double whole)
{
    enum direction direction = browser->shows_callees ? TO_CALLEES : TO_CALLERS;
    CLEANUP(bundles_free) bundles first = {0};
    bundles_of_row(browser->profile, &browser->rows, item.row, direction,
                   browser->shows_callees || browser->layout.children, &first);
    /* If the first level holds only the row's own function, skip it instead of showing the name twice. */
    CLEANUP(bundles_free) bundles next = {0};
    bool repeats_row = sort_order_has(&browser->layout.order, SORT_SYMBOL) && first.count == 1 &&
                       !first.items->frame->file && text_equal(first.items->frame->name, item.frame->name);
    if (repeats_row)
        bundle_split(browser->profile, first.items, direction, &next);
    add_branches(browser, repeats_row ? &next : &first, item, 0, whole);
}

static bool passes_filters(struct browser *browser, const struct row *row, struct output *line)
{
    return (!browser->file || text_equal(row->frame->dso, browser->file)) &&
           (!browser->filter.size || strcasestr(output_string(line), output_string(&browser->filter)) ||
            strcasestr(row->frame->name, output_string(&browser->filter)));
}

static uint64_t key_of_row(const struct browser *browser, const struct row *row)
{
    const struct sort_order *order = &browser->layout.order;
    struct context shown = context_restrict(row->context, sort_order_context_fields(order));
    uint64_t key = context_hash(&shown) + row->keys_below;
    bool by_symbol = sort_order_has(order, SORT_SYMBOL) || sort_order_has(order, SORT_INLINE);
    if (by_symbol)
        return hash_pair(key, frame_hash(row->frame));
    const char *file = sort_order_has(order, SORT_DSO) ? row->frame->dso : "";
    return hash_pair(key, digest_of(file, strlen(file)).low);
}

static void write_label(struct output *header, const char *title, const char *value)
{
    output_format(header, "  [%s ", title);
    output_printable(header, value);
    output_char(header, ']');
}

/* A note gives its cause after its figures, so it is wrapped and not shortened. */
static void write_health(struct browser *browser)
{
    const struct health *health = &browser->profile->health;
    AUTO_OUTPUT struct output text = {0};
    if (health->notes.count)
        output_text(&text, health->notes.items[0]);
    else
        health_summarise(health, &text);
    if (health->notes.count > 1)
        output_format(&text, " (H shows %zu more note%s.)", health->notes.count - 1,
                      PLURAL(health->notes.count - 1));
    if (!list_screen_add_paragraph(&browser->screen, output_string(&text),
                                   MAX(terminal_rows() / ROWS_PER_HEALTH_LINE, 1)))
        output_text(&browser->screen.header, "... (H shows the rest.)\n");
}

static void write_time_label(const struct time_range *range, struct output *header)
{
    AUTO_OUTPUT struct output text = {0};
    output_time_range(&text, range->first, range->last);
    write_label(header, "--time", output_string(&text));
}

static void write_title(struct browser *browser)
{
    struct output *header = &browser->screen.header;
    const struct profile_event *event = &browser->profile->events.items[browser->event];
    if (browser->hides_totals)
        output_printable(header, event->name);
    else
        report_describe_event(event, header);
    output_text(header, browser->status ?: "");
    if (browser->time_range.last)
        write_time_label(&browser->time_range, header);
    if (browser->expands_all && browser->expansion_limit > 0)
        output_format(header, "  [expanded down to %g%%]", browser->expansion_limit);
    if (browser->zoomed_to_thread)
        output_format(header, "  [thread %d]", browser->thread);
    if (browser->file)
        write_label(header, "file", browser->file);
    if (browser->filter.size || browser->typing_filter)
        write_label(header, "filter:", output_string(&browser->filter));
    output_char(header, '\n');
    timeline_strip_write(&browser->strip, header);
    if (browser->chooser.is_open)
        range_chooser_write(&browser->chooser, &browser->strip, header);
    else
        write_health(browser);
}

static void list_rows(struct browser *browser)
{
    const struct profile_event *event = &browser->profile->events.items[browser->event];
    struct sink line = {.descriptor = -1};
    AUTO_TABLE struct table table = {0};
    list_screen_clear(&browser->screen);
    browser->items.count = 0;
    const struct row *row =
        report_table(&table, browser->profile, &browser->rows, browser->event, &browser->layout,
                     browser->file || browser->filter.size ? SIZE_MAX : MOST_ROWS);
    table_measure(&table, terminal_columns());
    write_title(browser);
    table_print_heading(&table, &line);
    output_bytes(&browser->screen.header, line.out.data, line.out.size);
    for (size_t i = 0; i < table_rows(&table); i++, row++) {
        line.out.size = 0;
        table_print_row(&table, i, &line);
        if (!passes_filters(browser, row, &line.out))
            continue;
        struct browser_item item = {.key = key_of_row(browser, row),
                                    .row = row,
                                    .frame = row->frame,
                                    .host = host_of_row(browser, row)};
        double share = percent_of((double)(browser->layout.children ? row->total : row->self).period,
                                  (double)event->total.period);
        item.expansion = event->has_stacks && !row->keys_below ? expansion_of(browser, item.key, share, false)
                                                               : NOT_EXPANDABLE;
        *line.out.data = expansion_marks[item.expansion];
        add_line(browser, &line.out, share, item);
        if (item.expansion == EXPANDED)
            open_row(browser, item, (double)event->total.period);
    }
    output_free(&line.out);
}

static const char *hint_of(const struct browser *browser)
{
    if (browser->chooser.is_open)
        return range_chooser_hint(&browser->chooser);
    if (browser->strip.bars.count)
        return browser->shows_callees
                   ? "Enter callees  c callers  a annotate  T time  / search  f flame  ? help  q quit"
                   : "Enter callers  c callees  a annotate  T time  / search  f flame  ? help  q quit";
    return browser->shows_callees ? "Enter callees  c callers  a annotate  / search  f flame  ? help  q quit"
                                  : "Enter callers  c callees  a annotate  / search  f flame  ? help  q quit";
}

void browser_list_rows(struct browser *browser)
{
    /* If expanding everything makes too many lines, the lighter rows and branches stay collapsed. */
    static const double limits[] = {0, 0.1, 0.5, 2, 5, 20};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (limits[i] < browser->expansion_limit)
            continue;
        browser->expansion_limit = limits[i];
        list_rows(browser);
        if (!browser->expands_all || browser->items.count < MOST_EXPANDED_LINES)
            break;
    }
    browser->screen.hint = hint_of(browser);
}
