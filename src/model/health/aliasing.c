#include "model/health/aliasing.h"

#include "base/sort.h"

#include <math.h>

enum {
    BINS = 32,         /* One period around a fork is divided into this many equal stretches. */
    WIDEST_PEAK = 8,   /* In bins. A wider peak would be close to an even spread. */
    KEPT_FORKS = 4096, /* For each parent. They cover the seconds for which samples can wait in a ring. */
    /* The value was chosen by judgement. It bounds the memory for a build with many shells. */
    KEPT_EXITED = 64,
};
/*
 * A peak counts if it is this many standard deviations high. About 250 peaks are tried for each parent, and
 * chance then gives one in fewer than 1 of 1,000 parents.
 */
#define SIGNIFICANT_DEVIATIONS 4.5

struct parent {
    u64_vector fork_times; /* The latest ones. */
    uint64_t forks;
    uint64_t samples[BINS]; /* By their distance from a fork. The fork is in the middle. */
};

/* Returns how many more samples the highest significant peak has than its stretch of time allows. */
static double misplaced_in(const struct parent *parent)
{
    double most = 0;
    for (size_t first = 0; first < BINS; first++) {
        double found = 0;
        for (size_t width = 1; width <= WIDEST_PEAK && first + width <= BINS; width++) {
            double allowed = (double)(parent->forks * width) / BINS;
            found += (double)parent->samples[first + width - 1];
            /* The square root of a Poisson count has a standard deviation of a half, also if it is small. */
            if (sqrt(found) - sqrt(allowed) > SIGNIFICANT_DEVIATIONS / 2)
                most = MAX(most, found - allowed);
        }
    }
    return most;
}

static void free_parent(struct parent *parent)
{
    vector_free(&parent->fork_times);
    free(parent);
}

void aliasing_add_fork(struct aliasing *aliasing, int32_t parent_tid, uint64_t time)
{
    if (!aliasing->period)
        return;
    struct map_entry *entry = map_put(&aliasing->parents, (uint32_t)parent_tid, 0);
    struct parent *parent = entry->pointer = entry->pointer ?: NEW(struct parent);
    u64_vector *times = &parent->fork_times;
    /* With forks this far apart, no sample counts twice in one peak, as the test of significance assumes. */
    if (times->count && time < *vector_last(times) + aliasing->period * WIDEST_PEAK / BINS)
        return;
    if (times->count == 2 * (size_t)KEPT_FORKS)
        vector_splice(times, 0, KEPT_FORKS, 0);
    vector_push(times, time);
    parent->forks++;
}

void aliasing_add_exit(struct aliasing *aliasing, int32_t tid)
{
    if (!map_get_pointer(&aliasing->parents, (uint32_t)tid, 0))
        return;
    vector_push(&aliasing->exited, tid);
    if (aliasing->exited.count <= KEPT_EXITED)
        return;
    uint32_t oldest = (uint32_t)aliasing->exited.items[0];
    vector_splice(&aliasing->exited, 0, 1, 0);
    /* A tid that was reused is listed twice. */
    struct parent *parent = map_get_pointer(&aliasing->parents, oldest, 0);
    if (!parent)
        return;
    aliasing->misplaced += misplaced_in(parent);
    map_remove(&aliasing->parents, oldest, 0);
    free_parent(parent);
}

void aliasing_add_sample(struct aliasing *aliasing, int32_t tid, uint64_t time)
{
    aliasing->samples++;
    struct parent *parent = map_get_pointer(&aliasing->parents, (uint32_t)tid, 0);
    if (!parent)
        return;
    const u64_vector *times = &parent->fork_times;
    uint64_t latest = time + aliasing->period / 2;
    for (size_t i = numbers_count_up_to(times->items, times->count, latest);
         i > 0 && latest - times->items[i - 1] < aliasing->period; i--)
        parent->samples[(latest - times->items[i - 1]) * BINS / aliasing->period]++;
}

double aliasing_misplaced_share(const struct aliasing *aliasing)
{
    double misplaced = aliasing->misplaced;
    map_each(entry, &aliasing->parents)
        misplaced += misplaced_in(entry->pointer);
    return aliasing->samples ? misplaced / (double)aliasing->samples : 0;
}

void aliasing_free(struct aliasing *aliasing)
{
    map_each(entry, &aliasing->parents)
        free_parent(entry->pointer);
    map_free(&aliasing->parents);
    vector_free(&aliasing->exited);
}
