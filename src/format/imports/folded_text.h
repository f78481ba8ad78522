/* Parses one line of folded stacks: frames joined by semicolons, then blanks, then a count. */
#pragma once

#include "base/memory.h"

/* Web pages and spreadsheets put this where a space was. */
#define NO_BREAK_SPACE "\u00a0"

/* A count as programs and spreadsheets write it: 12, 0.4, 3.5e+09, 12,000, 1.234,5 or 12'000. */
struct folded_count {
    long double value; /* This type holds every 64-bit integer exactly. It may be negative or infinite. */
    unsigned places;   /* how many decimal places it needs */
    char decimal_mark; /* '.' or ',' if this count proves which decimal mark the text uses; or 0 */
    /*
     * The mark in a count such as 1,234 or 1.234, or else 0. It was read as a thousands separator, but it
     * might be a decimal mark.
     */
    char ambiguous_mark;
};

struct folded_line {
    struct bytes stack, count_text;
    struct folded_count count;
    char separator; /* the blank just before the count */
};

/* Splits a line; false if it does not end in a count. */
bool folded_line_parse(struct bytes line, struct folded_line *parsed);
/* Takes the next frame off a stack, without the blanks around it; false at its end. */
bool folded_next_frame(struct bytes *stack, struct bytes *frame);
