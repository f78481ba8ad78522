/*
 * Keeps the flight recorder's latest records. Samples with a stack copy are unwound as they arrive, and wait
 * in blocks of memory here. Other samples wait in the kernel's overwriting rings. A zeroed struct is empty.
 */
#pragma once

#include "live/record/recording_file.h"
#include "model/filter.h"

struct flight_block {
    struct output records;
    uint64_t newest_time;
};

struct flight {
    VECTOR(struct flight_block) blocks; /* The oldest comes first. */
    /* Some samples before this time were dropped, or can no longer be named. */
    uint64_t kept_since;
    /* Records before this time are in an earlier file, and are left out. */
    uint64_t written_until;
    bool holds_samples; /* The blocks have had samples, and not only other records. */
};

/* Returns the buffer to which the caller must append exactly one record with this time. */
struct output *flight_room(struct flight *flight, uint64_t time);
/* Moves all blocks of `part` to the end of `flight`. */
void flight_merge(struct flight *flight, struct flight *part);
/* Drops the blocks that are wholly older than `time`, then the oldest until the rest fit in `most_bytes`. */
void flight_trim(struct flight *flight, uint64_t time, size_t most_bytes);
/*
 * Appends the records of the blocks and of the overwriting rings to the file. With `replays`, they are
 * preceded by the side-band records that they need. Returns the time range that the records cover. The range
 * starts at 0 if no older record was dropped. Otherwise it starts, if possible, at a time when the kernel's
 * CPU time totals were read, so that the samples can be checked against them.
 */
struct time_range flight_write(const struct flight *flight, struct session *session,
                               struct resolver *resolver, struct recording_file *file, bool replays);
void flight_free(struct flight *flight);
