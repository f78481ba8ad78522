/*
 * Collects the locations that a recording's samples touch, and turns them into the names that are stored in
 * its appendix.
 */
#pragma once

#include "model/names/namer.h"

/* A zeroed store is empty. */
struct name_store {
    struct map locations; /* The locations that have not been named yet, keyed by object and offset. */
    struct output block;  /* The names, as BLOCK_NAMES of the appendix holds them. */
    struct map listed;    /* The objects that have names in `block`, apart from JITs. */
    struct map
        runtime_offsets; /* The offsets of the frames of language runtimes, which have blocks of their own. */
};

ALWAYS_INLINE void name_store_note(struct name_store *store, struct location location)
{
    if (UNLIKELY(location.object->kind == OBJECT_RUNTIME))
        map_put(&store->runtime_offsets, location.offset, 0)->value = 1;
    else if (location.object->kind != OBJECT_NOWHERE)
        map_put(&store->locations, (uintptr_t)location.object, location.offset)->value = 1;
}

/* Moves the locations that `part` has noted to `store`. */
void name_store_merge(struct name_store *store, struct name_store *part);
/*
 * Names the noted locations, and appends the names to `block`. With `only_unused`, the locations in objects
 * that are still mapped are left for later.
 */
void name_store_settle(struct name_store *store, struct machine *machine, bool only_unused);
/* Closes an object's file if it was overwritten in place, so that no name is taken from its new contents. */
void close_if_overwritten(struct object *object);
/* Lists the build ids of the stored objects in `features`, for tools that look there. */
void name_store_list_build_ids(const struct name_store *store, struct features *features);
void name_store_free(struct name_store *store);
