#include "base/destination.h"

#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int create_beside(struct destination *destination, unsigned mode)
{
    const char *name = text_base_name(destination->path);
    destination->temporary =
        text_format("%.*s.%.200s.XXXXXX", (int)(name - destination->path), destination->path, name);
    int descriptor = mkostemp(destination->temporary, O_CLOEXEC);
    if (descriptor >= 0 && mode != 0600) {
        mode_t mask = umask(0);
        umask(mask);
        fchmod(descriptor, mode & ~mask);
    }
    return descriptor;
}

bool destination_open(struct destination *destination, const char *path, unsigned mode, struct error *error)
{
    struct stat status, link;
    bool is_stdout = text_equal(path, "-") || text_equal(path, "/dev/stdout");
    *destination = (struct destination){-1, text_copy(is_stdout ? "standard output" : path)};
    /* Another user's link is replaced, not followed: it could point anywhere. */
    bool is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode) && lstat(path, &link) == 0 &&
                      (!S_ISLNK(link.st_mode) || link.st_uid == geteuid());
    destination->is_file = !is_stdout && !is_special;
    destination->descriptor = is_stdout    ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
                              : is_special ? open(path, O_WRONLY | O_CLOEXEC)
                                           : create_beside(destination, mode);
    if (destination->descriptor < 0)
        return FAIL(error, "cannot create %s: %m", destination->path);
    destination->is_stream = is_stdout || lseek(destination->descriptor, 0, SEEK_CUR) < 0;
    return true;
}

bool destination_publish(struct destination *destination, bool keep_old, struct error *error)
{
    if (!destination->temporary)
        return true;
    struct stat status;
    AUTO_FREE char *old = text_format("%s.old", destination->path);
    if (keep_old && lstat(destination->path, &status) == 0 && status.st_size &&
        rename(destination->path, old) != 0)
        return FAIL(error, "cannot keep the earlier %s as %s: %m", destination->path, old);
    if (rename(destination->temporary, destination->path) != 0)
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
        unlink(destination->temporary);
    descriptor_close(&destination->descriptor);
    free(destination->path);
    free(destination->temporary);
    *destination = (struct destination){-1};
}
