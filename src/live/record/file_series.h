/* Names the files of a recording that writes several, and deletes the oldest ones for --switch-max-files. */
#pragma once

#include "base/destination.h"

struct series_file {
    char *name; /* in the directory that all the files share */
    struct stat status;
};

/* A zeroed struct is empty. */
struct file_series {
    VECTOR(struct series_file) files; /* oldest first */
    uint64_t next_time;               /* The earliest time that the next name may have, on the wall clock. */
};

/*
 * Returns PATH.YYYYMMDDHHMMSSCC, as perf names such files. The name sorts after the earlier ones, and is not
 * in use.
 */
char *file_series_name(struct file_series *series, const char *path);
/*
 * Adds a finished file, and deletes the oldest if there are then more than `most`. If the oldest name now
 * refers to a different file, that file is left alone.
 */
void file_series_add(struct file_series *series, const struct destination *finished, uint64_t most);
void file_series_free(struct file_series *series);
