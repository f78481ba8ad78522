/* Finding executables and debug files by build id or by link. Whatever is returned has been verified. */
#pragma once

#include "binary/elf_image.h"

struct file_search {
    const char *symfs; /* a directory that stands for the root, or NULL */
    bool debuginfod;   /* ask the servers of $DEBUGINFOD_URLS */
};

/* Loads libdebuginfod; false if it is not installed. */
bool debuginfod_available(void);

/* A path below perf's cache (~/.debug) for a build id, to be freed; NULL without a home. */
char *file_search_cache_path(struct bytes build_id, const char *leaf);
/* The executable with this id, from perf's cache, the system's links or debuginfod. */
struct elf_image *file_search_executable(const struct file_search *search, struct bytes build_id);
/* The debug file of `image`, which lies at `path` below `root` ("" for the real root). */
struct elf_image *file_search_debug(const struct file_search *search, const struct elf_image *image,
                                    const char *root, const char *path, char **found_path);
/* The file of shared debug information that dwz split off `debug`, which lies at `path`. */
struct elf_image *file_search_alternate(const struct file_search *search, const struct elf_image *debug,
                                        const char *path);
