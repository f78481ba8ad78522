/*
 * Counts the accesses to each cache line during the first pass over the samples. This finds the candidates
 * for contention: the lines that several threads access and at least one writes.
 */
#pragma once

#include "base/map.h"

/* What is known of a line, packed into a map's value. */
union sighting {
    uint64_t value;
    struct {
        int32_t tid; /* The thread that made the latest access. */
        /* The number of accesses, whether several threads made them, and whether any was a write. */
        uint32_t touches : 30, by_several : 1, written : 1;
    };
};
_Static_assert(sizeof(union sighting) == sizeof(uint64_t), "it must fit into a map's value");

/* `memory` and `line` are those of a line_key. */
static inline void sightings_add(struct map *sightings, uint64_t memory, uint64_t line, union sighting seen)
{
    enum { MOST_TOUCHES = (1 << 30) - 1 };
    struct map_entry *entry = map_put(sightings, memory, line);
    union sighting known = {.value = entry->value};
    seen.by_several |= known.by_several || (known.touches && known.tid != seen.tid);
    seen.written |= known.written;
    seen.touches = MIN((uint32_t)seen.touches + known.touches, MOST_TOUCHES);
    entry->value = seen.value;
}

/* Adds `part` to `sightings`, and frees it. */
static inline void sightings_merge(struct map *sightings, struct map *part)
{
    map_each(entry, part)
        sightings_add(sightings, entry->first, entry->second, (union sighting){.value = entry->value});
    map_free(part);
}

static inline bool sighting_may_contend(const struct map_entry *entry, uint64_t fewest_touches)
{
    union sighting seen = {.value = entry->value};
    return seen.by_several && seen.written && seen.touches >= fewest_touches;
}
