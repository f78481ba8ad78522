/* Inputs that the user names, and the nameless files that hold those which cannot be mapped. */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

/* $TMPDIR, or /var/tmp, which is not in memory. */
const char *temporary_directory(void);
/* A file without a name there; -1 on failure. */
int spool_create(struct error *error);
bool spool_write(int spool, const void *data, size_t size, struct error *error);
bool spool_map(int spool, struct bytes *mapped, struct error *error);

/* How messages call the input: its path, or "standard input" for "-". */
const char *input_name(const char *path);
/* Maps a file, a pipe, or "-" for standard input. Release it with file_unmap. */
bool input_map(const char *path, struct bytes *mapped, struct stat *status, struct error *error);
/* Fails, naming the cause, if it is compressed or is text in UTF-16 or UTF-32. */
bool input_check_form(struct bytes contents, const char *name, struct error *error);
/* The same, and also if a line is over the limit. It touches only a few pages of a large text. */
bool input_check_text(struct bytes contents, const char *name, struct error *error);
