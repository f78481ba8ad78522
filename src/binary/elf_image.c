#include "binary/elf_image.h"

#include "base/file.h"
#include "base/text.h"

#include <libdeflate.h>
#include <pthread.h>
#include <sys/mman.h>
#include <zstd.h>

enum {
    COMPRESSION_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    STORED_BUILD_ID = 20, /* the bytes of a build id that perf.data keeps */
    /* A section that claims to be compressed more than this is taken to be damaged. */
    LARGEST_RATIO = 1000,
};

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

Elf *elf_handle_over(struct bytes contents)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    return contents.size ? elf_memory((char *)contents.data, contents.size) : NULL;
}

static struct bytes part_of(const struct elf_image *image, uint64_t offset, uint64_t size)
{
    struct cursor part = cursor_at(image->contents, offset, size, false);
    return cursor_rest(&part);
}

struct bytes elf_notes_build_id(struct cursor notes, uint64_t alignment)
{
    alignment = alignment == 8 ? 8 : 4;
    while (cursor_left(&notes)) {
        uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes), type = cursor_u32(&notes);
        struct bytes name = cursor_bytes(&notes, round_up(12 + name_size, alignment) - 12);
        struct bytes value = cursor_bytes(&notes, size);
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name.data, "GNU", 4) == 0)
            return value;
        cursor_bytes(&notes, -size % alignment);
    }
    return (struct bytes){0};
}

static void read_notes(struct elf_image *image, struct bytes notes, uint64_t alignment)
{
    if (!image->build_id.size)
        image->build_id = elf_notes_build_id(cursor_over(notes, image->swapped), alignment);
}

static void read_sections(struct elf_image *image, Elf *elf)
{
    size_t names_index = 0;
    GElf_Shdr names_header = {0};
    elf_getshdrstrndx(elf, &names_index);
    gelf_getshdr(elf_getscn(elf, names_index), &names_header);
    struct bytes names = part_of(image, names_header.sh_offset, names_header.sh_size);
    Elf_Scn *handle;
    for (size_t i = 0; (handle = elf_getscn(elf, i)); i++) {
        struct elf_section section = {0};
        gelf_getshdr(handle, &section.header);
        struct cursor name = cursor_over(names, false);
        cursor_bytes(&name, section.header.sh_name);
        section.name = cursor_text(&name);
        if (section.header.sh_type != SHT_NOBITS)
            section.data = part_of(image, section.header.sh_offset, section.header.sh_size);
        if (section.header.sh_type == SHT_NOTE)
            read_notes(image, section.data, section.header.sh_addralign);
        vector_push(&image->sections, section);
    }
}

static void read_segments(struct elf_image *image, Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            vector_push(&image->segments, segment);
        else if (segment.p_type == PT_NOTE && image->sections.count <= 1)
            read_notes(image, part_of(image, segment.p_offset, segment.p_filesz), segment.p_align);
    }
}

