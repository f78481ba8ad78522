/*
 * What --wall adds to a session: the events "wait" and "wait-fact", and their records, as
 * format/waits/wait_records.h describes them. A thread of its own catches the waits (wait_poller.h). Each
 * drain takes what it has caught, applies the side-band records, and only then passes the waits to the
 * consumer. So a wait, like a sample, always finds its mappings.
 *
 * Every function does nothing if `source` is NULL, as it is without --wall.
 */
#pragma once

#include "live/session/sampling.h"

struct health;
struct session;
struct wait_source;

/*
 * Refuses options that --wall cannot work with, and reserves locked memory. Call it before anything is
 * opened.
 */
bool wait_source_plan(struct sampling_options *options, const struct target *target, struct error *error);
/* With --wall, this sets `session->waits`, even if it then fails. */
bool wait_source_open(struct session *session, struct error *error);
void wait_source_free(struct wait_source *source);

/* Begins or ends an observation. */
void wait_source_observe(struct wait_source *source, bool observes);
/* The first takes the poller's batch at the start of a drain. The second passes it on at the end. */
void wait_source_take(struct wait_source *source);
void wait_source_deliver(struct wait_source *source);
/*
 * Ends the observation of the current file, delivers the rest of it, and begins that of the next file. Call
 * it after the file's last drain.
 */
void wait_source_end_file(struct wait_source *source);

/* Adds notes to `health` about what the waits lack, up to the last drain. */
void wait_source_check(const struct wait_source *source, struct health *health);
