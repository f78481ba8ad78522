/*
 * Notices the processes that load a language runtime whose frames perfglass reads (model/runtimes/runtime.h).
 * Each gets a synthetic mapping, whose addresses stand for that runtime's functions. For some runtimes, the
 * frames are read from the process's memory only when a sample is unwound. While such a process lives, the
 * rings are drained promptly, because the memory that its samples refer to changes and disappears. A zeroed
 * struct is empty.
 */
#pragma once

#include "model/tasks/machine.h"

struct runtime_watch {
    struct map living; /* keyed by pid */
};

/* Takes each side-band record that the machine has applied. */
void runtime_watch_follow(struct runtime_watch *watch, const struct side_band *record);
/* Returns whether a record's process now needs the synthetic mapping, and then sets `mapping`. */
bool runtime_watch_find_mapping(struct machine *machine, const struct side_band *record,
                                struct side_band *mapping);
uint64_t runtime_watch_longest_sleep(const struct runtime_watch *watch);
void runtime_watch_free(struct runtime_watch *watch);
