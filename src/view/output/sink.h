/*
 * A sink is where a view writes its text: a buffer, the descriptor that it is flushed to, and what that
 * destination can display.
 */
#pragma once

#include "base/clock.h"
#include "base/output.h"

struct sink {
    struct output out;
    int descriptor; /* With -1, nothing is written, and all text stays in `out`. */
    int failure;    /* The errno of the first write that failed, or 0. Later text is discarded. */
    bool colour;
    unsigned columns, rows; /* The size of the terminal, or 0 if the destination is not a terminal. */
};

/* Large enough that the cost of the system call is small beside that of making the text. */
enum { SINK_FLUSH_SIZE = 128 << 10 };

enum style { STYLE_PLAIN, STYLE_HEADING, STYLE_HOT, STYLE_WARM, STYLE_COLD, STYLE_DIM, STYLE_WARNING };

void sink_flush(struct sink *sink);

/* Flushes the buffer if it is full. Call this between the lines of a long output. */
static inline void sink_spill(struct sink *sink)
{
    if (sink->out.size >= SINK_FLUSH_SIZE)
        sink_flush(sink);
}

/* Prints item number `item` of a list. It may run on any thread. */
typedef void item_printer(const void *context, size_t item, struct sink *sink);
/* Prints items 0 to count-1 in that order, but makes their text on all cores. */
void sink_print_items(struct sink *sink, size_t count, item_printer *print, const void *context);

/* Switches to a style for the text that follows, if the sink has colour. */
void sink_style(struct sink *sink, enum style style);
/* The style that highlights a share of the samples, given as a percentage. */
enum style style_of_share(double percent);
/* Prints untrusted text, made printable and wrapped at spaces. Each line begins with `prefix`. */
void sink_paragraph(struct sink *sink, const char *prefix, const char *text);
/* Prints a paragraph in bold. */
void sink_heading(struct sink *sink, const char *text);
/*
 * Appends untrusted text, made printable. If it is wider than `columns`, it is abbreviated (see
 * abbreviation.h), and then its middle becomes "...".
 */
void output_fitted(struct output *out, const char *text, size_t columns);
/* Appends a percentage such as "12.34%", aligned right in `width` columns. */
void output_percent(struct output *out, double percent, unsigned width);

size_t output_count_lines(const struct output *out);
/* Appends a range as --time takes it, such as "12.5,13". */
void output_time_range(struct output *out, uint64_t first, uint64_t last);

/* Appends nanoseconds as seconds, with `width` columns before the point, and 6 or 9 places after it. */
ALWAYS_INLINE void output_seconds(struct output *out, uint64_t time, unsigned width, unsigned places)
{
    output_decimal(out, time / SECOND, width, ' ');
    output_char(out, '.');
    output_decimal(out, places == 9 ? time % SECOND : time % SECOND / MICROSECOND, places, '0');
}
