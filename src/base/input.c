#include "base/input.h"

#include "base/decoding.h"
#include "base/file.h"
#include "base/input_limits.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { READ_SIZE = 1 << 16, LONGEST_LINE = LONGEST_LINE_MB << 20 };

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

const char *input_name(const char *path)
{
    return text_equal(path, "-") ? "standard input" : path;
}

static const uint8_t *find_line_end(struct bytes text)
{
    return memchr(text.data, '\n', text.size) ?: memchr(text.data, '\r', text.size);
}

static bool line_is_too_long(const char *name, struct error *error)
{
    return FAIL(error, "%s has a line of more than %d MB, which is the limit", name, LONGEST_LINE_MB);
}

static bool spool_stream(int source, const char *name, struct bytes *mapped, struct error *error)
{
    AUTO_CLOSE int spool = spool_create(error);
    if (spool < 0)
        return false;
    AUTO_FREE uint8_t *buffer = memory_new(1, READ_SIZE);
    /*
     * Every format has a CR or LF byte early on. Checking that keeps an endless stream of zeroes from filling
     * the disk.
     */
    bool has_line_end = false;
    for (ssize_t got, total = 0; (got = TEMP_FAILURE_RETRY(read(source, buffer, READ_SIZE))); total += got) {
        if (got < 0)
            return FAIL(error, "cannot read %s: %m", name);
        has_line_end = has_line_end || find_line_end((struct bytes){.data = buffer, .size = (size_t)got});
        if (!has_line_end && total > LONGEST_LINE)
            return line_is_too_long(name, error);
        if (!spool_write(spool, buffer, (size_t)got, error))
            return false;
    }
    return spool_map(spool, mapped, error);
}

bool input_map_raw(const char *path, struct bytes *mapped, struct stat *status, struct error *error)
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
        return FAIL(error, "%s is %s", input_name(path),
                    S_ISDIR(status->st_mode) ? "a directory, not a file" : "a device, not a file or a pipe");
    /* Files of /proc and /sys claim to be empty, and cannot be mapped. */
    if (!S_ISREG(status->st_mode) || !status->st_size || !file_map(source, (size_t)status->st_size, mapped))
        return spool_stream(source, input_name(path), mapped, error);
    file_watch(source, status->st_size);
    return true;
}

/* The latest compressed input whose end was missing, until input_take_truncated is called. */
static char truncated_input[PATH_MAX];

bool input_map(const char *path, struct bytes *mapped, struct stat *status, struct error *error)
{
    bool is_truncated = false;
    if (!input_map_raw(path, mapped, status, error))
        return false;
    if (!input_decode(mapped, input_name(path), &is_truncated, error)) {
        file_unmap(mapped);
        return false;
    }
    if (is_truncated)
        snprintf(truncated_input, sizeof truncated_input, "%s", input_name(path));
    return true;
}

char *input_take_truncated(void)
{
    char *name = *truncated_input ? text_copy(truncated_input) : NULL;
    *truncated_input = 0;
    return name;
}

bool input_check_text(struct bytes contents, const char *name, struct error *error)
{
    /* Each step goes to the last line end that the limit allows. */
    for (struct bytes rest = contents; rest.size > LONGEST_LINE;) {
        const uint8_t *end =
            memrchr(rest.data, '\n', LONGEST_LINE + 1) ?: memrchr(rest.data, '\r', LONGEST_LINE + 1);
        if (!end)
            return input_check_form(contents, name, error) && line_is_too_long(name, error);
        rest = (struct bytes){.data = end + 1, .size = rest.size - (size_t)(end + 1 - rest.data)};
    }
    return input_check_form(contents, name, error);
}
