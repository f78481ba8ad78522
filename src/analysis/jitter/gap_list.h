/* Every gap of a run, in time order. A long list waits in a temporary file. All zeroes is the empty list. */
#pragma once

#include "analysis/jitter/jitter.h"

struct listed_gap {
    uint64_t time, offset;
};

struct gap_list {
    VECTOR(struct listed_gap) order; /* set by gap_list_finish */
    struct output pending;
    struct bytes stored;
    int spool;
    struct error failure;
};

/* Suits jitter.on_gap. */
void gap_list_add(void *list, const struct gap *gap);
/* Leaves out the gaps of CPUs that the run does not list. */
bool gap_list_finish(struct gap_list *list, const struct jitter *jitter, struct error *error);
struct gap gap_list_at(const struct gap_list *list, size_t index);
void gap_list_free(struct gap_list *list);
