/*
 * Reshapes the profile of a comparison for a flame graph, so that the graph compares what the table does. The
 * profile must be in the order of names, and stays so.
 */
#pragma once

#include "analysis/comparison/comparison.h"

/* Replaces the functions by their files. Consecutive frames in one file become one frame. */
void comparison_collapse_files(struct profile *profile);
/* Removes the stacks of the events that only one side has. */
void comparison_drop_lone_events(struct profile *profile, const comparison_list *comparisons);
