/*
 * Keeps data that is slow to compute in ~/.cache/perfglass, or below $XDG_CACHE_HOME. Only the user can read
 * the files. Anyone who uses one must check that it fits, because the user may delete or damage it.
 */
#pragma once

#include "base/cursor.h"

/* Files whose names begin with this are deleted when the cache needs room. */
#define EVICTABLE_PREFIX "debug-"

/* Maps the file of this name. Returns false if there is none that belongs to this user. */
bool user_cache_map(const char *name, struct bytes *mapped);
/*
 * Stores a file that consists of `head` and `body`, and deletes the least recently used ones if the cache has
 * grown too large. It does nothing if the cache cannot be written.
 */
void user_cache_store(const char *name, struct bytes head, struct bytes body);
