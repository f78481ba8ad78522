/*
 * Draws on the full screen and reads keys, through ncurses. A process has one such terminal, and only one
 * thread may use it.
 */
#pragma once

#include "base/error.h"
#include "view/output/sink.h"

/* The keys that are not characters. They are named differently from those of ncurses, to avoid a clash. */
enum key {
    KEY_NOTHING = -1,
    KEY_ESCAPE = 27,
    KEY_GO_UP = 0x1000,
    KEY_GO_DOWN,
    KEY_GO_LEFT,
    KEY_GO_RIGHT,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_FIRST,
    KEY_LAST,
    KEY_ERASE,
    KEY_SHIFT_TAB,
    KEY_NEW_SIZE, /* The window was resized. */
    KEY_HANG_UP,  /* The terminal has gone, so no further key will come. */
};

bool terminal_open(bool colour, struct error *error);
void terminal_close(void);
unsigned terminal_rows(void);
unsigned terminal_columns(void);
/* Tells ncurses the new size. Needed only by a caller that takes SIGWINCH itself. */
void terminal_notice_resize(void);

void terminal_clear(void);
/* Draws printable text, padded or truncated to `width` columns. It appears at the next terminal_show. */
void terminal_draw(unsigned row, unsigned column, unsigned width, const char *text, enum style style,
                   bool highlighted);
void terminal_show(void);
/* Returns the next key; Enter is '\n'. Without `wait`, it returns KEY_NOTHING if none was pressed. */
int terminal_key(bool wait);
/*
 * Applies a key to a line that is being typed. Returns false once Enter has ended the line, or Escape has
 * emptied it.
 */
bool terminal_edit(struct output *line, int key);
