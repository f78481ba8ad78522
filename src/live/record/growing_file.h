/* Reads a file piece by piece while another process appends to it, and notices when it is written anew. */
#pragma once

#include "base/intern.h"
#include "base/output.h"

#include <sys/stat.h>

/* All zeroes is a file of which nothing has been read. */
struct growing_file {
    struct stat status;     /* at the last read */
    uint64_t offset;        /* how much has been consumed */
    struct output piece;    /* what was read from there on */
    struct output landmark; /* the last bytes before `offset`, which change if the file is written anew */
    bool has_more;          /* the file went on after that piece */
    size_t wanted;          /* how much to read next, if one piece was too small for a record; or 0 */
};

enum file_change { FILE_UNCHANGED, FILE_EXTENDED, FILE_REPLACED };

/*
 * Reads the next piece. After FILE_REPLACED, which includes the first read, it is from the file's start. With
 * `is_final`, bytes that were left unconsumed count as an extension, even if the file has not changed.
 */
enum file_change growing_file_read(struct growing_file *file, int descriptor, const struct stat *status,
                                   bool is_final);
/* Drops the piece. Its first `size` bytes have been used, and the rest will be read again. */
void growing_file_consume(struct growing_file *file, size_t size);
void growing_file_free(struct growing_file *file);
