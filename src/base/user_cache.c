#include "base/user_cache.h"

#include "base/destination.h"
#include "base/file.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/trusted_path.h"

#include <fcntl.h>
#include <unistd.h>

/*
 * These limits were chosen by judgement. The debug information of glibc takes 7 MB, and that of CPython 15
 * MB.
 */
enum { LARGEST_CACHE = 256 << 20, LARGEST_ENTRY = LARGEST_CACHE / 2 };

static bool is_own_directory(const char *path, bool create)
{
    if (create)
        mkdir(path, 0700);
    AUTO_CLOSE int directory = trusted_path_open(AT_FDCWD, path);
    struct stat status;
    return directory >= 0 && fstat(directory, &status) == 0 && status.st_uid == geteuid();
}

/* NULL unless the directory is this user's own: under sudo, $HOME may be someone else's. */
static char *find_directory(bool create)
{
    const char *chosen = getenv("XDG_CACHE_HOME"), *base = chosen && *chosen ? chosen : getenv("HOME");
    if (!base || !is_own_directory(base, false))
        return NULL;
    AUTO_FREE char *caches = text_format("%s%s", base, base == chosen ? "" : "/.cache");
    AUTO_FREE char *directory = text_format("%s/perfglass", caches);
    return is_own_directory(caches, create) && is_own_directory(directory, create) ? text_copy(directory)
                                                                                   : NULL;
}

bool user_cache_map(const char *name, struct bytes *mapped)
{
    AUTO_FREE char *directory = find_directory(false);
    AUTO_FREE char *path = directory ? text_format("%s/%s", directory, name) : NULL;
    struct stat status;
    AUTO_CLOSE int descriptor = path ? file_open_regular(AT_FDCWD, path, O_NOFOLLOW, &status) : -1;
    return descriptor >= 0 && status.st_uid == geteuid() &&
           file_map(descriptor, (size_t)status.st_size, mapped);
}

struct entry {
    uint64_t last_used, size;
    const char *name;
};

static void make_room(const char *directory, uint64_t wanted)
{
    CLEANUP(text_list_free) text_list names = {0};
    AUTO_VECTOR VECTOR(struct entry) entries = {0};
    AUTO_CLOSE int descriptor = trusted_path_open(AT_FDCWD, directory);
    directory_list(&names, "%s", directory);
    vector_each(name, &names) {
        struct stat status;
        if (!text_after(*name, EVICTABLE_PREFIX) ||
            fstatat(descriptor, *name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        vector_push(&entries, (struct entry){.last_used = (uint64_t)MAX(status.st_atime, status.st_mtime),
                                             .size = (uint64_t)status.st_size,
                                             .name = *name});
        wanted += (uint64_t)status.st_size;
    }
    vector_sort_by_key(&entries, last_used);
    vector_each(entry, &entries)
        if (wanted > LARGEST_CACHE && unlinkat(descriptor, entry->name, 0) == 0)
            wanted -= entry->size;
}

void user_cache_store(const char *name, struct bytes head, struct bytes body)
{
    AUTO_FREE char *directory = head.size + body.size <= LARGEST_ENTRY ? find_directory(true) : NULL;
    if (!directory)
        return;
    make_room(directory, head.size + body.size);
    AUTO_FREE char *path = text_format("%s/%s", directory, name);
    CLEANUP(destination_close) struct destination file = {0};
    struct error ignored;
    if (destination_open(&file, path, DESTINATION_CACHE, &ignored) &&
        write_all(file.descriptor, head.data, head.size) && write_all(file.descriptor, body.data, body.size))
        destination_publish(&file, &ignored);
}
