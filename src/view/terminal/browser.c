#include "view/terminal/browser.h"

#include "base/text.h"
#include "view/output/health_view.h"
#include "view/terminal/flame_screen.h"

/* These limits keep a redraw fast and the list readable. These values are choices, not measurements. */
enum { MOST_ROWS = 20000, DEEPEST_INDENT = 60 };
#define SMALLEST_BRANCH_PERCENT 0.01

static const char help[] = "Up, Down, PgUp, PgDn   move\n"
                           "Enter, Right, Left     expand or collapse a row\n"
                           "c                      show callers or callees below an expanded row\n"
                           "o                      order by self or by total time\n"
                           "s                      group by function, file, command or thread\n"
                           "/  n  N                search, next, previous\n"
                           "F                      filter rows by text\n"
                           "t                      zoom into this row's busiest thread, or back out\n"
                           "d                      zoom into this row's file, or back out\n"
                           "Esc                    undo zoom and filter\n"
                           "Tab                    next event\n"
                           "f                      flame view (arrows move, Enter zooms)\n"
                           "a                      annotate this function\n"
                           "w                      wall time: what each thread waited for\n"
                           "H                      show all health notes\n"
                           "<  >                   scroll sideways\n"
                           "q                      quit\n";

static bool is_in_scope(const void *scope, const struct context *context)
{
    const struct browser *browser = scope;
    return context->event == browser->event &&
           (!browser->zoomed_to_thread || context->tid == browser->thread);
}

static uint64_t key_below(uint64_t parent, const char *text)
{
    return hash_pair(parent, digest_of(text, strlen(text)).low);
}

static bool is_toggled(const struct browser *browser, uint64_t key)
{
    return map_get(&browser->toggled, key, 0);
}

static const char expansion_marks[] = {[NOT_EXPANDABLE] = ' ', [COLLAPSED] = '+', [EXPANDED] = '-'};

static enum expansion expansion_of(const struct browser *browser, uint64_t key, bool starts_expanded)
{
    return is_toggled(browser, key) != starts_expanded ? EXPANDED : COLLAPSED;
}

static void add_line(struct browser *browser, struct output *text, double share, struct browser_item item)
{
    list_screen_add(&browser->screen, text, style_of_share(share), browser->items.count);
    vector_push(&browser->items, item);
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
        struct browser_item item = {
            .key = key_below(parent.key, bundle->frame->name), .row = parent.row, .frame = bundle->frame};
        CLEANUP(bundles_free) bundles next = {0};
        bundle_split(browser->profile, bundle, browser->shows_callees ? TO_CALLEES : TO_CALLERS, &next);
        item.expansion = next.count ? expansion_of(browser, item.key, level->count == 1) : NOT_EXPANDABLE;
        output_repeat(&text, ' ', MIN(2 * depth, DEEPEST_INDENT) + 4);
        output_char(&text, expansion_marks[item.expansion]);
        output_percent(&text, share, 8);
        output_text(&text, "  ");
        report_frame_name(bundle->frame, &text, SIZE_MAX);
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
                       text_equal(first.items->frame->name, item.frame->name);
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
        return key_below(key + row->frame->start + row->frame->inlined, row->frame->name);
    return key_below(key, sort_order_has(order, SORT_DSO) ? row->frame->dso : "");
}

static void write_label(struct output *header, const char *title, const char *value)
{
    output_format(header, "  [%s ", title);
    output_printable(header, value);
    output_char(header, ']');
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
    if (browser->zoomed_to_thread)
        output_format(header, "  [thread %d]", browser->thread);
    if (browser->file)
        write_label(header, "file", browser->file);
    if (browser->filter.size || browser->typing_filter)
        write_label(header, "filter:", output_string(&browser->filter));
    output_char(header, '\n');
    const text_list *notes = &browser->profile->health.notes;
    if (notes->count)
        output_printable(header, notes->items[0]);
    else
        health_summarise(&browser->profile->health, header);
    output_char(header, '\n');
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
        struct browser_item item = {.key = key_of_row(browser, row), .row = row, .frame = row->frame};
        item.expansion =
            event->has_stacks && !row->keys_below ? expansion_of(browser, item.key, false) : NOT_EXPANDABLE;
        *line.out.data = expansion_marks[item.expansion];
        add_line(browser, &line.out,
                 percent_of((double)(browser->layout.children ? row->total : row->self).period,
                            (double)event->total.period),
                 item);
        if (item.expansion == EXPANDED)
            open_row(browser, item, (double)event->total.period);
    }
    output_free(&line.out);
    browser->screen.hint =
        browser->shows_callees
            ? "Enter callees  c callers  / search  t thread  d file  f flame  ? help  q quit"
            : "Enter callers  c callees  / search  t thread  d file  f flame  ? help  q quit";
}

