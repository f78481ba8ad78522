/* Helps a thread that does little work at precise times to get a CPU promptly. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>

/*
 * Since Linux 6.12, a thread that asks for a short time slice preempts others sooner. This is the shortest.
 */
#define SHORTEST_SLICE (100 * MICROSECOND)

/*
 * Names the calling thread, removes its timer slack, and asks for this time slice. That needs no privilege.
 */
void prompt_thread_become(const char *name, uint64_t slice);
/*
 * Asks for the lowest real-time priority, which preempts every ordinary thread and delays no real-time one.
 */
bool prompt_thread_try_real_time(void);
