#include "binary/file_search.h"

#include "base/file.h"
#include "base/text.h"
#include "base/workers.h"

#include <dlfcn.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/*
 * libdebuginfod depends on some thirty libraries, so it is loaded only on request. A static program never
 * loads it, because that would load a second C library.
 */
static void *debuginfod_function(const char *name)
{
    void *library = PERFGLASS_STATIC ? NULL : dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    void *function = library ? dlsym(library, name) : NULL;
    if (library)
        dlclose(library);
    return function;
}

bool debuginfod_available(void)
{
    return debuginfod_function("debuginfod_begin");
}

static char *debuginfod_fetch(const char *query, struct bytes build_id)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    LOCKED(&lock);
    void *(*begin)(void) = debuginfod_function("debuginfod_begin");
    int (*find)(void *, const uint8_t *, int, char **) = debuginfod_function(query);
    void (*end)(void *) = debuginfod_function("debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    if (!client)
        return NULL;
    char *path = NULL;
    AUTO_CLOSE int descriptor = find(client, build_id.data, (int)build_id.size, &path);
    end(client);
    return descriptor >= 0 ? path : NULL;
}

/* DIRECTORY/.build-id/ab/cdef...SUFFIX */
static char *build_id_path(const char *root, const char *directory, struct bytes build_id, const char *suffix)
{
    AUTO_OUTPUT struct output path = {0};
    output_format(&path, "%s%s/.build-id/", root, directory);
    for (size_t i = 0; i < build_id.size; i++)
        output_format(&path, i ? "%02x" : "%02x/", build_id.data[i]);
    output_text(&path, suffix);
    return text_copy(output_string(&path));
}

char *file_search_cache_path(struct bytes build_id, const char *leaf)
{
    const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    if (!chosen && !home)
        return NULL;
    return build_id_path(chosen ?: home, chosen ? "" : "/.debug", build_id, leaf);
}

struct wanted {
    struct bytes build_id;
    bool has_checksum;
    uint32_t checksum;
    bool needs_code;
    struct elf_image *found;
    char *found_path;
};

static bool is_wanted(const struct wanted *wanted, const struct elf_image *image)
{
    if (wanted->needs_code
            ? !elf_image_has_code(image)
            : !elf_image_section(image, ".symtab") && !elf_image_section(image, ".debug_str") &&
                  !elf_image_section(image, ".debug_info"))
        return false;
    if (wanted->build_id.size)
        return elf_image_has_build_id(image, wanted->build_id);
    return wanted->has_checksum &&
           libdeflate_crc32(0, image->contents.data, image->contents.size) == wanted->checksum;
}

/* Checks the file at `path`, unless one has been found already. Frees or keeps `path`, which may be NULL. */
static void try_path(struct wanted *wanted, char *path)
{
    struct elf_image *image = path && !wanted->found ? elf_image_open(path) : NULL;
    if (image && is_wanted(wanted, image)) {
        wanted->found = image;
        wanted->found_path = path;
        return;
    }
    elf_image_close(image);
    free(path);
}

static void try_debuginfod(const struct file_search *search, struct wanted *wanted, const char *query)
{
    if (search->debuginfod && wanted->build_id.size && !wanted->found)
        try_path(wanted, debuginfod_fetch(query, wanted->build_id));
}

static void try_build_id_links(const struct file_search *search, struct wanted *wanted, const char *root,
                               const char *suffix)
{
    if (!wanted->build_id.size)
        return;
    if (*root)
        try_path(wanted, build_id_path(root, DEBUG_DIRECTORY, wanted->build_id, suffix));
    if (search->symfs) {
        try_path(wanted, build_id_path(search->symfs, DEBUG_DIRECTORY, wanted->build_id, suffix));
        try_path(wanted,
                 build_id_path(search->symfs, "/.debug", wanted->build_id, *suffix ? "/debug" : "/elf"));
    }
    try_path(wanted, build_id_path("", DEBUG_DIRECTORY, wanted->build_id, suffix));
}

struct elf_image *file_search_executable(const struct file_search *search, struct bytes build_id)
{
    struct wanted wanted = {.build_id = build_id, .needs_code = true};
    try_path(&wanted, file_search_cache_path(build_id, "/elf"));
    try_path(&wanted, file_search_cache_path(build_id, "/vdso"));
    try_path(&wanted, file_search_cache_path(build_id, ""));
    try_build_id_links(search, &wanted, "", "");
    try_debuginfod(search, &wanted, "debuginfod_find_executable");
    free(wanted.found_path);
    return wanted.found;
}

static int directory_length(const char *path)
{
    return (int)(text_base_name(path) - path);
}

static void try_debug_link(struct wanted *wanted, const struct elf_image *image, const char *root,
                           const char *path)
{
    const struct elf_section *section = elf_image_section(image, ".gnu_debuglink");
    if (!section)
        return;
    struct cursor link = cursor_over(section->data, image->swapped);
    const char *name = cursor_text(&link);
    cursor_bytes(&link, -(strlen(name) + 1) % 4);
    wanted->checksum = cursor_u32(&link);
    wanted->has_checksum = !link.failed;
    int directory = directory_length(path);
    if (!text_equal(name, path + directory))
        try_path(wanted, text_format("%s%.*s%s", root, directory, path, name));
    try_path(wanted, text_format("%s%.*s.debug/%s", root, directory, path, name));
    try_path(wanted, text_format("%s" DEBUG_DIRECTORY "%.*s%s", root, directory, path, name));
}

struct elf_image *file_search_debug(const struct file_search *search, const struct elf_image *image,
                                    const char *root, const char *path, char **found_path)
{
    struct wanted wanted = {.build_id = image->build_id};
    try_build_id_links(search, &wanted, root, ".debug");
    try_debug_link(&wanted, image, root, path);
    if (image->build_id.size) {
        try_path(&wanted, text_format("%s" DEBUG_DIRECTORY "%s.debug", root, path));
        try_path(&wanted, text_format("%s" DEBUG_DIRECTORY "%s", root, path));
        try_path(&wanted, file_search_cache_path(image->build_id, "/debug"));
        /* perf may have cached the file before it was stripped. */
        if (!elf_image_section(image, ".symtab"))
            try_path(&wanted, file_search_cache_path(image->build_id, "/elf"));
    }
    try_debuginfod(search, &wanted, "debuginfod_find_debuginfo");
    *found_path = wanted.found_path;
    return wanted.found;
}

struct elf_image *file_search_alternate(const struct file_search *search, const struct elf_image *debug,
                                        const char *path)
{
    struct cursor link = cursor_over(elf_image_section(debug, ".gnu_debugaltlink")->data, false);
    const char *name = cursor_text(&link);
    struct wanted wanted = {.build_id = cursor_rest(&link)};
    AUTO_FREE char *real_path = realpath(path, NULL);
    if (*name == '/' && search->symfs)
        try_path(&wanted, text_format("%s%s", search->symfs, name));
    if (*name == '/')
        try_path(&wanted, text_copy(name));
    else if (real_path)
        try_path(&wanted, text_format("%.*s%s", directory_length(real_path), real_path, name));
    try_build_id_links(search, &wanted, "", ".debug");
    try_debuginfod(search, &wanted, "debuginfod_find_debuginfo");
    free(wanted.found_path);
    return wanted.found;
}
