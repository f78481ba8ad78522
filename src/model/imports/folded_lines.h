/*
 * Separates the stacks in folded text from what people save along with them: titles, totals and comments.
 *
 * The doubtful lines are those that end in a number and have no semicolon. "idle 12" is a stack of one frame,
 * but "Profile taken 2 Jan 2027" and "Total 40" are not. A line that might have been a stack is never dropped
 * silently: it is returned as FOLDED_TITLE, so that the caller can report it.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "format/imports/folded_text.h"

enum folded_line_kind {
    FOLDED_STACK,
    FOLDED_TITLE,     /* it ends in a number, but reads as a title or a total */
    FOLDED_MALFORMED, /* it stands among the stacks or looks like one, but does not end in a count */
};

/* Set `text`, and leave the rest zero. */
struct folded_lines {
    struct bytes text;
    struct folded_position {
        size_t offset;
        size_t number; /* the number of the line that was returned last, from 1 */
        size_t stacks;
        long double sum; /* the sum of the counts so far */
    } position;
    /* Facts about the stacks with several frames. They are worked out when the first doubtful line is met. */
    struct {
        bool is_known;
        size_t first, last; /* line numbers; 0 if there is no such stack */
        struct map roots;   /* their outermost frames, keyed by digest */
    } nested;
};

/*
 * Fails with a message if most of the first lines are not stacks, so that the text is in some other format.
 */
bool folded_text_recognise(struct bytes text, const char *name, struct error *error);
/* Goes to the next line that is of one of these kinds; false at the end. Zero `position` to start again. */
bool folded_lines_next(struct folded_lines *lines, enum folded_line_kind *kind, struct folded_line *parsed);
void folded_lines_free(struct folded_lines *lines);
