/*
 * Finds executables and debug files by build id or by debug link. Every file that is returned has the right
 * build id or checksum.
 */
#pragma once

#include "binary/elf_image.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

struct file_search {
    const char *symfs; /* a directory that is searched as if it were /, or NULL */
    bool debuginfod;   /* ask the servers of $DEBUGINFOD_URLS */
};

/* Loads libdebuginfod; false if it is not installed. */
bool debuginfod_available(void);

/* The path for a build id in perf's cache (~/.debug), or NULL if $HOME is not set. The caller frees it. */
char *file_search_cache_path(struct bytes build_id, const char *leaf);
/* The executable with this id, from perf's cache, the system's links or debuginfod. */
struct elf_image *file_search_executable(const struct file_search *search, struct bytes build_id);
/* The debug file of `image`, which lies at `path` below `root` ("" for the real root). */
struct elf_image *file_search_debug(const struct file_search *search, const struct elf_image *image,
                                    const char *root, const char *path, char **found_path);
/* The file of shared debug information that dwz split off `debug`, which lies at `path`. */
struct elf_image *file_search_alternate(const struct file_search *search, const struct elf_image *debug,
                                        const char *path);