struct elf_image *elf_image_adopt(struct bytes view)
{
    struct elf_image *image = NEW(struct elf_image);
    image->contents = view;
    Elf *elf = elf_handle_over(view);
    if (elf && gelf_getehdr(elf, &image->header)) {
        image->swapped = (image->header.e_ident[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);
        image->wide = image->header.e_ident[EI_CLASS] == ELFCLASS64;
        read_sections(image, elf);
        read_segments(image, elf);
    } else {
        elf_image_close(image);
        image = NULL;
    }
    elf_end(elf);
    return image;
}

struct elf_image *elf_image_open(const char *path)
{
    struct bytes view;
    return file_map_regular(path, &view) ? elf_image_adopt(view) : NULL;
}

struct elf_image *elf_image_copy(struct bytes contents)
{
    void *copy = mmap(NULL, contents.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return NULL;
    return elf_image_adopt(
        (struct bytes){.data = memcpy(copy, contents.data, contents.size), .size = contents.size});
}

void elf_image_close(struct elf_image *image)
{
    if (!image)
        return;
    file_unmap(&image->contents);
    vector_free(&image->sections);
    vector_free(&image->segments);
    free(image);
}

const struct elf_section *elf_image_section(const struct elf_image *image, const char *name)
{
    vector_each(section, &image->sections)
        if (section->data.size &&
            (text_equal(section->name, name) ||
             (text_after(section->name, ".zdebug_") && text_equal(section->name + 2, name + 1))))
            return section;
    return NULL;
}

bool elf_section_is_compressed(const struct elf_section *section)
{
    return section->header.sh_flags & SHF_COMPRESSED || text_after(section->name, ".zdebug_");
}

/* Reads a section's compression header, and returns the compressed bytes after it. */
static struct bytes read_compression(const struct elf_image *image, const struct elf_section *section,
                                     uint32_t *method, uint64_t *size)
{
    struct cursor cursor = cursor_over(section->data, image->swapped);
    *method = cursor_u32(&cursor);
    if (!(section->header.sh_flags & SHF_COMPRESSED)) {
        /* The older GNU form: "ZLIB", then a big-endian size. */
        *method = ELFCOMPRESS_ZLIB;
        cursor.swapped = BYTE_ORDER != BIG_ENDIAN;
        *size = cursor_u64(&cursor);
    } else if (image->wide) {
        cursor_u32(&cursor);
        *size = cursor_u64(&cursor);
        cursor_u64(&cursor);
    } else {
        *size = cursor_u32(&cursor);
        cursor_u32(&cursor);
    }
    if (*size / LARGEST_RATIO > section->data.size)
        *size = 0;
    return cursor_rest(&cursor);
}

uint64_t elf_section_unpacked_size(const struct elf_image *image, const struct elf_section *section)
{
    uint32_t method;
    uint64_t size = section->data.size;
    if (elf_section_is_compressed(section))
        read_compression(image, section, &method, &size);
    return size;
}

bool elf_section_unpack(const struct elf_image *image, const struct elf_section *section,
                        uint8_t *destination)
{
    if (!elf_section_is_compressed(section)) {
        memcpy(destination, section->data.data, section->data.size);
        return true;
    }
    uint32_t method;
    uint64_t size;
    struct bytes packed = read_compression(image, section, &method, &size);
    if (method == COMPRESSION_ZSTD)
        return ZSTD_decompress(destination, size, packed.data, packed.size) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool unpacked = inflater && method == ELFCOMPRESS_ZLIB &&
                    libdeflate_zlib_decompress(inflater, packed.data, packed.size, destination, size, NULL) ==
                        LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return unpacked;
}

bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address)
{
    /* lld and mold let segments share a page of the file, but never a byte. */
    vector_each(segment, &image->segments) {
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

static const GElf_Phdr *segment_at(const struct elf_image *image, uint64_t address)
{
    vector_each(segment, &image->segments)
        if (address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

bool elf_image_offset_of(const struct elf_image *image, uint64_t address, uint64_t *offset)
{
    const GElf_Phdr *segment = segment_at(image, address);
    if (segment)
        *offset = address - segment->p_vaddr + segment->p_offset;
    return segment;
}

struct bytes elf_image_bytes_at(const struct elf_image *image, uint64_t address)
{
    const GElf_Phdr *segment = segment_at(image, address);
    if (!segment)
        return (struct bytes){0};
    uint64_t skipped = address - segment->p_vaddr;
    return part_of(image, segment->p_offset + skipped, segment->p_filesz - skipped);
}

bool elf_image_has_build_id(const struct elf_image *image, struct bytes build_id)
{
    if (!image->build_id.size || !build_id.size)
        return false;
    for (size_t i = 0; i < STORED_BUILD_ID; i++)
        if ((i < build_id.size ? build_id.data[i] : 0) !=
            (i < image->build_id.size ? image->build_id.data[i] : 0))
            return false;
    return true;
}

bool elf_image_has_code(const struct elf_image *image)
{
    vector_each(section, &image->sections)
        if (section->header.sh_flags & SHF_EXECINSTR && section->header.sh_type != SHT_NOBITS)
            return true;
    return image->sections.count <= 1;
}
