/* Lets the user choose a range of time by moving along the bars of a timeline. */
#pragma once

#include "view/profile/timeline_strip.h"

/* A zeroed struct is closed. */
struct range_chooser {
    bool is_open;
    bool has_anchor;       /* The user has fixed one end of the range. */
    size_t cursor, anchor; /* These are indexes of bars. */
};

/* Opens it on the highest bar. The strip must have bars. */
void range_chooser_open(struct range_chooser *chooser, const struct timeline_strip *strip);
/* Appends two lines for below the strip. One marks the range, and the other describes it. */
void range_chooser_write(const struct range_chooser *chooser, const struct timeline_strip *strip,
                         struct output *out);
const char *range_chooser_hint(const struct range_chooser *chooser);
/*
 * Handles any key. Returns true if the user has chosen `range`. The chooser closes when the user chooses or
 * cancels.
 */
bool range_chooser_key(struct range_chooser *chooser, const struct timeline_strip *strip, int key,
                       struct time_range *range);
