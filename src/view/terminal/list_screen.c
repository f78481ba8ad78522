#include "view/terminal/list_screen.h"

#include "base/text.h"

enum { SIDEWAYS_STEP = 20 };

void list_screen_clear(struct list_screen *screen)
{
    screen->header.size = screen->texts.size = screen->lines.count = 0;
}

static void close_page(struct list_screen *screen)
{
    if (screen->page)
        list_screen_free(screen->page);
    free(screen->page);
    screen->page = NULL;
}

void list_screen_free(struct list_screen *screen)
{
    close_page(screen);
    output_free(&screen->header);
    output_free(&screen->texts);
    output_free(&screen->query);
    vector_free(&screen->lines);
}

void list_screen_add(struct list_screen *screen, struct output *text, enum style style, uint64_t item)
{
    struct bytes rest = output_contents(text);
    for (struct bytes line; text_next_line(&rest, &line);) {
        vector_push(&screen->lines,
                    (struct screen_line){.text = screen->texts.size, .style = style, .item = item});
        output_bytes(&screen->texts, line.data, line.size);
        output_char(&screen->texts, 0);
    }
    text->size = 0;
}

const struct screen_line *list_screen_current(const struct list_screen *screen)
{
    return screen->lines.count ? &screen->lines.items[MIN(screen->cursor, screen->lines.count - 1)] : NULL;
}

bool list_screen_add_paragraph(struct list_screen *screen, const char *text, size_t most)
{
    struct sink wrapped = {.descriptor = -1, .columns = terminal_columns()};
    sink_paragraph(&wrapped, "", text);
    struct bytes rest = output_contents(&wrapped.out);
    for (struct bytes line; most && text_next_line(&rest, &line); most--)
        output_format(&screen->header, "%.*s\n", (int)line.size, (const char *)line.data);
    bool is_whole = !rest.size;
    output_free(&wrapped.out);
    return is_whole;
}

/* The number of rows between the header and the hint. */
static size_t height_of_list(const struct list_screen *screen)
{
    return MAX(subtract_saturating(terminal_rows(), output_count_lines(&screen->header) + 1), 1);
}

void list_screen_go_to(struct list_screen *screen, size_t line)
{
    size_t height = height_of_list(screen);
    screen->cursor = line;
    /* A line at the very edge would lack its context. */
    if (line <= screen->top || line + 1 >= screen->top + height)
        screen->top =
            MIN(subtract_saturating(line, height / 2), subtract_saturating(screen->lines.count, height));
}

static const char *shifted(const struct list_screen *screen, const char *text)
{
    return text + text_fit(text, strlen(text), screen->shift);
}

static unsigned draw_header(struct list_screen *screen)
{
    unsigned row = 0;
    struct bytes rest = output_contents(&screen->header);
    for (struct bytes line; text_next_line(&rest, &line); row++) {
        AUTO_FREE char *text = text_copy_part((const char *)line.data, line.size);
        bool names_columns = row && !rest.size;
        terminal_draw(row, 0, terminal_columns(), names_columns ? shifted(screen, text) : text,
                      !row || names_columns ? STYLE_HEADING : STYLE_PLAIN, !row);
    }
    return row;
}

void list_screen_draw(struct list_screen *screen)
{
    screen = screen->page ?: screen;
    terminal_clear();
    unsigned first = draw_header(screen);
    size_t height = height_of_list(screen);
    screen->cursor = MIN(screen->cursor, subtract_saturating(screen->lines.count, 1));
    screen->top = MIN(MAX(screen->top, subtract_saturating(screen->cursor + 1, height)), screen->cursor);
    for (size_t i = screen->top; i < MIN(screen->lines.count, screen->top + height); i++)
        terminal_draw(first + (unsigned)(i - screen->top), 0, terminal_columns(),
                      shifted(screen, screen->texts.data + screen->lines.items[i].text),
                      i + 1 == screen->marked ? STYLE_HEADING : screen->lines.items[i].style,
                      i == screen->cursor);
    AUTO_OUTPUT struct output bottom = {0};
    output_text(&bottom, screen->typing ? "/" : screen->hint ?: "");
    output_printable(&bottom, screen->typing ? output_string(&screen->query) : "");
    terminal_draw(terminal_rows() - 1, 0, terminal_columns() - 1, output_string(&bottom),
                  screen->typing ? STYLE_PLAIN : STYLE_DIM, false);
    terminal_show();
}

/*
 * Moves the cursor to the next match, wrapping around. `step` is 1 to search forwards, and the number of
 * lines minus 1 to search backwards.
 */
static void find(struct list_screen *screen, size_t start, size_t step)
{
    for (size_t tried = 0, i = start; screen->query.size && tried < screen->lines.count; tried++, i += step) {
        if (strcasestr(screen->texts.data + screen->lines.items[i %= screen->lines.count].text,
                       output_string(&screen->query))) {
            screen->cursor = i;
            return;
        }
    }
}

static void begin_typing(struct list_screen *screen)
{
    screen->typing = true;
    screen->query.size = 0;
}

static void edit_query(struct list_screen *screen, int key)
{
    screen->typing = terminal_edit(&screen->query, key);
    find(screen, screen->cursor, 1);
}

static bool handle_key(struct list_screen *screen, int key)
{
    size_t page = height_of_list(screen);
    if (screen->typing)
        edit_query(screen, key);
    else if (key == KEY_GO_UP || key == 'k' || key == KEY_PAGE_UP)
        screen->cursor = subtract_saturating(screen->cursor, key == KEY_PAGE_UP ? page : 1);
    else if (key == KEY_GO_DOWN || key == 'j' || key == KEY_PAGE_DOWN || key == ' ')
        screen->cursor += key == KEY_GO_DOWN || key == 'j' ? 1 : page;
    else if (key == KEY_FIRST || key == KEY_LAST)
        screen->cursor = key == KEY_FIRST ? 0 : screen->lines.count;
    else if (key == '<' || key == '>')
        screen->shift =
            key == '>' ? screen->shift + SIDEWAYS_STEP : subtract_saturating(screen->shift, SIDEWAYS_STEP);
    else if (key == 'n' || key == 'N')
        find(screen, screen->cursor + (key == 'n' ? 1 : screen->lines.count - 1),
             key == 'n' ? 1 : screen->lines.count - 1);
    else if (key == '/')
        begin_typing(screen);
    else
        return false;
    return true;
}

bool list_screen_key(struct list_screen *screen, int key)
{
    if (key == KEY_HANG_UP || key == KEY_NEW_SIZE)
        return false;
    if (!screen->page)
        return handle_key(screen, key);
    if (!handle_key(screen->page, key) && (key == 'q' || key == KEY_ESCAPE || key == KEY_GO_LEFT))
        close_page(screen);
    return true;
}

void list_screen_open_page(struct list_screen *screen, const char *title, struct output *text)
{
    struct list_screen *page = screen->page = NEW(struct list_screen);
    page->hint = "q back   / search   < > sideways";
    output_printable(&page->header, title);
    list_screen_add(page, text, STYLE_PLAIN, 0);
}
