/*
 * Makes folded text comparable with an input of another kind. Folded text cannot mark a frame as inlined, and
 * its first frame is usually the command. Left like that, the same samples would seem to have moved from each
 * inlined function to the one that holds it, and each command would seem to vanish.
 */
#pragma once

#include "analysis/profile/profile.h"

/* Whether some runs are folded text and others are not. */
bool comparison_mixes_folded(const struct profile *profile);
/*
 * Removes the command from each folded stack, and suffixes such as _[k] from the frames' names. The other
 * side's inlined frames become ordinary ones if the text lists such frames, and are left out if it does not.
 * The profile must have been loaded with its inlined frames and SAME_NAME_AND_INLINING, and must be finished
 * again afterwards.
 */
void comparison_align_folded(struct profile *profile);
