/*
 * The rings of a session: on each CPU one for side-band records, so that samples can never crowd them out,
 * and one for each direction of samples. They belong to idle events of our own, and so outlive any target.
 */
#pragma once

#include "kernel/ring.h"
#include "live/sampling.h"

enum ring_use { RING_SIDE_BAND, RING_FORWARD, RING_BACKWARD, RING_USES };

struct ring_set {
    size_t cpu_count;
    struct ring *rings[RING_USES]; /* by the target's CPUs; NULL if no event has that use */
    size_t sample_size;
};

/* Sizes them from the events' rates and the locked memory that this user has. */
bool ring_set_open(struct ring_set *set, const struct sampling_options *options, const struct target *target,
                   struct error *error);
void ring_set_close(struct ring_set *set);

static inline enum ring_use ring_use_of(const struct perf_event_attr *attr)
{
    return attr->write_backward ? RING_BACKWARD : RING_FORWARD;
}
