/*
 * Restores functions that have left the stack by a tail call. An unlock is often a function's last call. The
 * function that held the lock has then left the stack, and its caller would get the blame. But the caller's
 * call instruction still says which function it called. This works only for x86-64 code.
 */
#pragma once

#include "model/stacks/resolver.h"

/* Inserts the missing functions among the innermost frames of the stack that was just unwound. */
void tail_calls_restore(struct resolver *resolver);
