#include "base/file.h"

#include "base/text.h"
#include "base/workers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { READ_SIZE = 1 << 16 };

#define FORMAT_PATH(path, format)                                                                            \
    char path[PATH_MAX];                                                                                     \
    va_list arguments;                                                                                       \
    va_start(arguments, format);                                                                             \
    vsnprintf(path, sizeof(path), format, arguments);                                                        \
    va_end(arguments)

static atomic_bool shrank;
static uintptr_t page_size;

int file_open_regular(int directory, const char *path, int extra_flags, struct stat *status)
{
    if (fstatat(directory, path, status, extra_flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) != 0)
        return -1;
    int descriptor = -1;
    errno = EINVAL;
    if (S_ISREG(status->st_mode))
        descriptor = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | extra_flags);
    if (descriptor >= 0 && (fstat(descriptor, status) != 0 || !S_ISREG(status->st_mode))) {
        descriptor_close(&descriptor);
        errno = EINVAL;
    }
    return descriptor;
}

static void replace_missing_page(int number, siginfo_t *info, void *context)
{
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_size;
    if (info->si_code == BUS_ADRERR && mmap(page, page_size, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page) {
        shrank = true;
        return;
    }
    signal(number, SIG_DFL);
    raise(number);
}

static void guard_against_shrinking(void)
{
    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = replace_missing_page, .sa_flags = SA_SIGINFO},
              NULL);
}

/* The mappings are writable because libelf may convert headers in place. */
static bool map_private(int descriptor, size_t size, int flags, struct bytes *mapped)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_against_shrinking);
    *mapped = (struct bytes){0};
    if (!size)
        return true;
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE | flags, descriptor, 0);
    if (data != MAP_FAILED)
        *mapped = (struct bytes){.data = data, .size = size};
    return data != MAP_FAILED;
}

bool file_map(int descriptor, size_t size, struct bytes *mapped)
{
    return map_private(descriptor, size, 0, mapped);
}

bool file_map_regular(const char *path, struct bytes *mapped)
{
    struct stat status;
    AUTO_CLOSE int descriptor = file_open_regular(AT_FDCWD, path, 0, &status);
    return descriptor >= 0 && file_map(descriptor, (size_t)status.st_size, mapped);
}

bool file_snapshot(int descriptor, size_t size, struct bytes *mapped)
{
    if (!map_private(-1, size, MAP_ANONYMOUS, mapped))
        return false;
    madvise((void *)mapped->data, size, MADV_HUGEPAGE);
    if (pread(descriptor, (void *)mapped->data, size, 0) == (ssize_t)size)
        return true;
    file_unmap(mapped);
    return false;
}

void file_unmap(struct bytes *mapped)
{
    if (mapped->data)
        munmap((void *)mapped->data, mapped->size);
    *mapped = (struct bytes){0};
}

static struct {
    pthread_mutex_t lock;
    int descriptor;
    off_t size;
} watched = {.lock = PTHREAD_MUTEX_INITIALIZER, .descriptor = -1};

bool file_shrank(void)
{
    LOCKED(&watched.lock);
    struct stat status;
    if (watched.descriptor >= 0 && fstat(watched.descriptor, &status) == 0 && status.st_size < watched.size)
        shrank = true;
    return shrank;
}

void file_watch(int descriptor, off_t size)
{
    file_shrank();
    LOCKED(&watched.lock);
    descriptor_close(&watched.descriptor);
    watched.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
    watched.size = size;
}

void file_release(const uint8_t *start, const uint8_t *end)
{
    start -= (uintptr_t)start % page_size;
    if (start < end)
        madvise((void *)start, (size_t)(end - start), MADV_DONTNEED);
}

bool file_read_rest(int descriptor, struct output *contents)
{
    for (;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(descriptor, output_room(contents, READ_SIZE), READ_SIZE));
        if (got <= 0)
            return got == 0;
        contents->size += (size_t)got;
    }
}

bool file_read(const char *path, struct output *contents)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 && file_read_rest(descriptor, contents);
}

char *file_text(const char *path_format, ...)
{
    FORMAT_PATH(path, path_format);
    AUTO_OUTPUT struct output contents = {0};
    if (!file_read(path, &contents))
        return NULL;
    if (contents.size && contents.data[contents.size - 1] == '\n')
        contents.size--;
    return text_copy(output_string(&contents));
}

int64_t file_number(int64_t fallback, const char *path_format, ...)
{
    FORMAT_PATH(path, path_format);
    AUTO_FREE char *text = file_text("%s", path);
    char *end = text;
    int64_t value = text ? strtoll(text, &end, 0) : 0;
    return end == text ? fallback : value;
}

bool directory_list(text_list *names, const char *path_format, ...)
{
    FORMAT_PATH(path, path_format);
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, versionsort);
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            vector_push(names, text_copy(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return true;
}
