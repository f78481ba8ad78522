/*
 * Keeps every gap of a run, to list them in time order. A long list is kept in a temporary file. A zeroed
 * struct is an empty list.
 */
#pragma once

#include "analysis/jitter/jitter.h"

struct listed_gap {
    uint64_t time;
    uint64_t offset; /* the position of the gap in `stored` */
};

struct gap_list {
    VECTOR(struct listed_gap) order; /* set by gap_list_finish */
    struct output pending;           /* gaps that are not in the temporary file yet */
    struct bytes stored;             /* all the gaps; set by gap_list_finish */
    int spool;                       /* the temporary file's descriptor, or 0 if there is none */
    struct error failure;
};

/* Appends a gap. It has the signature of jitter.on_gap. */
void gap_list_add(void *list, const struct gap *gap);
/* Sorts the list for gap_list_at. It leaves out the gaps of CPUs that were dropped from the run. */
bool gap_list_finish(struct gap_list *list, const struct jitter *jitter, struct error *error);
struct gap gap_list_at(const struct gap_list *list, size_t index);
void gap_list_free(struct gap_list *list);
