/* Where a view's text goes, and what that destination can show. */
#pragma once

#include "base/clock.h"
#include "base/output.h"

struct sink {
    struct output out;
    int descriptor; /* -1 keeps everything in `out` */
    int failure;    /* errno of the first write that failed */
    bool colour;
    unsigned columns, rows; /* of the terminal; 0 if it is none */
};

enum style { STYLE_PLAIN, STYLE_HEADING, STYLE_HOT, STYLE_WARM, STYLE_DIM, STYLE_WARNING };

void sink_flush(struct sink *sink);

/* Call this between lines of long output. */
static inline void sink_spill(struct sink *sink)
{
    if (sink->out.size >= 1 << 17)
        sink_flush(sink);
}

void sink_style(struct sink *sink, enum style style);
enum style style_of_share(double percent);
/* Untrusted text, made printable and wrapped at spaces. Each line begins with `prefix`. */
void sink_paragraph(struct sink *sink, const char *prefix, const char *text);
/* A paragraph in bold. */
void sink_heading(struct sink *sink, const char *text);
/* Untrusted text, made printable and, if it is wider than `columns`, shortened in the middle. */
void output_fitted(struct output *out, const char *text, size_t columns);
/* "12.34%", right-aligned. */
void output_percent(struct output *out, double percent, unsigned width);

/* A time in seconds, right-aligned to `width` before the point, with 6 or 9 places after it. */
ALWAYS_INLINE void output_seconds(struct output *out, uint64_t time, unsigned width, unsigned places)
{
    output_decimal(out, time / SECOND, width, ' ');
    output_char(out, '.');
    output_decimal(out, places == 9 ? time % SECOND : time % SECOND / MICROSECOND, places, '0');
}
