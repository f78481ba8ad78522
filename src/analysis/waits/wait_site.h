/*
 * Finds the function that asked for a wait. Every wait ends in the same few functions of the kernel and the
 * C library, so a table of those says nothing about the program. The time of a wait therefore counts as the
 * own time of the innermost function outside the kernel and the standard libraries: its wait site.
 */
#pragma once

#include "analysis/profile/profile.h"

/* Whether the frame belongs to the kernel or to a standard library, and so only passes a wait on. */
bool frame_is_wait_wrapper(const struct frame *frame);
/*
 * `leaf` is a node whose frame marks a state. Returns the node of its wait site. A stack that has only
 * wrappers gives its innermost frame in user space, and one without any such frame gives `leaf`.
 */
uint32_t wait_site_of(const struct profile *profile, uint32_t leaf);
