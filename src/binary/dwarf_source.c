#include "binary/dwarf_source.h"

#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/user_cache.h"
#include "base/workers.h"

#include <inttypes.h>

/* Smaller results are not cached, since decompressing them takes only about a millisecond. */
enum { SMALLEST_CACHED = 1 << 20 };

struct dwarf_source {
    enum dwarf_use use;
    struct bytes contents;
    enum { IN_IMAGE, UNPACKED, CACHED } storage; /* Unless IN_IMAGE, `contents` is an unpacked_file. */
    struct dwarf_source *alternate;
    pthread_mutex_t lock;
    struct dwarf_handle *idle;
};

/* The largest come first, since they are unpacked in parallel. sections_of_use refers to this order. */
static const char *const debug_sections[] = {
    ".debug_info",        ".debug_str",      ".debug_abbrev", ".debug_rnglists",
    ".debug_ranges",      ".debug_line_str", ".debug_addr",   ".debug_aranges",
    ".debug_str_offsets", ".debug_line",     ".debug_loc",    ".debug_loclists",
    ".debug_types",       ".debug_frame",    ".eh_frame_hdr", ".eh_frame",
};
enum { MOST_SECTIONS = COUNT_OF(debug_sections) };

static const struct {
    size_t first, end;
} sections_of_use[] = {[USE_INLINES] = {.first = 0, .end = 9},
                       [USE_EVERYTHING] = {.first = 0, .end = 14},
                       [USE_DEBUG_FRAME] = {.first = 13, .end = 14},
                       [USE_EH_FRAME] = {.first = 14, .end = 16},
                       [USE_EH_FRAME_WITHOUT_INDEX] = {.first = 15, .end = 16}};

/*
 * The start of a small ELF file in memory, with the decompressed sections. libdw would decompress slowly and
 * once for each handle, and cannot read zstd.
 */
struct unpacked_file {
    Elf64_Ehdr header;
    Elf64_Shdr sections[MOST_SECTIONS + 2];
    char names[MOST_SECTIONS * 24];
};

struct unpacking {
    const struct elf_image *image;
    const struct elf_section *sources[MOST_SECTIONS];
    size_t count, size; /* the number of sources, and the size of the file */
    struct unpacked_file *file;
};

static void unpack_section(void *context, unsigned worker, size_t index)
{
    struct unpacking *unpacking = context;
    Elf64_Shdr *section = &unpacking->file->sections[index + 2];
    if (!elf_section_unpack(unpacking->image, unpacking->sources[index],
                            (uint8_t *)unpacking->file + section->sh_offset))
        section->sh_size = 0;
}

static struct unpacked_file lay_out(struct unpacking *unpacking, enum dwarf_use use)
{
    const struct elf_image *image = unpacking->image;
    struct unpacked_file layout = {.header = image->header};
    size_t count = 0, size = sizeof layout, names_size = 1;
    for (size_t i = sections_of_use[use].first; i < sections_of_use[use].end; i++) {
        const struct elf_section *source = elf_image_section(image, debug_sections[i]);
        if (!source)
            continue;
        Elf64_Shdr *section = &layout.sections[count + 2];
        *section = (Elf64_Shdr){.sh_name = (uint32_t)names_size,
                                .sh_type = SHT_PROGBITS,
                                .sh_addr = source->header.sh_addr,
                                .sh_offset = size,
                                .sh_size = elf_section_unpacked_size(image, source),
                                .sh_addralign = 1};
        names_size = (size_t)(stpcpy(layout.names + names_size, debug_sections[i]) + 1 - layout.names);
        size += round_up(section->sh_size, 8);
        unpacking->sources[count++] = source;
    }
    layout.sections[1] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = offsetof(struct unpacked_file, names), .sh_size = names_size};
    layout.header.e_ident[EI_CLASS] = ELFCLASS64;
    layout.header.e_phoff = layout.header.e_phnum = 0;
    layout.header.e_shoff = offsetof(struct unpacked_file, sections);
    layout.header.e_shentsize = sizeof(Elf64_Shdr);
    layout.header.e_shnum = (uint16_t)(count + 2);
    layout.header.e_shstrndx = 1;
    unpacking->count = count;
    unpacking->size = size;
    return layout;
}

/* The name depends on the sections' bytes, so a cached file never belongs to another build. */
static char *name_in_cache(const struct unpacking *unpacking)
{
    struct digest digests[MOST_SECTIONS];
    for (size_t i = 0; i < unpacking->count; i++)
        digests[i] = digest_of(unpacking->sources[i]->data.data, unpacking->sources[i]->data.size);
    struct digest all = digest_of(digests, unpacking->count * sizeof *digests);
    return text_format(EVICTABLE_PREFIX "%016" PRIx64 "%016" PRIx64, all.high, all.low);
}

