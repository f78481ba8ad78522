/* Decides whether a recording is shown as wall time and, if so, reads it with all worker threads. */
#pragma once

#include "analysis/waits/wall.h"
#include "model/recording.h"

enum wall_support {
    WALL_IMPOSSIBLE,
    WALL_ON_REQUEST, /* It has switch records, but was not made to show waits. */
    WALL_BY_DEFAULT,
};

enum wall_support recording_wall_support(const struct recording *recording);

/*
 * Returns a new wall if the options ask for wall time and the recording supports it, or if they name no event
 * and the recording was made to show waits. Otherwise it returns NULL.
 */
struct wall *wall_for_recording(struct recording *recording, const struct profile_options *options);
/* Whether the event is left out of the profile, because the event "wall" shows what it measured. */
bool wall_replaces(const struct wall *wall, const struct event *event);
/*
 * Reads all records. The samples of the events that wall time does not replace are passed to `visit`, as by
 * recording_visit_samples. The others are counted in `tally`.
 */
void wall_read_recording(struct wall *wall, struct recording *recording, sample_visitor *visit, void *context,
                         struct sample_tally *tally);
/* As wall_drain, after wall_read_recording. `facts` are those of the recording. `host` may be NULL. */
void wall_finish_recording(struct wall *wall, struct profile *profile, const struct health_facts *facts,
                           const char *host);
/* As wall_check, and also says which events wall time has replaced. */
void wall_check_recording(const struct wall *wall, struct health *health);
