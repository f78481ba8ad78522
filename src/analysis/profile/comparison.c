#include "analysis/profile/comparison.h"

#include "base/text.h"

#include <assert.h>
#include <math.h>

/* With hundreds of rows to test, the usual two deviations would flag some by chance every time. */
#define DEVIATIONS 3.5

bool context_is_before(const struct context *context)
{
    return context->host && text_equal(context->host, BEFORE);
}

/* The two-proportion z-test, on sample counts. */
static bool is_significant(const struct change *change, const struct comparison *whole)
{
    double before = (double)whole->before.samples, after = (double)whole->after.samples;
    if (!before || !after)
        return false;
    double pooled = (double)(change->before.samples + change->after.samples) / (before + after);
    double deviation = sqrt(pooled * (1 - pooled) * (1 / before + 1 / after));
    return fabs((double)change->after.samples / after - (double)change->before.samples / before) >
           DEVIATIONS * deviation;
}

static int largest_first(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return COMPARE(fabs(b->growth), fabs(a->growth)) ?: frame_compare(a->frame, b->frame);
}

struct comparison comparison_build(const struct profile *profile, uint32_t event, bool by_file, bool by_total)
{
    struct comparison comparison = {0};
    struct sort_order order;
    sort_order_parse(by_file ? "host,dso" : "host,symbol", &order, &(struct error){0});
    CLEANUP(rows_free) struct rows rows;
    rows_build(&rows, profile, &order, by_total);
    AUTO_MAP struct map by_key = {0};
    size_t count;
    for (const struct row *row = rows_of_event(&rows, event, &count); count--; row++) {
        bool is_before = context_is_before(row->context);
        struct weight weight = by_total ? row->total : row->self;
        weight_add(is_before ? &comparison.before : &comparison.after, row->self);
        if (!weight.period)
            continue;
        struct map_entry *entry =
            map_put(&by_key, by_file ? (uintptr_t)row->frame->dso : (uintptr_t)row->frame, 0);
        if (!entry->value) {
            vector_push(&comparison.changes, (struct change){row->frame});
            entry->value = comparison.changes.count;
        }
        assert(comparison.changes.items);
        struct change *change = &comparison.changes.items[entry->value - 1];
        weight_add(is_before ? &change->before : &change->after, weight);
    }
    vector_each(change, &comparison.changes) {
        change->growth = percent_of((double)change->after.period, (double)comparison.after.period) -
                         percent_of((double)change->before.period, (double)comparison.before.period);
        change->significant = is_significant(change, &comparison);
    }
    vector_sort(&comparison.changes, largest_first);
    return comparison;
}
