/* Reads a file piece by piece while another process appends to it, and notices when it is rewritten. */
#pragma once

#include "base/intern.h"
#include "base/output.h"

#include <sys/stat.h>

/* A zeroed struct is a file of which nothing has been read. */
struct growing_file {
    struct stat status;       /* The file's status at the last read. */
    uint64_t offset;          /* How many bytes have been consumed. */
    struct output piece;      /* The bytes that were read from `offset` on. */
    struct output last_bytes; /* A copy of the bytes before `offset`. They change if the file is rewritten. */
    bool has_more;            /* The file continues after the piece. */
    size_t wanted;            /* The size of the next read if the piece held no whole record, or else 0. */
};

enum file_change { FILE_UNCHANGED, FILE_EXTENDED, FILE_REPLACED };

/*
 * Reads the next piece. After FILE_REPLACED, which includes the first read, the piece begins at the file's
 * start. With `is_final`, bytes that were left unconsumed count as an extension, even if the file has not
 * changed.
 */
enum file_change growing_file_read(struct growing_file *file, int descriptor, const struct stat *status,
                                   bool is_final);
/* Drops the piece. Its first `size` bytes have been used, and the rest will be read again. */
void growing_file_consume(struct growing_file *file, size_t size);
void growing_file_free(struct growing_file *file);
