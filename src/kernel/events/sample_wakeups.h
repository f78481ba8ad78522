/*
 * Wakes a thread at every sample, for events that were not opened to do so. `wakeup_events` cannot be changed
 * later, and would cost every recording an extra interrupt for each sample.
 *
 * With O_ASYNC on an event, each of its samples wakes whoever polls any event of its ring. The signal that
 * O_ASYNC is meant for is not used, because each would also wake the run loop, which polls a signalfd. But a
 * woken poll returns only if its descriptor is ready. An event whose thread has exited is always ready, with
 * POLLHUP, so an edge-triggered epoll reports it once for each wake-up: for each sample, and at the ring's
 * watermark.
 */
#pragma once

#include "base/vector.h"

#include <linux/perf_event.h>

struct sample_wakeups {
    int_vector waits;  /* An epoll descriptor for each ring. */
    int_vector events; /* A dummy event for each ring, opened by a thread that has since exited. */
    int stop;          /* An eventfd that each epoll also watches. It is 0 or -1 if it is not open. */
};

/*
 * `members` has, for each of the `cpus`, the descriptor of an event that writes to its ring, or -1. `model`
 * gives those events' clock. Close the result even if this fails.
 */
bool sample_wakeups_open(struct sample_wakeups *wakeups, const int_vector *cpus, const int_vector *members,
                         const struct perf_event_attr *model);
void sample_wakeups_close(struct sample_wakeups *wakeups);

/*
 * Turns the wake-ups at each sample on or off for these events, and for the copies that tasks have inherited.
 */
void sample_wakeups_request(const int_vector *descriptors, bool at_each_sample);
/* Sleeps until the next wake-up of one ring. Returns false once sample_wakeups_stop has been called. */
bool sample_wakeups_wait(const struct sample_wakeups *wakeups, size_t ring);
void sample_wakeups_stop(const struct sample_wakeups *wakeups);
