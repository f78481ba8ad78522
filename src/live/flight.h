/*
 * The flight recorder's latest records. Samples that must be unwound as they come wait in a ring of ours;
 * the others wait in the kernel's overwriting rings. All zeroes is empty.
 */
#pragma once

#include "live/recording_file.h"

struct flight_block {
    struct output records;
    uint64_t newest_time;
};

struct flight {
    VECTOR(struct flight_block) blocks; /* oldest first */
    uint64_t kept_since;                /* older records can no longer be named, or were written already */
};

/* Where to append one record of this time. */
struct output *flight_room(struct flight *flight, uint64_t time);
/* Drops the blocks that are wholly older than `time`, and the oldest beyond `most_bytes`. */
void flight_trim(struct flight *flight, uint64_t time, size_t most_bytes);
/*
 * Appends what both kinds of ring hold; with `replays`, after the side-band records that it needs. Returns
 * the time just after the last record.
 */
uint64_t flight_write(const struct flight *flight, struct session *session, struct resolver *resolver,
                      struct recording_file *file, bool replays);
void flight_free(struct flight *flight);
