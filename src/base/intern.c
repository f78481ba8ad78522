#include "base/intern.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct digest digest_of(const void *data, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(data, size);
    return (struct digest){.low = hash.low64, .high = hash.high64};
}

const char *strings_add_part(struct strings *strings, const char *text, size_t length)
{
    struct digest digest = digest_of(text, length);
    struct map_entry *entry = map_put(&strings->by_digest, digest.low, digest.high);
    if (!entry->pointer)
        entry->pointer = arena_text(&strings->arena, text, length);
    return entry->pointer;
}

const char *strings_add(struct strings *strings, const char *text)
{
    return strings_add_part(strings, text, strlen(text));
}

void strings_free(struct strings *strings)
{
    map_free(&strings->by_digest);
    arena_free(&strings->arena);
}
