/* The c2c report in the terminal: a list of cache lines, each of which expands into its details. */
#include "base/text.h"
#include "view/output/health_view.h"
#include "view/sharing/sharing_tables.h"
#include "view/sharing/sharing_view.h"
#include "view/terminal/list_screen.h"

struct browser {
    const struct sharing *sharing;
    struct list_screen screen;
    bool *expanded; /* One flag for each cache line. */
};

static struct sink text_sink(void)
{
    return (struct sink){.descriptor = -1, .columns = terminal_columns()};
}

static void add_line(struct browser *browser, size_t index)
{
    const struct shared_line *line = &browser->sharing->lines.items[index];
    struct sink sink = text_sink();
    AUTO_VECTOR name_list names = {0};
    output_text(&sink.out, browser->expanded[index] ? "- " : "+ ");
    sharing_summarise_line(browser->sharing, line, &sink.out);
    line_member_names(line, &names);
    vector_each(name, &names) {
        output_text(&sink.out, name == names.items ? ": " : ", ");
        output_printable(&sink.out, *name);
    }
    output_char(&sink.out, '\n');
    list_screen_add(&browser->screen, &sink.out, STYLE_HEADING, index);
    if (browser->expanded[index]) {
        sharing_print_line_body(browser->sharing, line, &sink, false);
        output_char(&sink.out, '\n');
        list_screen_add(&browser->screen, &sink.out, STYLE_PLAIN, index);
    }
    output_free(&sink.out);
}

static void fill(struct browser *browser)
{
    struct list_screen *screen = &browser->screen;
    list_screen_clear(screen);
    screen->hint = "Enter open   p Pareto   t types   s statistics and health   / search   q quit";
    sharing_summarise(browser->sharing, &screen->header);
    output_char(&screen->header, '\n');
    health_summarise(&browser->sharing->health, &screen->header);
    if (browser->sharing->health.notes.count)
        output_text(&screen->header, " Press s for the notes.");
    output_char(&screen->header, '\n');
    for (size_t i = 0; i < browser->sharing->lines.count; i++)
        add_line(browser, i);
}

static void set_expanded(struct browser *browser, size_t index, bool expanded)
{
    struct list_screen *screen = &browser->screen;
    /* Move the cursor to the cache line's title, because the rows below it may disappear. */
    while (screen->cursor && screen->lines.items[screen->cursor - 1].item == index)
        screen->cursor--;
    browser->expanded[index] = expanded;
    fill(browser);
}

static void handle_key(struct browser *browser, int key)
{
    const struct sharing *sharing = browser->sharing;
    const struct screen_line *current = list_screen_current(&browser->screen);
    struct sink sink = text_sink();
    if (key == 's') {
        sharing_print_tables(sharing, &sink);
        list_screen_open_page(&browser->screen, "Statistics", &sink.out);
    } else if (key == 't') {
        sharing_print_types(sharing, &sink);
        list_screen_open_page(&browser->screen, "Types", &sink.out);
    } else if (key == 'p' && current) {
        sharing_print_line(sharing, &sharing->lines.items[current->item], &sink, true);
        list_screen_open_page(&browser->screen, "Pareto", &sink.out);
    } else if (current && (key == '\n' || key == KEY_GO_RIGHT || key == KEY_GO_LEFT)) {
        set_expanded(browser, current->item,
                     key == KEY_GO_RIGHT || (key != KEY_GO_LEFT && !browser->expanded[current->item]));
    }
    output_free(&sink.out);
}

bool sharing_browse(const struct sharing *sharing, bool colour, struct error *error)
{
    if (!terminal_open(colour, error))
        return false;
    struct browser browser = {.sharing = sharing,
                              .expanded = memory_new(sharing->lines.count + 1, sizeof(bool))};
    browser.expanded[0] = true;
    fill(&browser);
    for (int key = KEY_NOTHING; key != 'q' && key != KEY_HANG_UP;) {
        list_screen_draw(&browser.screen);
        key = terminal_key(true);
        if (key == KEY_NEW_SIZE)
            fill(&browser);
        if (list_screen_key(&browser.screen, key))
            key = KEY_NOTHING;
        else
            handle_key(&browser, key);
    }
    terminal_close();
    list_screen_free(&browser.screen);
    free(browser.expanded);
    return true;
}
