/*
 * Decides which instructions must be analysed to know the frame at an address, and keeps the results for one
 * file. A zeroed struct is empty. It is thread-safe.
 */
#pragma once

#include "base/map.h"
#include "binary/frames/frame_layout.h"

#include <pthread.h>

struct binary;

struct layout_cache {
    pthread_mutex_t lock;
    struct map rows; /* `layout_rows`, by the start and size of the code that they describe */
};

/* Returns false if the file is not x86-64, the build has no decoder, or the instructions give no answer. */
bool layout_cache_find(struct layout_cache *cache, struct binary *binary, uint64_t address,
                       struct frame_layout *layout);
void layout_cache_free(struct layout_cache *cache);
