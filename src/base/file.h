/* Maps files or reads them whole. A function that returns false or -1 leaves the cause in errno. */
#pragma once

#include "base/error.h"
#include "base/output.h"
#include "base/vector.h"

#include <sys/stat.h>

/*
 * Opens a path that came from a recording. It opens only regular files, because opening a FIFO or a device
 * could block or have side effects.
 */
int file_open_regular(int directory, const char *path, int extra_flags, struct stat *status);

static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/*
 * Maps a file privately. If the file shrinks later, the missing part reads as zeroes instead of raising
 * SIGBUS.
 */
bool file_map(int descriptor, size_t size, struct bytes *mapped);
/* file_open_regular and file_map in one. */
bool file_map_regular(const char *path, struct bytes *mapped);
/* As file_map, but makes a copy, which later changes to the file do not affect. */
bool file_snapshot(int descriptor, size_t size, struct bytes *mapped);
void file_unmap(struct bytes *mapped);
/* Whether any mapped file has shrunk while it was being read. */
bool file_shrank(void);
/*
 * Makes file_shrank also check the size of this file, in place of the one given before. A reader that stops
 * at the first zeroes may never touch a missing page.
 */
void file_watch(int descriptor, off_t size);
/* Releases the memory behind part of a mapping from file_map. That part stays readable. */
void file_release(const uint8_t *start, const uint8_t *end);

/* Appends everything up to the end of the file. */
bool file_read_rest(int descriptor, struct output *contents);
bool file_read(const char *path, struct output *contents);
/* A small file of /proc or /sys without its final newline, to be freed; NULL if it cannot be read. */
char *file_text(const char *path_format, ...) PRINTF_LIKE(1);
/* The number in such a file, or `fallback`. */
int64_t file_number(int64_t fallback, const char *path_format, ...) PRINTF_LIKE(2);
/* Appends the sorted names in a directory, except hidden ones. */
bool directory_list(text_list *names, const char *path_format, ...) PRINTF_LIKE(2);