void browser_rebuild(struct browser *browser)
{
    struct report_options *layout = &browser->layout;
    if (!browser->profile->events.items[browser->event].total.period)
        browser->event = profile_first_used_event(browser->profile);
    layout->order.admits = is_in_scope;
    layout->order.scope = browser;
    layout->total_after_self = !layout->children;
    rows_free(&browser->rows);
    rows_build(&browser->rows, browser->profile, &layout->order, layout->children);
    if (layout->hierarchy)
        rows_make_hierarchy(&browser->rows, browser->profile, &layout->order, layout->children);
    list_rows(browser);
    if (browser->shows_flame)
        browser->flame = flame_screen_rebuild(browser->flame, browser->profile, &layout->order);
}

static bool draws_flame(const struct browser *browser)
{
    return browser->shows_flame && !browser->screen.page;
}

void browser_draw(struct browser *browser)
{
    if (draws_flame(browser))
        flame_screen_draw(browser->flame, output_string(&browser->screen.header));
    else
        list_screen_draw(&browser->screen);
}

/* Right only expands and Left only collapses. Other keys do either. */
static void toggle(struct browser *browser, const struct browser_item *item, int pressed)
{
    uint64_t key = item->key;
    if ((pressed == KEY_GO_RIGHT && item->expansion != COLLAPSED) ||
        (pressed == KEY_GO_LEFT && item->expansion != EXPANDED))
        return;
    if (is_toggled(browser, key))
        map_remove(&browser->toggled, key, 0);
    else
        map_put(&browser->toggled, key, 0)->value = 1;
}

static int32_t busiest_thread(const struct browser *browser, const struct row *row)
{
    const struct profile *profile = browser->profile;
    AUTO_MAP struct map weights = {0};
    AUTO_VECTOR u32_vector path = {0};
    struct map_entry best = {.first = (uint32_t)row->context->tid};
    for (uint32_t node = row->first_outermost; node; node = browser->rows.next_outermost[node]) {
        profile_path(profile, node, &path);
        struct map_entry *entry =
            map_put(&weights, (uint32_t)profile_context_of(profile, *vector_last(&path))->tid, 0);
        entry->value += profile->totals[node].period + 1;
        best = entry->value > best.value ? *entry : best;
    }
    return (int32_t)best.first;
}

static void next_grouping(struct browser *browser)
{
    static const char *const groupings[] = {"dso,symbol", "comm,dso,symbol", "dso", "comm", "tid"};
    struct sort_order orders[COUNT_OF(groupings)];
    size_t count = 0, next = 0;
    for (size_t i = 0; i < COUNT_OF(groupings); i++) {
        sort_order_parse(groupings[i], &orders[count], &(struct error){0});
        sort_order_fit(&orders[count], browser->profile);
        /* Without the data for a key, a grouping may be empty or repeat the one before it. */
        if (!orders[count].count || (count && orders[count].mask == orders[count - 1].mask))
            continue;
        if (orders[count++].mask == browser->layout.order.mask)
            next = count;
    }
    browser->layout.order = orders[next < count ? next : 0];
}

static void next_event(struct browser *browser)
{
    size_t count = browser->profile->events.count;
    for (size_t tried = 0; tried < count; tried++) {
        browser->event = (uint32_t)((browser->event + 1) % count);
        if (browser->profile->events.items[browser->event].total.period)
            return;
    }
}

static bool has_thread_summary(const struct browser *browser)
{
    return browser->has_thread_summary && browser->profile->events.items[browser->event].is_wall;
}

