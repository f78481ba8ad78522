/*
 * A full-screen list with a cursor, scrolling and search. The caller fills it with lines, draws it, and
 * passes it each key first. A zeroed struct is an empty list. Drawing needs an open terminal.
 */
#pragma once

#include "base/vector.h"
#include "view/terminal/terminal.h"

struct screen_line {
    size_t text; /* The offset of the line's text in `texts`. */
    enum style style;
    uint64_t item; /* The caller's number for what the line shows. */
};

struct list_screen {
    /* Printable lines that stay at the top. The first is the title, and the last has the column headings. */
    struct output header;
    const char *hint;    /* The key hints on the bottom line. */
    struct output texts; /* The lines' texts, each with its terminator. */
    VECTOR(struct screen_line) lines;
    size_t cursor;            /* The index of the selected line. */
    size_t top;               /* The index of the first visible line. */
    size_t marked;            /* The index plus one of a line that is shown in bold, or 0. */
    size_t shift;             /* How many columns the list is scrolled sideways. */
    struct output query;      /* The text to search for. */
    bool typing;              /* The user is typing the query. */
    struct list_screen *page; /* A text, such as the help, that is shown instead of the list; or NULL. */
};

/* Removes the header and the lines, but keeps the cursor and the query. */
void list_screen_clear(struct list_screen *screen);
/* Adds each line of `text`, and empties it. The text must be printable and have no colour codes. */
void list_screen_add(struct list_screen *screen, struct output *text, enum style style, uint64_t item);
/*
 * Adds untrusted text to the header, wrapped at the terminal's width. Returns false if `most` lines are too
 * few.
 */
bool list_screen_add_paragraph(struct list_screen *screen, const char *text, size_t most);
/* Selects a line. If it is out of sight, it is scrolled to the middle. */
void list_screen_go_to(struct list_screen *screen, size_t line);
void list_screen_draw(struct list_screen *screen);
/* Handles the keys that move and search. Returns false for any other key. */
bool list_screen_key(struct list_screen *screen, int key);
/* Returns the selected line, or NULL if the list is empty. */
const struct screen_line *list_screen_current(const struct list_screen *screen);
void list_screen_free(struct list_screen *screen);

/* Shows printable text instead of the list. It takes all keys until q, Escape or Left closes it. */
void list_screen_open_page(struct list_screen *screen, const char *title, struct output *text);
