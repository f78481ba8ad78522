#include "live/record/growing_file.h"

#include "base/clock.h"

#include <unistd.h>

enum {
    /* Parsing this much takes a few milliseconds, and the sample rings can hold the samples of that time. */
    USUAL_PIECE = 1 << 20,
    /* No line or record is this long, so a piece of this size that holds none is skipped. */
    LARGEST_PIECE = 64 << 20,
    /* This spans a few lines of a perf map, with their addresses. */
    LAST_BYTES_SIZE = 256,
};

static bool last_bytes_are_unchanged(const struct growing_file *file, int descriptor)
{
    char found[LAST_BYTES_SIZE];
    size_t size = file->last_bytes.size;
    return !size || (pread(descriptor, found, size, (off_t)(file->offset - size)) == (ssize_t)size &&
                     memcmp(found, file->last_bytes.data, size) == 0);
}

static enum file_change find_change(const struct growing_file *file, int descriptor, const struct stat *now)
{
    const struct stat *before = &file->status;
    if (now->st_ino != before->st_ino || now->st_size < before->st_size ||
        !last_bytes_are_unchanged(file, descriptor))
        return FILE_REPLACED;
    if (now->st_size > before->st_size || file->has_more)
        return FILE_EXTENDED;
    return nanoseconds_of(now->st_mtim) == nanoseconds_of(before->st_mtim) ? FILE_UNCHANGED : FILE_REPLACED;
}

enum file_change growing_file_read(struct growing_file *file, int descriptor, const struct stat *status,
                                   bool is_final)
{
    enum file_change change = find_change(file, descriptor, status);
    if (change == FILE_UNCHANGED && (!is_final || file->offset == (uint64_t)status->st_size))
        return FILE_UNCHANGED;
    if (change == FILE_REPLACED)
        file->offset = file->last_bytes.size = file->wanted = 0;
    file->status = *status;
    uint64_t left = (uint64_t)status->st_size - file->offset;
    size_t size = MIN(left, file->wanted ?: USUAL_PIECE);
    ssize_t got = size ? pread(descriptor, output_room(&file->piece, size), size, (off_t)file->offset) : 0;
    file->piece.size = (size_t)MAX(got, 0);
    file->has_more = file->piece.size == size && size < left;
    return change == FILE_REPLACED ? FILE_REPLACED : FILE_EXTENDED;
}

void growing_file_consume(struct growing_file *file, size_t size)
{
    if (!size && file->piece.size == LARGEST_PIECE)
        size = LARGEST_PIECE;
    if (!size && file->has_more)
        file->wanted = 2 * file->piece.size;
    if (size) {
        file->wanted = 0;
        size_t kept = MIN(size, LAST_BYTES_SIZE);
        file->last_bytes.size = 0;
        output_bytes(&file->last_bytes, file->piece.data + size - kept, kept);
    }
    file->offset += size;
    output_free(&file->piece);
}

void growing_file_free(struct growing_file *file)
{
    output_free(&file->piece);
    output_free(&file->last_bytes);
}
