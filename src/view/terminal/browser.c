#include "view/terminal/browser.h"

#include "base/text.h"
#include "view/output/health_view.h"
#include "view/terminal/flame_screen.h"

static const char help[] = "Up, Down, PgUp, PgDn   move\n"
                           "Enter, Right, Left     expand or collapse a row\n"
                           "E, C                   expand or collapse all rows\n"
                           "c                      show callers or callees below an expanded row\n"
                           "o                      order by self or by total time\n"
                           "s                      group by function, file, command or thread\n"
                           "/  n  N                search, next, previous\n"
                           "F                      filter rows by text\n"
                           "t                      zoom into this row's busiest thread, or back out\n"
                           "d                      zoom into this row's file, or back out\n"
                           "T                      choose a range of time on the timeline\n"
                           "Esc                    undo zoom, range and filter\n"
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

static struct code_scope scope_of_code(const struct browser *browser)
{
    struct code_scope scope = code_source_scope(browser->code, browser->profile, browser->event);
    scope.has_thread = browser->zoomed_to_thread;
    scope.thread = browser->thread;
    return scope;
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
    report_build_rows(&browser->rows, browser->profile, layout);
    timeline_strip_free(&browser->strip);
    browser->strip = timeline_strip_make(browser->profile, browser->event, terminal_columns());
    browser->chooser.is_open = false;
    browser_list_rows(browser);
    if (browser->annotation)
        annotation_screen_refresh(browser->annotation, scope_of_code(browser));
    if (browser->shows_flame)
        browser->flame = flame_screen_rebuild(browser->flame, browser->profile, &layout->order);
}

static bool draws_flame(const struct browser *browser)
{
    return browser->shows_flame && !browser->screen.page && !browser->chooser.is_open;
}

void browser_draw(struct browser *browser)
{
    if (browser->annotation)
        annotation_screen_draw(browser->annotation);
    else if (draws_flame(browser))
        flame_screen_draw(browser->flame, output_string(&browser->screen.header));
    else
        list_screen_draw(&browser->screen);
}

/* Right only expands and Left only collapses. Other keys do either. */
static void toggle(struct browser *browser, const struct browser_item *item, int pressed)
{
    if (item->expansion == COLLAPSED && pressed != KEY_GO_LEFT)
        map_put(&browser->expansions, item->key, 0)->value = EXPANDED;
    else if (item->expansion == EXPANDED && pressed != KEY_GO_RIGHT)
        map_put(&browser->expansions, item->key, 0)->value = COLLAPSED;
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

static void show_page(struct browser *browser, int key)
{
    struct sink page = {.descriptor = -1, .columns = terminal_columns()};
    const char *title = "Annotate";
    if (key == 'a') {
        sink_paragraph(&page, "",
                       browser->code ? "The selected line is not a function whose code is known."
                                     : "Annotating needs a single perf.data file as the input.");
    } else if (key == 'T') {
        title = "Timeline";
        sink_paragraph(&page, "",
                       "A timeline needs perfglass report, and a single perf.data file with enough samples "
                       "and their times.");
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

static void select_time(struct browser *browser, struct time_range range)
{
    browser->time_range = range;
    browser->select_time(browser->context, range.last ? &range : NULL);
}

static void choose_time(struct browser *browser, int key)
{
    struct time_range range;
    if (!browser->chooser.is_open) {
        range_chooser_open(&browser->chooser, &browser->strip);
    } else if (range_chooser_key(&browser->chooser, &browser->strip, key, &range)) {
        select_time(browser, range);
        browser->screen.cursor = 0;
        return browser_rebuild(browser);
    }
    browser_list_rows(browser);
}

static uint64_t identity_of(const struct frame *frame)
{
    return frame ? function_identity(frame->name, frame->path, frame->start) : 0;
}

static void annotate(struct browser *browser, const struct browser_item *item)
{
    const struct frame *frame = item ? item->host : NULL, *callee = item ? item->callee : NULL;
    if (draws_flame(browser)) {
        frame = flame_screen_function(browser->flame);
        callee = NULL;
    }
    if (frame && browser->code)
        browser->annotation =
            annotation_screen_open(&(struct annotation_request){.source = browser->code,
                                                                .scope = scope_of_code(browser),
                                                                .style = &browser->annotation_style,
                                                                .function = identity_of(frame),
                                                                .callee = identity_of(callee)});
    if (!browser->annotation)
        show_page(browser, 'a');
}

static void pass_to_annotation(struct browser *browser, int key)
{
    if (annotation_screen_key(browser->annotation, key))
        return;
    annotation_screen_free(browser->annotation);
    browser->annotation = NULL;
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
    } else if (key == 'E' || key == 'C') {
        browser->expands_all = key == 'E';
        browser->expansion_limit = 0;
        map_free(&browser->expansions);
    } else if (key == KEY_ESCAPE) {
        if (browser->time_range.last)
            select_time(browser, (struct time_range){0});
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
    bool is_press = key != KEY_HANG_UP && key != KEY_NEW_SIZE;
    if (browser->annotation && is_press) {
        pass_to_annotation(browser, key);
    } else if (browser->chooser.is_open && is_press) {
        choose_time(browser, key);
    } else if (browser->typing_filter && key != KEY_HANG_UP) {
        browser->typing_filter = terminal_edit(&browser->filter, key);
        browser_list_rows(browser);
    } else if (draws_flame(browser) ? flame_screen_key(browser->flame, key)
                                    : list_screen_key(&browser->screen, key)) {
        return BROWSER_STAYS;
    } else if (key == 'q' || key == KEY_HANG_UP) {
        return BROWSER_QUITS;
    } else if (key == 'a') {
        annotate(browser, item);
    } else if (key == 'T' && browser->strip.bars.count) {
        choose_time(browser, key);
    } else if (key == '?' || key == 'h' || key == 'H' || key == 'T' || key == 'w') {
        show_page(browser, key);
    } else if (item && (key == '\n' || key == '+' || key == KEY_GO_RIGHT || key == KEY_GO_LEFT)) {
        toggle(browser, item, key);
        browser_list_rows(browser);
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
        show_page(browser, 'w');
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
    map_free(&browser->expansions);
    annotation_screen_free(browser->annotation);
    timeline_strip_free(&browser->strip);
    output_free(&browser->filter);
    free(browser->file);
}
