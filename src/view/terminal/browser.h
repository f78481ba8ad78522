/*
 * An interactive view of a profile in the terminal, for `report` and `top`. Its rows expand into callers or
 * callees. It also has search, filters, a timeline, a flame graph and annotation.
 */
#pragma once

#include "view/profile/report.h"
#include "view/terminal/annotation_screen.h"
#include "view/terminal/list_screen.h"
#include "view/terminal/range_chooser.h"

enum browser_action {
    BROWSER_STAYS, /* The browser handled the key. */
    BROWSER_QUITS,
    BROWSER_IGNORES, /* The key means nothing to the browser, so the caller may handle it. */
};

enum expansion { NOT_EXPANDABLE, COLLAPSED, EXPANDED };

/* What one line of the list stands for: a row of the table, or a caller or callee below one. */
struct browser_item {
    uint64_t key; /* A hash of the names that lead to this line, so it stays the same in a newer profile. */
    const struct row *row;
    const struct frame *frame;
    const struct frame *host;   /* The out-of-line function that holds the frame's code, or NULL. */
    const struct frame *callee; /* On a caller's line, the out-of-line function that it called; else NULL. */
    enum expansion expansion;
};

struct browser {
    /* The caller sets these members. */
    const struct profile *profile; /* Zooming into a thread works only if this is grouped by thread. */
    struct report_options layout;
    const char *status;    /* Printable text to append to the title line, or NULL. */
    const char *more_help; /* Help for the keys that the caller handles, or NULL. */
    bool hides_totals;     /* Set when old samples decay, as in `top`, so that sums have no meaning. */
    /* The profile distinguishes THREAD_GROUP_FIELDS in wall time, so it can be summarised by thread. */
    bool has_thread_summary;
    bool opens_with_summary;        /* browser_run shows that summary first, if there is wall time. */
    const struct code_source *code; /* NULL if nothing can be annotated. */
    struct annotate_style annotation_style;
    /*
     * Loads `profile` again for a range of time, or with NULL for all of it. Only a profile with a timeline
     * needs it.
     */
    void (*select_time)(void *context, const struct time_range *range);
    void *context;

    /* The remaining members are private to the browser, and start as zero. */
    uint32_t event;
    bool shows_callees;
    bool shows_flame;
    bool typing_filter;
    bool zoomed_to_thread;
    int32_t thread;
    char *file; /* The shared object that the list is restricted to, or NULL. */
    struct output filter;
    struct rows rows;
    struct list_screen screen;
    VECTOR(struct browser_item) items;
    struct map expansions;  /* By key, the lines that the user expanded or collapsed. */
    bool expands_all;       /* The other lines are expanded too... */
    double expansion_limit; /* ...if they have at least this percentage. */
    struct timeline_strip strip;
    struct range_chooser chooser;
    struct time_range time_range;         /* The chosen range; zeroed if there is none. */
    struct annotation_screen *annotation; /* If not NULL, it is shown instead of the list. */
    struct flame_screen *flame;
};

/* Call this whenever `profile` is new or has changed. */
void browser_rebuild(struct browser *browser);
/* Makes the header and the lines again from the same rows. */
void browser_list_rows(struct browser *browser);
void browser_draw(struct browser *browser);
enum browser_action browser_key(struct browser *browser, int key);
void browser_free(struct browser *browser);
/* Draws the browser and handles keys until the user quits. */
void browser_run(struct browser *browser);
