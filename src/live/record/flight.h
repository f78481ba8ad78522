/*
 * The flight recorder's latest records. Samples that must be unwound as they come wait in a ring of ours;
 * the others wait in the kernel's overwriting rings. All zeroes is empty.
 */
#pragma once

#include "live/record/recording_file.h"
#include "model/filter.h"

struct flight_block {
    struct output records;
    uint64_t newest_time;
};

struct flight {
    VECTOR(struct flight_block) blocks; /* oldest first */
    uint64_t kept_since;                /* some older samples were dropped, or can no longer be named */
    uint64_t written_until;             /* older records are not to be written again */
    bool holds_samples;
};

/* Where to append one record of this time. */
struct output *flight_room(struct flight *flight, uint64_t time);
/* Drops the blocks that are wholly older than `time`, and the oldest beyond `most_bytes`. */
void flight_trim(struct flight *flight, uint64_t time, size_t most_bytes);
/*
 * Appends what both kinds of ring hold; with `replays`, after the side-band records that it needs. Returns
 * the stretch of time that it covers. Its start is 0 if nothing is missing, and otherwise a reading of the
 * session's totals if one is near.
 */
struct time_range flight_write(const struct flight *flight, struct session *session,
                               struct resolver *resolver, struct recording_file *file, bool replays);
void flight_free(struct flight *flight);