static void unpack_sections(struct dwarf_source *source, const struct elf_image *image)
{
    struct unpacking unpacking = {.image = image};
    const struct unpacked_file layout = lay_out(&unpacking, source->use);
    bool is_cached = source->use >= USE_INLINES && unpacking.size >= SMALLEST_CACHED;
    AUTO_FREE char *name = is_cached ? name_in_cache(&unpacking) : NULL;
    source->storage = CACHED;
    if (name && user_cache_map(name, &source->contents) && source->contents.size == unpacking.size &&
        memcmp(source->contents.data, &layout, sizeof layout) == 0)
        return;
    file_unmap(&source->contents);
    source->storage = UNPACKED;
    unpacking.file = pages_new(unpacking.size);
    *unpacking.file = layout;
    workers_run(unpacking.count, unpack_section, &unpacking);
    source->contents = (struct bytes){.data = (const uint8_t *)unpacking.file, .size = unpacking.size};
    /* unpack_section sets the size of a damaged section to 0, and such a result is not cached. */
    if (name && memcmp(unpacking.file->sections, layout.sections, sizeof layout.sections) == 0)
        user_cache_store(name, source->contents, (struct bytes){0});
}

static bool has_compressed_sections(const struct elf_image *image)
{
    vector_each(section, &image->sections)
        if (elf_section_is_compressed(section))
            return true;
    return false;
}

/*
 * gold and BOLT put .eh_frame_hdr after .eh_frame. libdw overlooks it there, and searches every frame
 * instead.
 */
static bool has_late_index(const struct elf_image *image)
{
    const struct elf_section *frames = elf_image_section(image, ".eh_frame"),
                             *index = elf_image_section(image, ".eh_frame_hdr");
    return frames && index && index > frames && image->wide && !image->swapped;
}

static struct dwarf_source *source_over(const struct elf_image *image, enum dwarf_use use)
{
    struct dwarf_source *source = NEW(struct dwarf_source);
    source->use = use;
    bool needs_unpacking = use == USE_EH_FRAME
                               ? has_late_index(image)
                               : use == USE_EH_FRAME_WITHOUT_INDEX || has_compressed_sections(image);
    if (!needs_unpacking)
        source->contents = image->contents;
    else if (!image->swapped)
        unpack_sections(source, image);
    return source;
}

struct dwarf_source *dwarf_source_open(const struct elf_image *image, const struct elf_image *alternate,
                                       enum dwarf_use use)
{
    struct dwarf_source *source = source_over(image, use);
    source->alternate = alternate ? source_over(alternate, use) : NULL;
    return source;
}

static struct dwarf_handle *handle_open(struct dwarf_source *source)
{
    struct dwarf_handle *handle = NEW(struct dwarf_handle);
    handle->source = source;
    handle->elf = elf_handle_over(source->contents);
    if (handle->elf && (source->use == USE_EH_FRAME || source->use == USE_EH_FRAME_WITHOUT_INDEX))
        handle->cfi = dwarf_getcfi_elf(handle->elf);
    else if (handle->elf)
        handle->dwarf = dwarf_begin_elf(handle->elf, DWARF_C_READ, NULL);
    if (handle->dwarf && source->use == USE_DEBUG_FRAME)
        handle->cfi = dwarf_getcfi(handle->dwarf);
    return handle;
}

static void handle_close(struct dwarf_handle *handle)
{
    if (!handle)
        return;
    if (handle->cfi && !handle->dwarf)
        dwarf_cfi_end(handle->cfi);
    dwarf_end(handle->dwarf);
    elf_end(handle->elf);
    free(handle);
}

static void source_free(struct dwarf_source *source)
{
    if (source && source->storage == UNPACKED)
        pages_free((void *)source->contents.data, source->contents.size);
    else if (source && source->storage == CACHED)
        file_unmap(&source->contents);
    free(source);
}

void dwarf_source_close(struct dwarf_source *source)
{
    if (!source)
        return;
    for (struct dwarf_handle *handle; (handle = source->idle);) {
        source->idle = handle->next_idle;
        struct dwarf_handle *alternate = handle->alternate;
        handle_close(handle);
        handle_close(alternate);
    }
    source_free(source->alternate);
    source_free(source);
}

static struct dwarf_handle *take_idle(struct dwarf_source *source)
{
    LOCKED(&source->lock);
    struct dwarf_handle *handle = source->idle;
    if (handle)
        source->idle = handle->next_idle;
    return handle;
}

struct dwarf_handle *dwarf_handle_borrow(struct dwarf_source *source)
{
    struct dwarf_handle *handle = take_idle(source);
    if (handle)
        return handle;
    handle = handle_open(source);
    if (handle->dwarf && source->alternate) {
        handle->alternate = handle_open(source->alternate);
        dwarf_setalt(handle->dwarf, handle->alternate->dwarf);
    }
    return handle;
}

void dwarf_handle_return(struct dwarf_handle **handle)
{
    struct dwarf_source *source = (*handle)->source;
    LOCKED(&source->lock);
    (*handle)->next_idle = source->idle;
    source->idle = *handle;
}
