/*
 * Folded text as a source of stacks. The meaning of a count can depend on the other lines: whether a comma
 * separates thousands, whether a line has two counts, and how many decimal places matter. So the text is
 * surveyed once before its stacks are read.
 */
#pragma once

#include "model/imports/folded_lines.h"
#include "model/imports/named_samples.h"

struct folded_stacks {
    struct folded_lines lines;
    char decimal_mark;
    unsigned places;         /* the decimal places that keep the counts' proportions */
    long double total;       /* the sum of the counts */
    double count_per_sample; /* an estimate: 1, unless the counts are evidently periods or times */
    struct health health;    /* names the lines that were left out */
    /* The caller sets these before it reads the stacks. */
    const char *event;
    long double scale;
};

/* Fails, naming the line, if the counts cannot be read with certainty. Free `stacks` even then. */
bool folded_stacks_open(struct folded_stacks *stacks, struct bytes text, const char *name,
                        struct error *error);
/* `source` is an open struct folded_stacks. Its counts are multiplied by its `scale`. */
named_samples_reader folded_stacks_read;
void folded_stacks_free(struct folded_stacks *stacks);
