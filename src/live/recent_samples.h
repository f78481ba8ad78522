/* The flight recorder's own ring, for samples that must be unwound as they come. All zeroes is empty. */
#pragma once

#include "format/record.h"

#include "base/vector.h"

struct sample_block {
    struct output records;
    uint64_t newest_time;
};

struct recent_samples {
    VECTOR(struct sample_block) blocks; /* oldest first */
};

/* Where to append one record of this time. */
struct output *recent_samples_room(struct recent_samples *recent, uint64_t time);
/* Drops the blocks that are wholly older than `time`, and the oldest beyond `most_bytes`. */
void recent_samples_trim(struct recent_samples *recent, uint64_t time, size_t most_bytes);
void recent_samples_free(struct recent_samples *recent);