static void show_page(struct browser *browser, int key, const struct browser_item *item)
{
    struct sink page = {.descriptor = -1, .columns = terminal_columns()};
    const char *title = "Annotate";
    if (key == 'a' && item && browser->annotate) {
        browser->annotate(browser->context, item->frame, browser->event, &page);
    } else if (key == 'a') {
        output_text(&page.out, "Annotating needs a selected function, and a single recording as the input.");
    } else if (key == 'w' && has_thread_summary(browser)) {
        title = "Where each thread's time went. For the table of functions, press q.";
        report_print_wall(browser->profile, browser->event,
                          subtract_saturating(terminal_rows(), 1 + browser->profile->health.notes.count),
                          terminal_columns(), &page);
        health_print(&browser->profile->health, &page, "");
    } else if (key == 'w') {
        title = "Wall time";
        output_text(&page.out, "This summary needs perfglass report, and a recording from record --wall.");
    } else if (key == 'H') {
        title = "Health";
        health_print(&browser->profile->health, &page, "");
    } else {
        title = "Help";
        output_format(&page.out, "%s%s", help, browser->more_help ?: "");
    }
    list_screen_open_page(&browser->screen, title, &page.out);
    output_free(&page.out);
}

static void zoom_to_file(struct browser *browser, const struct browser_item *item)
{
    char *file = !browser->file && item ? text_copy(item->frame->dso) : NULL;
    free(browser->file);
    browser->file = file;
}

/* Handles the keys that change what is listed. Returns false for any other key. */
static bool change_view(struct browser *browser, int key, const struct browser_item *item)
{
    if (key == 'c') {
        browser->shows_callees ^= true;
    } else if (key == 'o') {
        browser->layout.children ^= true;
    } else if (key == 's' && sort_order_allows_totals(&browser->layout.order)) {
        next_grouping(browser);
    } else if (key == '\t') {
        next_event(browser);
    } else if (key == 'f') {
        browser->shows_flame ^= true;
    } else if (key == 'F') {
        browser->typing_filter = true;
        browser->filter.size = 0;
    } else if (key == 'd') {
        zoom_to_file(browser, item);
    } else if (key == 't') {
        browser->zoomed_to_thread = !browser->zoomed_to_thread && item;
        browser->thread = browser->zoomed_to_thread ? busiest_thread(browser, item->row) : 0;
    } else if (key == KEY_ESCAPE) {
        browser->zoomed_to_thread = browser->shows_flame = false;
        browser->filter.size = 0;
        zoom_to_file(browser, NULL);
    } else {
        return key == KEY_NEW_SIZE;
    }
    return true;
}

enum browser_action browser_key(struct browser *browser, int key)
{
    const struct screen_line *line = list_screen_current(&browser->screen);
    const struct browser_item *item = line ? &browser->items.items[line->item] : NULL;
    if (browser->typing_filter && key != KEY_HANG_UP) {
        browser->typing_filter = terminal_edit(&browser->filter, key);
        list_rows(browser);
    } else if (draws_flame(browser) ? flame_screen_key(browser->flame, key)
                                    : list_screen_key(&browser->screen, key)) {
        return BROWSER_STAYS;
    } else if (key == 'q' || key == KEY_HANG_UP) {
        return BROWSER_QUITS;
    } else if (key == '?' || key == 'h' || key == 'H' || key == 'a' || key == 'w') {
        show_page(browser, key, item);
    } else if (item && (key == '\n' || key == '+' || key == KEY_GO_RIGHT || key == KEY_GO_LEFT)) {
        toggle(browser, item, key);
        list_rows(browser);
    } else if (change_view(browser, key, item)) {
        bool keeps_rows = key == KEY_NEW_SIZE || key == 'c' || key == 'f';
        if (!keeps_rows)
            browser->screen.cursor = 0;
        browser_rebuild(browser);
    } else {
        return BROWSER_IGNORES;
    }
    return BROWSER_STAYS;
}

void browser_run(struct browser *browser)
{
    browser_rebuild(browser);
    if (browser->opens_with_summary && has_thread_summary(browser))
        show_page(browser, 'w', NULL);
    do
        browser_draw(browser);
    while (browser_key(browser, terminal_key(true)) != BROWSER_QUITS);
}

void browser_free(struct browser *browser)
{
    rows_free(&browser->rows);
    list_screen_free(&browser->screen);
    flame_screen_free(browser->flame);
    vector_free(&browser->items);
    map_free(&browser->toggled);
    output_free(&browser->filter);
    free(browser->file);
}
