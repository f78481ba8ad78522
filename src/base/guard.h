/* Calling a library that may crash on damaged input, and carrying on if it does. */
#pragma once

#include "base/memory.h"

typedef void guarded_function(void *context);

/* Whether the call, made in a copy of this process, returns within a second of CPU time. */
bool guard_try_in_copy(guarded_function *function, void *context);
/*
 * Makes the call; false if it was abandoned at a bad address or a division by zero. That is safe only for a
 * function that takes no lock and whose faults are reads.
 */
bool guard_call(guarded_function *function, void *context);
