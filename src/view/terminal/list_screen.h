/*
 * A full-screen list with a cursor, scrolling and search. Its owner fills it with lines, draws it, and offers
 * it each key. Zeroed, it is empty. The terminal must be open to draw it.
 */
#pragma once

#include "base/vector.h"
#include "view/terminal/terminal.h"

struct screen_line {
    size_t text; /* an offset into `texts` */
    enum style style;
    uint64_t item; /* the owner's */
};

struct list_screen {
    struct output
        header; /* printable lines that stay on top; the first is the title, the last names the columns */
    const char *hint; /* for the bottom line */
    struct output texts;
    VECTOR(struct screen_line) lines;
    size_t cursor, top, shift;
    struct output query;
    bool typing;              /* the query */
    struct list_screen *page; /* that lies over the list, or NULL */
};

/* Removes the header and the lines, but keeps the cursor and the query. */
void list_screen_clear(struct list_screen *screen);
/* Adds each line of printable text, such as a sink's without colour, and empties `text`. */
void list_screen_add(struct list_screen *screen, struct output *text, enum style style, uint64_t item);
void list_screen_draw(struct list_screen *screen);
/* Takes the keys that move and search ("/", "n", "N"); false for any other. */
bool list_screen_key(struct list_screen *screen, int key);
/* NULL if the list is empty. */
const struct screen_line *list_screen_current(const struct list_screen *screen);
void list_screen_free(struct list_screen *screen);

/* Lays printable text over the list. It takes all keys, until q, Escape or Left closes it. */
void list_screen_open_page(struct list_screen *screen, const char *title, struct output *text);
