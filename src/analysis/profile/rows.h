/* Groups a profile's weight into the rows of a report, by the keys that the user sorts by. */
#pragma once

#include "analysis/profile/profile.h"

_Static_assert(SORT_KEY_COUNT < 32, "the mask has a bit for each key, and one more");

struct sort_order {
    enum sort_key keys[SORT_KEY_COUNT];
    size_t count;
    /* If not NULL, a context gets rows only if this returns true for it. */
    bool (*admits)(const void *scope, const struct context *context);
    const void *scope;
    bool is_chronological; /* Rows come in the order of their times, and only then of their weights. */
    /* Has a bit for each key. Bit SORT_KEY_COUNT is set if the rows count branches and not samples. */
    unsigned mask;
};

/* Appends a key, unless the order has it already. */
void sort_order_add(struct sort_order *order, enum sort_key key);
/* Parses the value of --sort. */
bool sort_order_parse(const char *text, struct sort_order *order, struct error *error);
/* Adapts a default order to the profile, by removing the keys for which it has no data. */
void sort_order_fit(struct sort_order *order, const struct profile *profile);
unsigned sort_order_context_fields(const struct sort_order *order);
/* How finely the keys distinguish frames. `of_branch_source` asks about the frames where branches began. */
enum frame_detail { FRAME_IGNORED, FRAME_BY_DSO, FRAME_BY_FUNCTION };
enum frame_detail sort_order_frame_detail(const struct sort_order *order, bool of_branch_source);
bool sort_order_needs_branches(const struct sort_order *order);
/*
 * Whether rows can have totals that include callees. Rows that are sorted by source line or by branch cannot,
 * because the profile has neither for a caller's frame.
 */
bool sort_order_allows_totals(const struct sort_order *order);

static inline bool sort_order_has(const struct sort_order *order, enum sort_key key)
{
    return order->mask >> key & 1;
}

struct row {
    const struct context *context;
    const struct frame *frame, *source_frame; /* `source_frame` is where a branch came from */
    struct weight self, total;
    uint64_t estimated_self, estimated_total; /* the parts of their periods that are estimated wall time */
    /* Lists of nodes, linked through the arrays in `struct rows`. */
    uint32_t first_leaf;      /* where the samples of `self` ended */
    uint32_t first_outermost; /* the row's nodes that have no ancestor in it */
    /* During rows_build, how many of the row's nodes lie on the path that is being walked. */
    uint32_t depth;
    uint32_t keys_below; /* In a hierarchy, the number of sort keys that subdivide this row. */
};

static inline const struct frame *row_frame(const struct row *row, const struct sort_key_description *key)
{
    return key->is_branch_source ? row->source_frame : row->frame;
}

struct rows {
    VECTOR(struct row) list; /* by event, then by time or heaviest first */
    uint32_t *next_leaf, *next_outermost;
};

/* With `by_total`, rows are ordered by their totals rather than by their own weight. */
void rows_build(struct rows *rows, const struct profile *profile, const struct sort_order *order,
                bool by_total);
/*
 * Groups built rows by their first sort key, then by the second, and so on. Each group gets a row of its own,
 * which precedes its members and has no lists of nodes. Rows without weight are dropped.
 */
void rows_make_hierarchy(struct rows *rows, const struct profile *profile, const struct sort_order *order,
                         bool by_total);
/* Removes the rows whose own or total weight is less than `percent` of their event's, or is zero. */
void rows_drop_light(struct rows *rows, const struct profile *profile, double percent, bool by_total);
/* Finds or adds the row's entry. Rows that differ only in their event get the same entry. */
struct map_entry *row_entry_across_events(struct map *entries, const struct row *row,
                                          const struct sort_order *order);
void rows_free(struct rows *rows);
/* The rows of one event. */
const struct row *rows_of_event(const struct rows *rows, uint32_t event, size_t *count);
