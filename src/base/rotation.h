/*
 * How a new recording takes the name of an earlier one. The earlier NAME becomes NAME.old. The NAME.old that
 * this displaces waits as NAME.old.1 (or .2, and so on) until the new recording has proved to be good, so
 * that nothing is deleted for the sake of a run that fails.
 *
 * A recorder holds flock() on its file while it writes, and on the earlier file while it may still put that
 * back. Nobody waits for these locks: a file that is locked is in use, and is not moved.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* All names are entries of one directory. A zeroed struct means that nothing has been moved. */
struct rotation {
    bool moved_earlier;  /* an earlier file became NAME.old */
    struct stat earlier; /* identifies that file */
    int earlier_lock;    /* only if `moved_earlier`; -1 if we may not open the file */
    char *displaced;     /* the present name of what was NAME.old, or NULL */
};

/* Renames `new_file` to `name`. On failure, errno is EEXIST if another recorder is using that name. */
bool rotation_begin(struct rotation *rotation, int directory, const char *new_file, const char *name);
/* Deletes the displaced file, for a run that has succeeded. */
void rotation_commit(struct rotation *rotation, int directory);
/* Gives the earlier files their names back. The caller has moved the new file out of the way. */
bool rotation_undo(struct rotation *rotation, int directory, const char *name);
void rotation_free(struct rotation *rotation);

/* Fails with EEXIST if `to` is taken. */
bool rename_if_free(int directory, const char *from, const char *to);
/* Renames `from` to the first of NAME.1, NAME.2 and so on that is free. Returns that name, or NULL. */
char *rename_to_numbered(int directory, const char *from, const char *name);
/* Whether the entry itself, not the target of a symbolic link, is this file. */
bool name_refers_to(int directory, const char *name, const struct stat *file);
