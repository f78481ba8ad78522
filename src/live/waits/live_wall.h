/*
 * Builds the event "wall" from a session, for `top --wall`. That needs the records in time order, and they
 * arrive ring by ring. So each is held for a drain or two, in the form in which a file would hold it.
 */
#pragma once

#include "analysis/waits/wall.h"
#include "live/session/session.h"

struct live_wall {
    struct session *session;
    struct wall *wall;
    struct events events; /* The session's events, as a file would describe them. */
    /* The records that have not been passed to `wall` yet. */
    struct timed_records held;
    uint64_t last_drain; /* When the drain before the current one ended. */
};

/* Fails if the session samples anything but time. Close it even then. */
bool live_wall_open(struct live_wall *live, struct session *session, const struct profile_options *options,
                    struct error *error);
void live_wall_close(struct live_wall *live);

/*
 * These three take what a session_consumer gets. live_wall_add_sample also takes the samples of waits, and
 * live_wall_add_switches is the last call of each drain.
 */
void live_wall_add_side_band(struct live_wall *live, struct bytes record, const struct side_band *parsed);
void live_wall_add_sample(struct live_wall *live, const struct record *record, const struct sample *sample);
void live_wall_add_switches(struct live_wall *live, struct bytes records);

/*
 * Drains the session, passes all records so far to `wall`, and returns the time up to which they are
 * complete.
 */
uint64_t live_wall_catch_up(struct live_wall *live);
