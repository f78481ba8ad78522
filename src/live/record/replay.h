/*
 * Synthesises side-band records from a `struct machine`, so that a snapshot or a switched file is complete by
 * itself.
 */
#pragma once

#include "model/tasks/machine.h"

/*
 * Appends, in time order, the kernel's mappings, and the names and mappings that these tasks had from `since`
 * on.
 */
void machine_replay(const struct machine *machine, const task_list *tasks, uint64_t since,
                    const struct event *layout, struct output *records);
