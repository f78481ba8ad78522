/*
 * Finds a JIT's perf map or jitdump on disk, and decides whether a given process image wrote it. An image
 * lasts from a fork or exec to the next exec or the exit. The path holds only a pid, so the file may be the
 * work of an earlier or later process with that pid, of the same process before or after an exec, of a
 * process in another pid namespace, or of another user.
 */
#pragma once

#include "base/clock.h"
#include "model/runtimes/jit.h"

#include <sys/stat.h>

/*
 * A file's mtime may lag behind the write by a timer tick, which is 10 ms at most. The value also allows for
 * a late tick.
 */
#define FILE_TIME_LAG (20 * MILLISECOND)

/*
 * Looks up the running process's user, and its pid in its own namespace. Returns a descriptor of its /tmp if
 * that is not ours. Otherwise, or if the process is gone, it returns -1.
 */
int jit_locate_files(const struct local_system *system, struct jit *jit);
/*
 * Opens a regular file. It follows no symbolic link in the last component, and only trusted links before
 * that.
 */
int jit_file_open(int directory, const char *path, struct stat *status);
/* Whether the file's owner is trusted to supply the names of this image's code. */
bool jit_file_is_trusted(const struct origin *origin, const struct jit *jit, const struct stat *status);
/* Whether the file was last written before the image began. */
bool jit_file_is_stale(struct origin *origin, const struct jit *jit, const struct stat *status);
/* Whether a jitdump's times can be compared with those of the samples. */
bool jit_times_are_usable(const struct origin *origin, const struct jitdump_reader *reader);

/* What reading an image's files gave. */
struct jit_reading {
    code_list entries;
    struct bytes file; /* holds the names */
    enum jit_file kind;
    bool timed;
    enum absence absence; /* why there are no entries */
};

/* For the reader of a recording. With `only_late`, a file must have been written after the last record. */
struct jit_reading jit_files_read(struct origin *origin, struct jit *jit, bool only_late);
