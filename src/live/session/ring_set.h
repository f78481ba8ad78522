/*
 * Allocates the rings of a session. Each CPU has one for side-band records, so that samples can never crowd
 * them out, one for ordinary samples, and one for events that overwrite. The rings belong to disabled dummy
 * events on this process, so they outlive the target.
 */
#pragma once

#include "kernel/events/ring.h"
#include "live/session/sampling.h"

enum ring_use { RING_SIDE_BAND, RING_FORWARD, RING_BACKWARD, RING_USES };

struct ring_set {
    size_t cpu_count;
    struct ring *rings[RING_USES]; /* One for each of the target's CPUs, or NULL if no event needs them. */
    size_t sample_size;            /* The size of one sample ring, in bytes. */
    /*
     * For each use but RING_BACKWARD, an epoll descriptor that is readable when one of its rings should be
     * read. It is 0 or -1 if it is not open.
     */
    int wakeups[RING_USES];
    /*
     * Each side-band record wakes the loop, so that a mapped file is opened while its process still lives.
     * This is false if context switches are recorded: a wake-up can preempt the target, that switch writes
     * another record, and so on without end.
     */
    bool wakes_at_side_band;
};

/* Opens the rings, with sizes that suit the events' rates and this user's limit on locked memory. */
bool ring_set_open(struct ring_set *set, const struct sampling_options *options, const struct target *target,
                   struct error *error);
/*
 * Closes the descriptors of one CPU's rings, once its events are joined to them. The rings' memory mappings
 * keep them open, so they also stay registered with `wakeups`. This halves the descriptors that a session
 * needs.
 */
void ring_set_seal(struct ring_set *set, size_t cpu_index);
void ring_set_close(struct ring_set *set);

static inline enum ring_use ring_use_of(const struct perf_event_attr *attr)
{
    return attr->write_backward ? RING_BACKWARD : RING_FORWARD;
}
