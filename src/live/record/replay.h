/* Side-band records that rebuild part of a machine, so that a new file stands on its own. */
#pragma once

#include "model/tasks/machine.h"

/* Appends, in time order, the kernel's mappings, and the names and mappings that these tasks had from `since`
 * on. */
void machine_replay(const struct machine *machine, const task_list *tasks, uint64_t since,
                    const struct event *layout, struct output *records);
