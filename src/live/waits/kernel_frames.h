/*
 * Turns the text of /proc/TID/stack into a call chain. That file gives each frame as a name and an offset,
 * and hides its address, so the names are looked up in /proc/kallsyms.
 */
#pragma once

#include "base/map.h"
#include "base/output.h"
#include "base/vector.h"

#include <pthread.h>

struct kernel_frames {
    struct output kallsyms;
    struct map addresses; /* Maps the digest of a line of a stack to its address plus one. */
    pthread_t loader;
    bool is_loading;
};

/* Returns whether this user can read kernel stacks. If so, it begins to read kallsyms on another thread. */
bool kernel_frames_open(struct kernel_frames *frames);
/* Appends the addresses, innermost first. It leaves out a frame whose function kallsyms does not list. */
void kernel_frames_parse(struct kernel_frames *frames, const char *text, u64_vector *chain);
void kernel_frames_free(struct kernel_frames *frames);
