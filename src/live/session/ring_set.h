/*
 * The rings of a session: on each CPU one for side-band records, so that samples can never crowd them out,
 * and one for each direction of samples. They belong to idle events of our own, and so outlive any target.
 */
#pragma once

#include "kernel/events/ring.h"
#include "live/session/sampling.h"

enum ring_use { RING_SIDE_BAND, RING_FORWARD, RING_BACKWARD, RING_USES };

struct ring_set {
    size_t cpu_count;
    struct ring *rings[RING_USES]; /* by the target's CPUs; NULL if no event has that use */
    size_t sample_size;
    int wakeups; /* an epoll descriptor that is readable when a ring should be read; 0 or -1 if not open */
};

/* Sizes them from the events' rates and the locked memory that this user has. */
bool ring_set_open(struct ring_set *set, const struct sampling_options *options, const struct target *target,
                   struct error *error);
/*
 * Closes the descriptors of one CPU's rings, once its events are joined to them. Their mappings keep them
 * alive, and in `wakeups`. This halves the descriptors that a session needs.
 */
void ring_set_seal(struct ring_set *set, size_t cpu_index);
void ring_set_close(struct ring_set *set);

static inline enum ring_use ring_use_of(const struct perf_event_attr *attr)
{
    return attr->write_backward ? RING_BACKWARD : RING_FORWARD;
}
