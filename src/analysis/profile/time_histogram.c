#include "analysis/profile/time_histogram.h"

#include "base/clock.h"

/*
 * Each column of the timeline shows a whole number of steps. With this many, a column has several steps even
 * on a wide terminal, so the timeline can nearly fill the terminal's width.
 */
enum { MOST_STEPS = 2500 };

struct time_axis time_axis_over(struct time_range range)
{
    if (range.last <= range.first)
        return (struct time_axis){0};
    uint64_t length = range.last - range.first, step = MICROSECOND;
    /* The steps are 1, 2 and 5 times a power of ten. */
    for (unsigned tried = 0; length / step >= MOST_STEPS; tried++)
        step = tried % 3 == 1 ? step / 2 * 5 : step * 2;
    uint64_t start = range.first - range.first % step;
    return (struct time_axis){
        .start = start, .step = step, .steps = (range.last - start) / step + 1, .length = length};
}

static uint64_t *sums_of(struct time_histogram *histogram, uint32_t event)
{
    vector_extend(&histogram->events, event + 1);
    uint64_t **sums = &histogram->events.items[event];
    return *sums = *sums ?: memory_new(histogram->axis.steps, sizeof **sums);
}

bool time_histogram_seek(struct time_histogram *histogram, uint32_t event, uint64_t time)
{
    const struct time_axis *axis = &histogram->axis;
    uint64_t index = (time - axis->start) / axis->step;
    if (time < axis->start || index >= axis->steps)
        return false;
    histogram->current.start = axis->start + index * axis->step;
    histogram->current.length = axis->step;
    histogram->current.event = event;
    histogram->current.sum = sums_of(histogram, event) + index;
    return true;
}

void time_histogram_merge(struct time_histogram *sum, uint32_t event, const struct time_histogram *part,
                          uint32_t event_of_part)
{
    const uint64_t *added = time_histogram_of_event(part, event_of_part);
    uint64_t *sums = added ? sums_of(sum, event) : NULL;
    for (size_t i = 0; added && i < sum->axis.steps; i++)
        sums[i] += added[i];
}

const uint64_t *time_histogram_of_event(const struct time_histogram *histogram, uint32_t event)
{
    return event < histogram->events.count ? histogram->events.items[event] : NULL;
}

void time_histogram_free(struct time_histogram *histogram)
{
    vector_each(sums, &histogram->events)
        free(*sums);
    vector_free(&histogram->events);
    *histogram = (struct time_histogram){0};
}
