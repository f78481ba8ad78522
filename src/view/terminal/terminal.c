#include "view/terminal/terminal.h"

#include "base/text.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* How long to wait for the rest of an escape sequence. With ncurses' default of 1 s, Escape would lag. */
enum { ESCAPE_DELAY_MS = 25 };

static SCREEN *screen;
static bool coloured;

bool terminal_open(bool colour, struct error *error)
{
    setlocale(LC_CTYPE, "");
    if (!(screen = newterm(NULL, stdout, stdin))) {
        error_set(error, "cannot use the terminal \"%s\"", getenv("TERM") ?: "");
        return REMEDY(error, "Set TERM, or add --stdio.");
    }
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    coloured = colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    if (coloured) {
        init_pair(STYLE_HOT, COLOR_RED, -1);
        init_pair(STYLE_WARM, COLOR_GREEN, -1);
        init_pair(STYLE_COLD, COLOR_BLUE, -1);
        init_pair(STYLE_WARNING, COLOR_YELLOW, -1);
    }
    return true;
}

void terminal_close(void)
{
    if (!screen)
        return;
    endwin();
    delscreen(screen);
    screen = NULL;
}

unsigned terminal_rows(void)
{
    return (unsigned)getmaxy(stdscr);
}

unsigned terminal_columns(void)
{
    return (unsigned)getmaxx(stdscr);
}

void terminal_notice_resize(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        resizeterm(size.ws_row, size.ws_col);
}

void terminal_clear(void)
{
    erase();
}

void terminal_draw(unsigned row, unsigned column, unsigned width, const char *text, enum style style,
                   bool highlighted)
{
    attr_t look = coloured ? COLOR_PAIR(style) : A_NORMAL;
    if (style == STYLE_HEADING)
        look = A_BOLD;
    else if (style == STYLE_DIM)
        look = A_DIM;
    attrset(look | (highlighted ? A_REVERSE : A_NORMAL));
    mvhline((int)row, (int)column, ' ' | look | (highlighted ? A_REVERSE : A_NORMAL), (int)width);
    mvaddnstr((int)row, (int)column, text, (int)text_fit(text, strlen(text), width));
}

void terminal_show(void)
{
    refresh();
}

int terminal_key(bool wait)
{
    static const int translations[][2] = {
        {KEY_UP, KEY_GO_UP},        {KEY_DOWN, KEY_GO_DOWN},
        {KEY_LEFT, KEY_GO_LEFT},    {KEY_RIGHT, KEY_GO_RIGHT},
        {KEY_PPAGE, KEY_PAGE_UP},   {KEY_NPAGE, KEY_PAGE_DOWN},
        {KEY_HOME, KEY_FIRST},      {KEY_END, KEY_LAST},
        {KEY_BACKSPACE, KEY_ERASE}, {0x7f, KEY_ERASE},
        {'\b', KEY_ERASE},          {KEY_RESIZE, KEY_NEW_SIZE},
        {KEY_ENTER, '\n'},          {'\r', '\n'},
        {KEY_BTAB, KEY_SHIFT_TAB},
    };
    nodelay(stdscr, !wait);
    errno = 0;
    int key = getch();
    if (key == ERR)
        return wait && errno != EINTR ? KEY_HANG_UP : KEY_NOTHING;
    for (size_t i = 0; i < COUNT_OF(translations); i++)
        if (translations[i][0] == key)
            return translations[i][1];
    return key;
}

/* Removes the last character, with all of its UTF-8 continuation bytes. */
static void erase_character(struct output *line)
{
    while (line->size && (line->data[--line->size] & 0xc0) == 0x80)
        continue;
}

bool terminal_edit(struct output *line, int key)
{
    if (key == KEY_ESCAPE)
        line->size = 0;
    else if (key == KEY_ERASE)
        erase_character(line);
    else if (key >= ' ' && key <= UINT8_MAX)
        output_char(line, (char)key);
    return key != '\n' && key != KEY_ESCAPE;
}
