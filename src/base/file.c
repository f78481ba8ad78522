#include "base/file.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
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

/* Views are writable because libelf may convert headers in place. */
static bool map_private(int descriptor, size_t size, int flags, struct bytes *mapped)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_against_shrinking);
    *mapped = (struct bytes){0};
    if (!size)
        return true;
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE | flags, descriptor, 0);
    if (data != MAP_FAILED)
        *mapped = (struct bytes){data, size};
    return data != MAP_FAILED;
}

bool file_map(int descriptor, size_t size, struct bytes *mapped)
{
    return map_private(descriptor, size, 0, mapped);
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

bool file_shrank(void)
{
    return shrank;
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

const char *temporary_directory(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/var/tmp";
}

static bool spool_failed(struct error *error)
{
    error_set(error, "cannot keep a temporary copy of the input in %s: %m", temporary_directory());
    return REMEDY(error, "Set TMPDIR to a directory with room for the unpacked input.");
}

int spool_create(struct error *error)
{
    AUTO_FREE char *path = text_format("%s/perfglass-XXXXXX", temporary_directory());
    int spool = mkostemp(path, O_CLOEXEC);
    if (spool < 0)
        spool_failed(error);
    else
        unlink(path);
    return spool;
}

bool spool_write(int spool, const void *data, size_t size, struct error *error)
{
    return write_all(spool, data, size) || spool_failed(error);
}

bool spool_map(int spool, struct bytes *mapped, struct error *error)
{
    return file_map(spool, (size_t)lseek(spool, 0, SEEK_END), mapped) || spool_failed(error);
}

static bool spool_stream(int source, const char *path, struct bytes *mapped, struct error *error)
{
    AUTO_CLOSE int spool = spool_create(error);
    if (spool < 0)
        return false;
    AUTO_FREE char *buffer = memory_new(1, READ_SIZE);
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(source, buffer, READ_SIZE)));) {
        if (got < 0)
            return FAIL(error, "cannot read %s: %m", path);
        if (!spool_write(spool, buffer, (size_t)got, error))
            return false;
    }
    return spool_map(spool, mapped, error);
}

bool input_map(const char *path, struct bytes *mapped, struct stat *status, struct error *error)
{
    AUTO_CLOSE int source = text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (source < 0 || fstat(source, status) != 0) {
        int cause = errno;
        error_set(error, "cannot open %s: %m", path);
        if (cause == EACCES)
            error_set_remedy(error,
                             "Recordings are private to the user who made them: use sudo, or chown it.");
        return false;
    }
    if (S_ISDIR(status->st_mode) || S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode))
        return FAIL(error, "%s is %s", text_equal(path, "-") ? "standard input" : path,
                    S_ISDIR(status->st_mode) ? "a directory, not a file" : "a device, not a file or a pipe");
    /* Files of /proc and /sys claim to be empty, and cannot be mapped. */
    if (S_ISREG(status->st_mode) && status->st_size && file_map(source, (size_t)status->st_size, mapped))
        return true;
    return spool_stream(source, path, mapped, error);
}
