/*
 * Supplies the samples of a function to the terminal's annotation screen. They come either from a recording,
 * which is read again for each function, or from the counts that `top` keeps for all functions. Unlike
 * hot_code_collect, this also follows the stacks, so that each call instruction has the cost of what it
 * called. Functions are identified by their function_identity, because a live session may free them at any
 * update.
 */
#pragma once

#include "analysis/profile/hot_code.h"
#include "analysis/profile/profile.h"

enum spot_kind { SPOT_SELF, SPOT_CALL, SPOT_CALLEE, SPOT_TOTAL };

struct counted_spot {
    struct spot_key {
        uint64_t function, offset;
        /* Only for SPOT_CALLEE, which counts the part of a SPOT_CALL that went to this one callee. */
        uint64_t callee;
        int32_t tid;
        uint16_t event; /* its `profile_index` */
        uint16_t kind;
    } key;
    double samples, period;
    uint64_t last_stack; /* the number of the last stack that was counted here */
};

/* Counts the samples at each instruction, and those below each call. A zeroed struct is empty. */
struct spot_counts {
    uint64_t only_function; /* If not 0, other functions are not counted. */
    VECTOR(struct counted_spot) spots;
    struct map index; /* the indexes of the spots, plus one */
    uint64_t stacks;  /* how many were added */
};

/*
 * Counts a sample, whose task the resolver has entered. With `with_callers`, the resolver must hold its
 * stack.
 */
void spot_counts_add(struct spot_counts *counts, struct resolver *resolver, struct namer *namer,
                     const struct sample *sample, bool with_callers);
/* Adds the counts of `earlier`, multiplied by `factor`. Those that have become negligible are left out. */
void spot_counts_absorb(struct spot_counts *counts, const struct spot_counts *earlier, double factor);
void spot_counts_free(struct spot_counts *counts);

struct code_source {
    struct machine *machine;
    const struct events *events;
    struct recording *recording;        /* NULL in a live session */
    const struct sample_filter *filter; /* for the recording's samples, or NULL */
    const struct spot_counts *live;
};

/* Which samples are wanted. */
struct code_scope {
    const struct event *event;
    bool has_thread;
    int32_t thread;
    double period_unit; /* The periods are multiplied by this: see COUNT_FRACTIONS. */
    /* The period that counts as 100%, in that unit. If it is 0, the sum of the samples' periods is used. */
    uint64_t total;
};

/*
 * Returns the scope that selects the samples of one of the profile's events. Wall time has no samples of its
 * own, so it gets those of the source's default event.
 */
struct code_scope code_source_scope(const struct code_source *source, const struct profile *profile,
                                    uint32_t event);
/*
 * Fills in a function and its spots, and sets `total` to the period that counts as 100%. Returns false if the
 * function is not known. The caller frees the spots.
 */
bool code_source_find(const struct code_source *source, const struct code_scope *scope, uint64_t function,
                      struct hot_function *hot, uint64_t *total);
/* The function that lies `distance` bytes from the start of another, in the same file; or 0. */
uint64_t code_source_neighbour(const struct code_source *source, uint64_t function, uint64_t distance);
