/*
 * A file that is about to be written. Until it is published, it has a temporary name, so a run that fails
 * leaves the earlier file of that name alone. No other user's link is followed on the way: see
 * trusted_path.h.
 */
#pragma once

#include "base/error.h"

struct destination {
    int descriptor, directory;
    char *path;
    char *temporary; /* a name in the directory; NULL once published, or for a device or pipe */
    bool is_stream;  /* it cannot seek */
    bool is_file;
};

/* "-" is standard output. */
bool destination_open(struct destination *destination, const char *path, unsigned mode, struct error *error);
/* Gives the file its name. With `keep_old`, an earlier file becomes PATH.old. */
bool destination_publish(struct destination *destination, bool keep_old, struct error *error);
/* Removes the file if it was not published. */
void destination_close(struct destination *destination);
