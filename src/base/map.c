#include "base/map.h"

void map_grow(struct map *map)
{
    /* Small tables grow faster: rehashing costs more there than the spare memory. */
    size_t factor = map->capacity < (1 << 16) ? 4 : 2;
    struct map grown = {.count = map->count, .capacity = MAX(16, factor * map->capacity)};
    grown.entries = pages_new_present(grown.capacity * sizeof(struct map_entry));
    map_each(entry, map)
        *map_probe(&grown, entry->first, entry->second) = *entry;
    map_free(map);
    *map = grown;
}

void map_remove(struct map *map, uint64_t first, uint64_t second)
{
    if (!map_get(map, first, second))
        return;
    struct map_entry *removed = map_probe(map, first, second);
    *removed = (struct map_entry){0};
    map->count--;
    /* The entries after the hole may have probed past it, so insert them again. */
    for (size_t slot = (size_t)(removed - map->entries) + 1;; slot++) {
        struct map_entry *next = &map->entries[slot & (map->capacity - 1)], moved = *next;
        if (!moved.value)
            return;
        *next = (struct map_entry){0};
        *map_probe(map, moved.first, moved.second) = moved;
    }
}

void map_move_counts(struct map *map, struct map *part)
{
    map_each(entry, part)
        map_put(map, entry->first, entry->second)->value += entry->value;
    map_free(part);
}

void map_free(struct map *map)
{
    pages_free(map->entries, map->capacity * sizeof(struct map_entry));
    *map = (struct map){0};
}
