#include "model/tasks/timeline.h"

#include "base/sort.h"

static bool layer_is(const struct layer *layer, const void *owner, uint64_t bias)
{
    return layer && layer->owner == owner && layer->bias == bias;
}

static const struct layer *stack_layer(struct timeline *timeline, const struct layer *below, uint64_t born,
                                       void *owner, uint64_t bias)
{
    struct layer *layer = ARENA_NEW(&timeline->layers, struct layer);
    *layer = (struct layer){.born = born, .owner = owner, .bias = bias, .below = below, .far_below = below};
    timeline->layer_count++;
    if (!below)
        return layer;
    layer->born = MAX(born, below->born);
    layer->depth = below->depth + 1;
    /* Two equal skips merge into one, which keeps every search logarithmic. */
    const struct layer *far = below->far_below;
    if (far && far->far_below && below->depth - far->depth == far->depth - far->far_below->depth)
        layer->far_below = far->far_below;
    return layer;
}

/* Splits the segment that holds `address`, and returns the index of the one that now starts there. */
static size_t cut_at(struct timeline *timeline, uint64_t address)
{
    size_t index = vector_count_up_to(&timeline->segments, start, address);
    struct segment before = index ? timeline->segments.items[index - 1] : (struct segment){0};
    if (index && before.start == address)
        return index - 1;
    vector_splice(&timeline->segments, index, 0, 1);
    timeline->segments.items[index] = (struct segment){.start = address, .top = before.top};
    return index;
}

void timeline_prepare(struct timeline *timeline, u64_vector *bounds)
{
    numbers_sort(bounds);
    vector_each(bound, bounds)
        if (!timeline->segments.count || vector_last(&timeline->segments)->start != *bound)
            vector_push(&timeline->segments, (struct segment){.start = *bound});
}

void timeline_add(struct timeline *timeline, uint64_t start, uint64_t size, uint64_t born, void *owner,
                  uint64_t bias)
{
    uint64_t end = add_saturating(start, size);
    /* JITs report the same memory again and again. */
    struct span there = timeline_find(timeline, start, UINT64_MAX);
    if (start == end || (there.owner == owner && there.bias == bias && end - 1 <= there.last))
        return;
    size_t first = cut_at(timeline, start), last = cut_at(timeline, end);
    const struct layer *added = NULL;
    for (struct segment *segment = timeline->segments.items + first; first < last; first++, segment++) {
        if (layer_is(segment->top, owner, bias))
            continue;
        if (!added || added->below != segment->top)
            added = stack_layer(timeline, segment->top, born, owner, bias);
        segment->top = added;
    }
}

struct span timeline_find(const struct timeline *timeline, uint64_t address, uint64_t time)
{
    size_t index = vector_count_up_to(&timeline->segments, start, address);
    const struct segment *segments = timeline->segments.items;
    struct span span = {.first = index ? segments[index - 1].start : 0,
                        .last = index < timeline->segments.count ? segments[index].start - 1 : UINT64_MAX,
                        .until = UINT64_MAX};
    const struct layer *layer = index ? segments[index - 1].top : NULL;
    while (layer && layer->born > time) {
        span.until = layer->born - 1;
        layer = layer->far_below && layer->far_below->born > time ? layer->far_below : layer->below;
    }
    if (layer) {
        span.from = layer->born;
        span.owner = layer->owner;
        span.bias = layer->bias;
    }
    return span;
}

void timeline_forget_before(struct timeline *timeline, uint64_t time)
{
    struct timeline kept = {0};
    for (size_t i = 0; i + 1 < timeline->segments.count; i++) {
        uint64_t start = timeline->segments.items[i].start;
        for (uint64_t next_time = time;;) {
            struct span span = timeline_find(timeline, start, next_time);
            if (span.owner)
                timeline_add(&kept, start, span.last - start + 1, span.from, span.owner, span.bias);
            if (span.until == UINT64_MAX)
                break;
            next_time = span.until + 1;
        }
    }
    timeline_free(timeline);
    *timeline = kept;
}

void timeline_free(struct timeline *timeline)
{
    vector_free(&timeline->segments);
    arena_free(&timeline->layers);
    timeline->layer_count = 0;
}
