/* A profile as rows: its weight grouped by the keys that the user sorts by. */
#pragma once

#include "analysis/profile/profile.h"

enum sort_key {
    SORT_COMM,
    SORT_PID, /* as in perf, this is the thread */
    SORT_TID,
    SORT_TGID,
    SORT_CPU,
    SORT_DSO,
    SORT_SYMBOL,
    SORT_INLINE, /* as SORT_SYMBOL, but an inlined function keeps its own samples */
    SORT_SOURCE_LINE,
    SORT_HOST,
    SORT_DSO_FROM,
    SORT_SYMBOL_FROM,
    SORT_DSO_TO,
    SORT_SYMBOL_TO,
    SORT_MISPREDICT,
    SORT_KEY_COUNT
};

struct sort_order {
    enum sort_key keys[SORT_KEY_COUNT];
    size_t count;
    /* If not NULL, only the contexts that this passes get rows. */
    bool (*admits)(const void *scope, const struct context *context);
    const void *scope;
    unsigned mask; /* a bit for each key; bit SORT_KEY_COUNT asks for branches whatever the keys */
};

bool sort_order_parse(const char *text, struct sort_order *order, struct error *error);
unsigned sort_order_context_fields(const struct sort_order *order);
bool sort_order_needs_branches(const struct sort_order *order);
/* Whether callers can be given rows: they have no source line or branch of their own. */
bool sort_order_allows_totals(const struct sort_order *order);

static inline bool sort_order_has(const struct sort_order *order, enum sort_key key)
{
    return order->mask >> key & 1;
}

struct row {
    const struct context *context;
    const struct frame *frame, *source_frame; /* the latter for branches */
    struct weight self, total;
    /* Lists of nodes, linked through the arrays in `struct rows`. */
    uint32_t first_leaf;      /* where the samples of `self` ended */
    uint32_t first_outermost; /* the row's nodes that have no ancestor in it */
    uint32_t depth;           /* during the walk */
};

struct rows {
    VECTOR(struct row) list; /* by event, then heaviest first */
    uint32_t *next_leaf, *next_outermost;
};

/* With `by_total`, rows are ordered by their totals rather than by their own weight. */
void rows_build(struct rows *rows, const struct profile *profile, const struct sort_order *order,
                bool by_total);
void rows_free(struct rows *rows);
/* The rows of one event. */
const struct row *rows_of_event(const struct rows *rows, uint32_t event, size_t *count);
