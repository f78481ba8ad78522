/*
 * Makes each task keep its own events.
 *
 * A child that inherits all of its parent's events gets a clone of the parent's event context. When the CPU
 * switches between two such tasks, the kernel swaps their contexts instead of stopping one and starting the
 * other. A short-lived child then exits with the parent's almost completed period, and a parent that starts a
 * child every few hundred microseconds is hardly ever sampled. With inherit_stat, each swap also walks the
 * task's events on every CPU.
 *
 * Since Linux 6.12, an inherited event with PERF_SAMPLE_READ turns the swap off, and the side-band event has
 * that. Before, only an event that is not inherited does. This module gives one to each task that starts
 * another. A zeroed `struct own_contexts` does nothing.
 */
#pragma once

#include "format/side_band.h"

struct own_contexts {
    bool is_needed;
    bool has_hardware;  /* Hardware events are in use. Before Linux 6.2, they have a separate context. */
    struct map parents; /* The tasks that were given an event, keyed by tid. */
};

/* Call it only on a kernel that needs it. `command` is the launched command's pid, or 0. */
void own_contexts_begin(struct own_contexts *contexts, const struct events *events, int command);
/* Takes each side-band record, in order. `drain` counts the times that the rings were read, from 1. */
void own_contexts_follow(struct own_contexts *contexts, const struct side_band *record, uint64_t drain);
void own_contexts_free(struct own_contexts *contexts);
