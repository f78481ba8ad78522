/*
 * Finds out whether any descendant of a command still lives after the command has exited. /proc cannot say,
 * because orphans get another parent. But an inherited event hangs up only once its last task has exited.
 */
#pragma once

#include "kernel/events/ring.h"
#include "kernel/tasks/target.h"

/* A zeroed watch is not open, and finds no survivors. */
struct descendant_watch {
    struct ring ring; /* It stays empty, but an event without a ring always polls as hung up. */
};

/* Call it before the command starts. If the kernel refuses, the watch stays closed. */
void descendant_watch_open(struct descendant_watch *watch, const struct target *target);
bool descendant_watch_has_survivors(const struct descendant_watch *watch);
void descendant_watch_close(struct descendant_watch *watch);
