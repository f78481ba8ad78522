/*
 * Makes a launched node list its JavaScript functions in a perf map, by adding two flags to NODE_OPTIONS.
 * This is the only change that perfglass makes to a program's environment. The maps that result are readable
 * only by their owner, and are removed at the end. A zeroed struct has added no flags.
 */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "format/side_band.h"

struct node_flags {
    bool are_added;
    struct map pids; /* The processes whose maps are to be removed. */
};

/* Call it before the command is forked. If the command is node, npm or npx, it adds the flags and a note. */
void node_flags_add(struct node_flags *flags, char *const *command, text_list *notes);
/* Call it with each side-band record. It makes the map of each new node process private. */
void node_flags_follow(struct node_flags *flags, const struct side_band *record);
/* Removes the maps. Call it once they have been read. */
void node_flags_close(struct node_flags *flags);
