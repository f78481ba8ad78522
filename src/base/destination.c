#include "base/destination.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "base/trusted_path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static int create_beside(struct destination *destination, unsigned mode)
{
    int descriptor;
    do {
        free(destination->temporary);
        destination->temporary = text_format(".%.200s.%08x", text_base_name(destination->path),
                                             (unsigned)hash_pair(clock_read(CLOCK_REALTIME), getpid()));
        descriptor = openat(destination->directory, destination->temporary,
                            O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (descriptor < 0 && errno == EEXIST);
    return descriptor;
}

/* As /dev/stderr and /dev/fd/3 do. Such a name must never be replaced, whatever it leads to. */
static bool names_a_descriptor(const struct destination *destination)
{
    struct statfs system;
    return text_equal(destination->path, "/dev/stderr") ||
           (fstatfs(destination->directory, &system) == 0 && system.f_type == PROC_SUPER_MAGIC);
}

/* Another user's link or FIFO is replaced instead: it could lead anywhere. */
static bool is_written_in_place(const struct destination *destination, struct stat *target)
{
    const char *name = text_base_name(destination->path);
    struct stat entry;
    AUTO_CLOSE int reached = trusted_path_open(destination->directory, name);
    if (reached < 0 || fstat(reached, target) != 0 ||
        fstatat(destination->directory, name, &entry, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    return names_a_descriptor(destination) ||
           (!S_ISREG(target->st_mode) && (user_is_trusted(entry.st_uid) || S_ISDIR(entry.st_mode) ||
                                          S_ISCHR(entry.st_mode) || S_ISBLK(entry.st_mode)));
}

static int open_in_place(const struct destination *destination, const struct stat *target)
{
    int descriptor = openat(destination->directory, text_base_name(destination->path),
                            O_WRONLY | O_CLOEXEC | O_NOCTTY | (S_ISREG(target->st_mode) ? O_TRUNC : 0));
    struct stat opened;
    if (descriptor >= 0 && (fstat(descriptor, &opened) != 0 || opened.st_dev != target->st_dev ||
                            opened.st_ino != target->st_ino)) {
        descriptor_close(&descriptor);
        errno = ESTALE;
    }
    return descriptor;
}

static int open_by_name(struct destination *destination, unsigned mode)
{
    struct stat target;
    if ((destination->directory = trusted_path_open_parent(AT_FDCWD, destination->path)) < 0)
        return -1;
    destination->is_file = !is_written_in_place(destination, &target);
    return destination->is_file ? create_beside(destination, mode) : open_in_place(destination, &target);
}

bool destination_open(struct destination *destination, const char *path, unsigned mode, struct error *error)
{
    bool is_stdout = text_equal(path, "-") || text_equal(path, "/dev/stdout");
    *destination = (struct destination){-1, -1, text_copy(is_stdout ? "standard output" : path)};
    destination->descriptor =
        is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3) : open_by_name(destination, mode);
    if (destination->descriptor < 0 && errno == ELOOP && geteuid() == 0) {
        error_set(error, "cannot create %s: the path leads through another user's symbolic link, or a loop",
                  path);
        return REMEDY(error, "Root follows no such link. Give the directory's real path.");
    }
    if (destination->descriptor < 0)
        return FAIL(error, "cannot create %s: %m", destination->path);
    destination->is_stream = is_stdout || lseek(destination->descriptor, 0, SEEK_CUR) < 0;
    return true;
}

bool destination_publish(struct destination *destination, bool keep_old, struct error *error)
{
    if (!destination->temporary)
        return true;
    int directory = destination->directory;
    const char *name = text_base_name(destination->path);
    struct stat status;
    AUTO_FREE char *old = text_format("%s.old", name);
    if (keep_old && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_size &&
        renameat(directory, name, directory, old) != 0)
        return FAIL(error, "cannot keep the earlier %s as %s: %m", destination->path, old);
    if (renameat(directory, destination->temporary, directory, name) != 0)
        return FAIL(error, "cannot create %s: %m", destination->path);
    free(destination->temporary);
    destination->temporary = NULL;
    return true;
}

void destination_close(struct destination *destination)
{
    if (!destination->path)
        return;
    if (destination->temporary && destination->descriptor >= 0)
        unlinkat(destination->directory, destination->temporary, 0);
    descriptor_close(&destination->descriptor);
    descriptor_close(&destination->directory);
    free(destination->path);
    free(destination->temporary);
    *destination = (struct destination){-1, -1};
}
