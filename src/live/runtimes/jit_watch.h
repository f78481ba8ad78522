/*
 * Follows the perf maps and jitdumps of running processes, and copies their entries as they are written.
 * Reading them only at the end would be too late: an exec, a later process with the same pid, or a process in
 * another pid namespace overwrites the file, and a container's file disappears with the container.
 *
 * Entries belong to an image: a process from its fork or exec to its next exec or its exit (`struct jit`).
 * Each round has two steps, reading and assigning, and the side-band records are applied between them. So
 * when bytes are assigned to an image, every exec and exit that came before they were read is known.
 * A zeroed `struct jit_watch` is empty.
 */
#pragma once

#include "model/runtimes/jit.h"

struct jit_watch {
    struct map files;                       /* Every `struct followed_file`, by directory and name. */
    VECTOR(struct followed_file *) growing; /* The files that may still get entries. */
    struct map files_by_jit;                /* The same files as `files`, by JIT and kind of file. */
    VECTOR(struct jit *) finished;          /* The ended images whose files have been read to the end. */
    bool is_behind;                         /* This round had no time for some files. */
    /* When it was last checked whether to compress the entries of `finished`. */
    uint64_t packed_at;
    size_t unloadings;          /* How often entries were unloaded. Namers must then be reset. */
    size_t reported_unloadings; /* That count at the last jit_watch_refresh_if_due. */
    uint64_t next_refresh;      /* The earliest time at which that function reloads entries again. */
};

/* Call this whenever an image has mapped code. It begins to follow the files that are not yet followed. */
void jit_watch_add(struct jit_watch *watch, struct origin *origin, struct jit *jit);
/* The longest that the next round should wait, in nanoseconds. */
uint64_t jit_watch_longest_sleep(const struct jit_watch *watch);
/*
 * The first step: reads part of what is new in the files that are due or, with `all`, in every file. Returns
 * false if nothing is new.
 */
bool jit_watch_read(struct jit_watch *watch, struct origin *origin, bool all);
/*
 * The second step: gives what was read to the images that wrote it. Returns true if more was waiting to be
 * read.
 */
bool jit_watch_assign(struct jit_watch *watch, struct origin *origin);
/* Reloads the entries of the images that have gained more since they were loaded. */
void jit_watch_refresh(struct jit_watch *watch, struct origin *origin);
/*
 * For a consumer that names samples as they come: calls jit_watch_refresh, unless that would take too large a
 * share of the time. Returns whether the consumer's namer must be reset.
 */
bool jit_watch_refresh_if_due(struct jit_watch *watch, struct origin *origin);
/* Forgets the JITs whose addresses are keys of `released`. Call it before they are freed. */
void jit_watch_forget(struct jit_watch *watch, const struct map *released);
void jit_watch_free(struct jit_watch *watch);
