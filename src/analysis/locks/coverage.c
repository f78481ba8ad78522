#include "analysis/locks/coverage.h"

#include "base/clock.h"

/*
 * These values were chosen by judgement, not measured. Waits are scaled within each EPOCH, if it has
 * FEWEST_TRACED_WAITS of similar length. Waits longer than LONGEST_SCALED are not scaled, because polls catch
 * most of them.
 */
#define EPOCH (250 * MILLISECOND)
#define LONGEST_SCALED (4 * MILLISECOND)
enum { FEWEST_TRACED_WAITS = 8 };

void coverage_add_fact(struct coverage *coverage, const struct wait_fact *fact, uint64_t time)
{
    if (fact->type == FACT_TRACING) {
        coverage->tracing_since = time;
    } else if (fact->type == FACT_UNTRACED && fact->untraced <= UNTRACED_LOST) {
        coverage->tracing_since = 0;
        coverage->is_sampling = fact->untraced != UNTRACED_NO_CAUSE;
    }
}

/* Finds or creates a cell, and returns its index plus one. */
static uint32_t cell_of(struct coverage *coverage, uint64_t epoch, uint64_t class, uint32_t pool)
{
    struct map_entry *number = map_put(&coverage->cell_numbers, epoch, class);
    if (!number->value) {
        vector_push(&coverage->cells, (struct coverage_cell){.pool = pool});
        number->value = coverage->cells.count;
    }
    return (uint32_t)number->value;
}

struct coverage_place coverage_add_wait(struct coverage *coverage, int32_t pid,
                                        const struct thread_interval *blocked)
{
    uint64_t length = blocked->end - blocked->start;
    bool is_traced = coverage->tracing_since && blocked->start >= coverage->tracing_since;
    if (length > LONGEST_SCALED || !(is_traced || coverage->is_sampling))
        return (struct coverage_place){0};
    uint64_t class = (uint64_t)__builtin_clzll(length | 1) << 32 | (uint32_t)pid;
    uint32_t number =
        cell_of(coverage, blocked->start / EPOCH, class, cell_of(coverage, UINT64_MAX, class, 0));
    struct coverage_cell *cell = &coverage->cells.items[number - 1];
    *(is_traced ? &cell->traced : &cell->untraced) += (double)length;
    cell->traced_waits += is_traced;
    return (struct coverage_place){.cell = number, .is_traced = is_traced};
}

static bool has_enough(const struct coverage_cell *cell)
{
    return cell->traced_waits >= FEWEST_TRACED_WAITS && cell->traced > 0;
}

/*
 * Whether the cell has too few traced waits to be scaled alone. A cell that was traced throughout stays out
 * of the pool, because it says nothing about the times at which the lock was too hot to trace.
 */
static bool is_pooled(const struct coverage_cell *cell)
{
    return cell->pool && cell->untraced > 0 && !has_enough(cell);
}

void coverage_finish(struct coverage *coverage)
{
    vector_each(cell, &coverage->cells) {
        if (!is_pooled(cell))
            continue;
        struct coverage_cell *pool = &coverage->cells.items[cell->pool - 1];
        pool->traced += cell->traced;
        pool->untraced += cell->untraced;
        pool->traced_waits += cell->traced_waits;
    }
}

double coverage_factor(const struct coverage *coverage, struct coverage_place place)
{
    const struct coverage_cell *cell = place.cell ? &coverage->cells.items[place.cell - 1] : NULL;
    if (cell && is_pooled(cell))
        cell = &coverage->cells.items[cell->pool - 1];
    if (!cell || !has_enough(cell))
        return 1;
    return place.is_traced ? 1 + cell->untraced / cell->traced : 0;
}

void coverage_free(struct coverage *coverage)
{
    vector_free(&coverage->cells);
    map_free(&coverage->cell_numbers);
}
