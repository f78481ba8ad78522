/* Collects the locations that a recording's samples touch, and turns them into its stored names. */
#pragma once

#include "model/names/namer.h"

/* All zeroes is empty. */
struct name_store {
    struct map locations;
    struct output block;
    struct map listed; /* the files that have been stored */
};

ALWAYS_INLINE void name_store_note(struct name_store *store, struct location location)
{
    if (location.object->kind != OBJECT_NOWHERE)
        map_put(&store->locations, (uintptr_t)location.object, location.offset)->value = 1;
}

/* Names what was noted, and appends it to `block`. With `only_unused`, just in the objects that nothing maps
 * now. */
void name_store_settle(struct name_store *store, struct machine *machine, bool only_unused);
/* Closes an object's file if it was overwritten in place, so that no name is taken from its new contents. */
void close_if_overwritten(struct object *object);
/* Lists the build ids of the stored objects in `features`, for tools that look there. */
void name_store_list_build_ids(const struct name_store *store, struct features *features);
void name_store_free(struct name_store *store);
