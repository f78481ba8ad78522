/*
 * Follows the perf maps and jitdumps of running processes, and copies their entries as they are written.
 * Reading them only at the end would be too late: an exec, a later process with the same pid, or a process in
 * another pid namespace overwrites the file, and a container's file goes with the container.
 *
 * A round has two steps, and the side-band records are applied between them. So by the time we decide who
 * wrote some bytes, we know of every exec and exit that came before we read them. All zeroes is empty.
 */
#pragma once

#include "model/runtimes/jit.h"

struct jit_watch {
    struct map files;                       /* all `struct followed_file`, by directory and name */
    VECTOR(struct followed_file *) growing; /* those that may still get entries */
    struct map files_by_jit;                /* by JIT and kind of file */
    VECTOR(struct jit *) finished;          /* images whose files have been read to the end */
    bool is_behind;                         /* this round had no time for some files */
    uint64_t packed_at;                     /* when `finished` was last looked through */
    size_t unloadings;                      /* how often entries were unloaded, which outdates namers */
};

/* Call this whenever an image has mapped code. It begins to follow the files that are not yet followed. */
void jit_watch_add(struct jit_watch *watch, struct origin *origin, struct jit *jit);
/* The longest that the next round should wait, in nanoseconds. */
uint64_t jit_watch_patience(const struct jit_watch *watch);
/* The first step: reads part of what is new in the files that are due, or in all. False if nothing is new. */
bool jit_watch_read(struct jit_watch *watch, struct origin *origin, bool all);
/* The second step: gives what was read to the images that wrote it. True if more was waiting to be read. */
bool jit_watch_assign(struct jit_watch *watch, struct origin *origin);
/* Loads the entries anew for the images that have got more since they were loaded. */
void jit_watch_refresh(struct jit_watch *watch, struct origin *origin);
/* Forgets the JITs whose addresses are keys of `released`. Call it before they are freed. */
void jit_watch_forget(struct jit_watch *watch, const struct map *released);
void jit_watch_free(struct jit_watch *watch);
