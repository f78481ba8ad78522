/*
 * Makes unnamed code comparable. Its frames are called "file+0xoffset", which means the same on both sides
 * only if both ran the same build of that file. Otherwise every such frame would seem to vanish, and others
 * to be new.
 */
#pragma once

#include "analysis/profile/profile.h"
#include "model/tasks/machine.h"

/* Remembers which build of each file the profile's last run mapped. */
void comparison_note_builds(struct profile *profile, const struct machine *machine);
/* The same for a file of which the input has only the short name. */
void comparison_note_unknown_build(struct profile *profile, const char *file);
/*
 * Merges the unnamed frames of each file whose builds differ. If only one side has names in a file, its named
 * frames are merged with them. Call it on a finished profile; no stack may be added afterwards.
 */
void comparison_merge_unnamed(struct profile *profile);
