#include "base/rotation.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

bool rename_if_free(int directory, const char *from, const char *to)
{
    if (renameat2(directory, from, directory, to, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL)
        return false;
    /* NFS and 9p do not support RENAME_NOREPLACE, so there the check and the rename are two steps. */
    bool is_taken = fstatat(directory, to, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0;
    errno = EEXIST;
    return !is_taken && renameat(directory, from, directory, to) == 0;
}

char *rename_to_numbered(int directory, const char *from, const char *name)
{
    for (unsigned number = 1;; number++) {
        char *numbered = text_format("%s.%u", name, number);
        if (rename_if_free(directory, from, numbered))
            return numbered;
        free(numbered);
        if (errno != EEXIST)
            return NULL;
    }
}

bool name_refers_to(int directory, const char *name, const struct stat *file)
{
    struct stat entry;
    return fstatat(directory, name, &entry, AT_SYMLINK_NOFOLLOW) == 0 && file_is_same(&entry, file);
}

/* Returns false if another recorder is writing the file at `name`, or has just moved it. */
static bool claim_earlier(const struct rotation *rotation, int directory, const char *name, int *lock)
{
    *lock = file_open_regular(directory, name, O_NOFOLLOW, &(struct stat){0});
    bool is_locked = *lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    return !is_locked && name_refers_to(directory, name, &rotation->earlier);
}

static void restore_displaced(struct rotation *rotation, int directory, const char *old)
{
    if (rotation->displaced && rename_if_free(directory, rotation->displaced, old)) {
        free(rotation->displaced);
        rotation->displaced = NULL;
    }
}

bool rotation_begin(struct rotation *rotation, int directory, const char *new_file, const char *name)
{
    if (fstatat(directory, name, &rotation->earlier, AT_SYMLINK_NOFOLLOW) != 0)
        return rename_if_free(directory, new_file, name);
    AUTO_CLOSE int lock = -1;
    if (!claim_earlier(rotation, directory, name, &lock)) {
        errno = EEXIST;
        return false;
    }
    if (!rotation->earlier.st_size)
        return renameat(directory, new_file, directory, name) == 0;
    AUTO_FREE char *old = text_format("%s.old", name);
    rotation->displaced = rename_to_numbered(directory, old, old);
    if (!rename_if_free(directory, name, old)) {
        int cause = errno;
        restore_displaced(rotation, directory, old);
        errno = cause;
        return false;
    }
    rotation->moved_earlier = true;
    rotation->earlier_lock = lock;
    lock = -1;
    return rename_if_free(directory, new_file, name);
}

void rotation_commit(struct rotation *rotation, int directory)
{
    if (rotation->displaced && unlinkat(directory, rotation->displaced, 0) == 0) {
        free(rotation->displaced);
        rotation->displaced = NULL;
    }
}

bool rotation_undo(struct rotation *rotation, int directory, const char *name)
{
    AUTO_FREE char *old = text_format("%s.old", name);
    if (!rotation->moved_earlier || !name_refers_to(directory, old, &rotation->earlier) ||
        !rename_if_free(directory, old, name))
        return false;
    restore_displaced(rotation, directory, old);
    descriptor_close(&rotation->earlier_lock);
    rotation->moved_earlier = false;
    return true;
}

void rotation_free(struct rotation *rotation)
{
    if (rotation->moved_earlier)
        descriptor_close(&rotation->earlier_lock);
    free(rotation->displaced);
    *rotation = (struct rotation){0};
}
