/* A profile in the terminal: rows that open into callers or callees, zooming, search, and a flame view. */
#pragma once

#include "view/profile/report.h"
#include "view/terminal/list_screen.h"

enum browser_action { BROWSER_STAYS, BROWSER_QUITS, BROWSER_IGNORES };

struct browser_item {
    uint64_t key;
    const struct row *row;
    const struct frame *frame;
};

struct browser {
    const struct profile *profile; /* must tell threads apart for zooming into one to work */
    struct report_options layout;
    const char *status; /* printable text for the title line, or NULL */
    const char *more_help;
    bool hides_totals; /* the weights have decayed, so their sums mean nothing */
    /* Appends a function's annotation; may be NULL. */
    void (*annotate)(void *context, const struct frame *frame, uint32_t event, struct sink *sink);
    void *context;

    /* The rest is the browser's own. */
    uint32_t event;
    bool shows_callees, shows_flame, typing_filter;
    bool zoomed_to_thread;
    int32_t thread;
    char *file; /* that it is zoomed to, or NULL */
    struct output filter;
    struct rows rows;
    struct list_screen screen;
    VECTOR(struct browser_item) items;
    struct map opened; /* by the key of a line, which is made of names and so survives a new profile */
    struct flame_screen *flame;
};

/* Call this whenever `profile` is new or has changed. */
void browser_rebuild(struct browser *browser);
void browser_draw(struct browser *browser);
enum browser_action browser_key(struct browser *browser, int key);
void browser_free(struct browser *browser);
/* Draws and takes keys until the user quits. */
void browser_run(struct browser *browser);
