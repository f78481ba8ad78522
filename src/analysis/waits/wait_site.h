/*
 * Finds the function that asked for a wait. Every wait ends in the same few functions of the kernel and the C
 * library, so a table of those says nothing about the program. The time of a wait therefore counts as the
 * self time of the innermost function outside the kernel and the standard libraries: its wait site.
 */
#pragma once

#include "analysis/profile/profile.h"

/* Whether the frame belongs to the kernel or to a standard library, and so only passes a wait on. */
bool frame_is_wait_wrapper(const struct frame *frame);
/*
 * Whether this is one of the functions through which glibc 2.41 and later make every system call that
 * pthread_cancel can interrupt. They are the same for read, poll and most other waits.
 */
bool frame_is_cancellation_helper(const struct frame *frame);
/*
 * Returns the node of a stack's wait site. `leaf` is the node of the frame that marks the state, such as
 * [blocked]. If the stack has only wrappers, the result is its innermost frame in user space, or `leaf` if it
 * has none. Cancellation helpers, which have no names in a stripped glibc, and other unnamed frames are
 * chosen only if there is no other.
 */
uint32_t wait_site_of(const struct profile *profile, uint32_t leaf);
