/* Draws a profile's timeline as one line of text, with a bar in each column. */
#pragma once

#include "analysis/profile/profile.h"
#include "view/output/sink.h"

/* The bars begin in this column of the line. */
enum { STRIP_MARGIN = 6 };

struct timeline_strip {
    u64_vector bars; /* the weight in each column; empty if there is too little to draw */
    uint64_t start;  /* the time at which the first bar begins */
    uint64_t step;   /* the time that each bar covers */
    uint64_t length; /* the time that the samples cover */
    bool is_of_wall; /* The bars show only the CPU's part of wall time. */
};

/* Fits the event's timeline into a line of `columns` characters. */
struct timeline_strip timeline_strip_make(const struct profile *profile, uint32_t event, size_t columns);
/* Appends the line, unless there are no bars. It uses block characters if the locale has them. */
void timeline_strip_write(const struct timeline_strip *strip, struct output *out);
/* Makes the strip and prints it. Returns the number of lines that it printed. */
size_t timeline_print(const struct profile *profile, uint32_t event, size_t columns, struct sink *sink);

static inline void timeline_strip_free(struct timeline_strip *strip)
{
    vector_free(&strip->bars);
}
