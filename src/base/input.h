/*
 * Opens the inputs that the user names. One that cannot be mapped, such as a pipe, is first copied to a
 * spool: a temporary file without a name.
 */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

/* $TMPDIR, or else /var/tmp, which unlike /tmp is rarely kept in memory. */
const char *temporary_directory(void);
/* Creates a spool in that directory. Returns its descriptor, or -1. */
int spool_create(struct error *error);
bool spool_write(int spool, const void *data, size_t size, struct error *error);
bool spool_map(int spool, struct bytes *mapped, struct error *error);

/* The input's name in messages: its path, or "standard input" for "-". */
const char *input_name(const char *path);
/* Maps a file, a pipe, or "-" for standard input, as it is. Release it with file_unmap. */
bool input_map_raw(const char *path, struct bytes *mapped, struct stat *status, struct error *error);
/* The same, but it decompresses the contents and converts UTF-16 (base/decoding.h). */
bool input_map(const char *path, struct bytes *mapped, struct stat *status, struct error *error);
/* If input_map found the end of an encoded input missing, this returns its name once. The caller frees it. */
char *input_take_truncated(void);
/* As input_check_form, but also fails if a line is too long. It touches only a few pages of a large text. */
bool input_check_text(struct bytes contents, const char *name, struct error *error);
