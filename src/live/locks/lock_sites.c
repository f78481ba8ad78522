#include "live/locks/lock_sites.h"

#include "base/text.h"
#include "kernel/proc.h"

#include <sys/mman.h>

struct search {
    int32_t pid;
    struct process_sites sites;
    bool has_seen_program;
};

/*
 * A statically linked program has the C library's code itself. Before 2.34, glibc's mutexes are in
 * libpthread.
 */
static bool may_hold_sites(struct search *search, const char *path)
{
    const char *name = text_base_name(path);
    bool is_program = !search->has_seen_program;
    search->has_seen_program = true;
    return is_program || text_after(name, "libc.so") || text_after(name, "libc-2.") ||
           text_after(name, "libpthread") || text_after(name, "ld-musl");
}

static void search_mapping(void *context, const struct proc_mapping *mapping)
{
    struct search *search = context;
    if (!(mapping->protection & PROT_EXEC) || *mapping->path != '/' || !may_hold_sites(search, mapping->path))
        return;
    /* The path of a file that has been replaced ends in " (deleted)", so another version is never read. */
    AUTO_FREE char *path = text_format("/proc/%d/root%s", search->pid, mapping->path);
    struct elf_image *image = elf_image_open(path);
    if (!image)
        return;
    for (enum lock_family family = 0; family < LOCK_FAMILIES; family++) {
        struct futex_sites linked = futex_sites_find(image, family);
        uint64_t wait, wake, bias = mapping->start - mapping->offset;
        if (linked.wait && elf_image_offset_of(image, linked.wait, &wait) &&
            elf_image_offset_of(image, linked.wake, &wake) && wait + bias >= mapping->start &&
            wait + bias < mapping->end)
            search->sites.families[family] = (struct futex_sites){.wait = wait + bias, .wake = wake + bias};
    }
    elf_image_close(image);
}

struct process_sites lock_sites_of(int32_t pid)
{
    struct search search = {.pid = pid};
    proc_visit_mappings(pid, search_mapping, &search);
    return search.sites;
}
