/* The whole terminal, through ncurses. There is one, and one thread uses it. */
#pragma once

#include "base/error.h"
#include "view/output/sink.h"

/* Keys other than characters. */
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
    KEY_NEW_SIZE,
    KEY_HANG_UP,
};

bool terminal_open(bool colour, struct error *error);
void terminal_close(void);
unsigned terminal_rows(void);
unsigned terminal_columns(void);
/* For a program that reads SIGWINCH itself. */
void terminal_notice_resize(void);

void terminal_clear(void);
/* Draws printable text, padded or cut to `width` columns. */
void terminal_draw(unsigned row, unsigned column, unsigned width, const char *text, enum style style,
                   bool highlighted);
void terminal_show(void);
/* Enter is '\n'. Without `wait`, KEY_NOTHING if none has been pressed. */
int terminal_key(bool wait);
/* Applies a key to a line that is being typed. False once Enter has ended it, or Escape has emptied it. */
bool terminal_edit(struct output *line, int key);
