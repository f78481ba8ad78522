/*
 * A hash table from a pair of integers to an integer or pointer. A zeroed struct is an empty map. The value 0
 * means "absent", so it cannot be stored. Threads may share a map that nobody changes.
 */
#pragma once

#include "base/memory.h"

struct map_entry {
    uint64_t first, second; /* the key */
    union {
        uint64_t value;
        void *pointer;
    };
};
_Static_assert(sizeof(void *) == sizeof(uint64_t), "an entry that holds a pointer is tested through `value`");

struct map {
    struct map_entry *entries;
    size_t count, capacity; /* the capacity is zero or a power of two */
};

#define AUTO_MAP CLEANUP(map_free)

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    unsigned __int128 product =
        (unsigned __int128)(first ^ 0x2d358dccaa6c78a5) * (second * 0x9e3779b97f4a7c15 ^ 0x8bb84b93962eacc9);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The entry for this key, or the free one where it would go. The map must not be empty. */
ALWAYS_INLINE struct map_entry *map_probe(const struct map *map, uint64_t first, uint64_t second)
{
    for (size_t slot = hash_pair(first, second);; slot++) {
        struct map_entry *entry = &map->entries[slot & (map->capacity - 1)];
        if ((entry->first == first && entry->second == second) || !entry->value)
            return entry;
    }
}

ALWAYS_INLINE uint64_t map_get(const struct map *map, uint64_t first, uint64_t second)
{
    return map->capacity ? map_probe(map, first, second)->value : 0;
}

ALWAYS_INLINE void *map_get_pointer(const struct map *map, uint64_t first, uint64_t second)
{
    return map->capacity ? map_probe(map, first, second)->pointer : NULL;
}

void map_grow(struct map *map);

/*
 * Finds or adds the entry for this key. A new entry's value is 0, and the caller must set it before the map
 * is used again.
 */
ALWAYS_INLINE struct map_entry *map_put(struct map *map, uint64_t first, uint64_t second)
{
    if (UNLIKELY(map->count * 8 >= map->capacity * 5))
        map_grow(map);
    struct map_entry *entry = map_probe(map, first, second);
    if (!entry->value) {
        entry->first = first;
        entry->second = second;
        map->count++;
    }
    return entry;
}

void map_remove(struct map *map, uint64_t first, uint64_t second);
/* Adds the value of each entry of `part` to that of the same key in `map`, and frees `part`. */
void map_move_counts(struct map *map, struct map *part);
void map_free(struct map *map);

static inline struct map_entry *map_next(const struct map *map, size_t slot)
{
    while (slot < map->capacity && !map->entries[slot].value)
        slot++;
    return slot < map->capacity ? &map->entries[slot] : NULL;
}

#define map_each(entry, map)                                                                                 \
    for (struct map_entry *entry = map_next(map, 0); entry;                                                  \
         entry = map_next(map, (size_t)(entry - (map)->entries) + 1))
