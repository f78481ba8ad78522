#include "base/trusted_path.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The kernel's own limit, MAXSYMLINKS. */
enum { MOST_LINKS = 40 };

bool user_is_trusted(uid_t owner)
{
    uint64_t caller;
    return owner == 0 || owner == geteuid() ||
           (geteuid() == 0 && text_to_number(getenv("SUDO_UID") ?: "", &caller) && owner == caller);
}

static int walk(int directory, const char *path, int *links_left);

/*
 * Opens one component. It is checked through its descriptor, so nobody can swap it for a link after the
 * check.
 */
static int step(int directory, const char *name, int *links_left)
{
    AUTO_CLOSE int entry = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    struct statfs system;
    if (entry < 0 || fstat(entry, &status) != 0)
        return -1;
    if (!S_ISLNK(status.st_mode))
        return fcntl(entry, F_DUPFD_CLOEXEC, 0);
    /* Only the kernel makes the links in /proc, and only it can follow them. */
    if (fstatfs(entry, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
        return openat(directory, name, O_PATH | O_CLOEXEC);
    char target[PATH_MAX] = "";
    errno = ELOOP;
    if (!user_is_trusted(status.st_uid) || !(*links_left)-- ||
        readlinkat(entry, "", target, sizeof target - 1) < 0)
        return -1;
    return walk(directory, target, links_left);
}

static int walk(int directory, const char *path, int *links_left)
{
    CLEANUP(text_list_free) text_list names = {0};
    text_split(path, "/", &names);
    int reached = openat(directory, *path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < names.count && reached >= 0; i++) {
        AUTO_CLOSE int before = reached;
        reached = step(before, names.items[i], links_left);
    }
    return reached;
}

int trusted_path_open(int directory, const char *path)
{
    return geteuid() == 0 ? walk(directory, path, &(int){MOST_LINKS})
                          : openat(directory, *path ? path : ".", O_PATH | O_CLOEXEC);
}

int trusted_path_open_parent(int directory, const char *path)
{
    AUTO_FREE char *parent = text_copy_part(path, (size_t)(text_base_name(path) - path));
    return trusted_path_open(directory, parent);
}
