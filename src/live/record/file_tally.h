/*
 * Counts what is written to a recording, so that the recorder can give the same health as `report` will,
 * without reading the file back.
 *
 * Whether a sample has a name, and whether a frame pointer chain reaches its root, can only be decided with
 * symbol tables. Loading those would delay the draining of the rings. So such samples are counted by their
 * locations, and file_tally_settle names each distinct location later. A zeroed tally is empty.
 */
#pragma once

#include "model/health/tally.h"
#include "model/names/namer.h"

struct file_tally {
    /* Its counts of truncated and unnamed samples are complete only after file_tally_settle. */
    struct sample_tally samples;
    struct record_tally records;

    struct map leaves; /* Maps object and offset to the number of samples there. JIT code is not included. */
    struct map jit_leaves;  /* Maps object and address to a `struct jit_leaf`. */
    struct map stack_roots; /* Maps digest to a `struct stack_root`. */
    struct map last_counts; /* Maps counter id and tid to the last value that a sample read, plus one. */
};

/* Counts a sample, given its stack as a reader of the file will see it. */
void file_tally_add_sample(struct file_tally *tally, const struct sample *sample, const struct stack *stack);
/* Moves the counts of the samples in `part` to `tally`. */
void file_tally_merge(struct file_tally *tally, struct file_tally *part);
/*
 * Names the locations that were counted, and adds the outcome to `samples`. With `only_unused`, those in
 * objects that are still mapped are left for later, since a JIT may yet list them.
 */
void file_tally_settle(struct file_tally *tally, struct machine *machine, bool only_unused);
void file_tally_free(struct file_tally *tally);
