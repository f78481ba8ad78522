#include "model/tasks/carried_files.h"

#include "base/sort.h"
#include "base/text.h"
#include "model/names/stored_names.h"

#include <sys/mman.h>

/* A chosen limit, so that a damaged size cannot use up the address space. Untouched pages take no memory. */
#define LARGEST_FILE (1ULL << 36)

struct extent {
    uint64_t offset, size;
};

typedef VECTOR(struct extent) extent_list;

/* A program's constants and initialised variables may be large or secret, and no report reads them. */
static bool is_program_data(const struct elf_section *section)
{
    return section->header.sh_type == SHT_PROGBITS &&
           (section->header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC &&
           !text_after(section->name, ".eh_frame");
}

/* Lists what is left of the file without its data. */
static void list_extents(const struct elf_image *image, extent_list *kept)
{
    AUTO_VECTOR extent_list dropped = {0};
    /* Go keeps its tables of functions and inlined calls among its data. */
    bool is_go = elf_image_section(image, ".go.buildinfo") || elf_image_section(image, ".note.go.buildid");
    vector_each(section, &image->sections)
        if (!is_go && section->data.size && is_program_data(section))
            vector_push(&dropped,
                        (struct extent){.offset = section->header.sh_offset, .size = section->data.size});
    vector_sort_by_key(&dropped, offset);
    vector_push(&dropped, (struct extent){.offset = image->contents.size});
    uint64_t at = 0;
    vector_each(gap, &dropped) {
        if (gap->offset > at)
            vector_push(kept, (struct extent){.offset = at, .size = gap->offset - at});
        at = MAX(at, gap->offset + gap->size);
    }
}

static uint64_t kept_size(const struct elf_image *image)
{
    AUTO_VECTOR extent_list extents = {0};
    uint64_t size = 0;
    if (image)
        list_extents(image, &extents);
    vector_each(extent, &extents)
        size += extent->size;
    return size;
}

uint64_t carried_file_size(struct binary *binary)
{
    return kept_size(binary_image(binary)) + kept_size(binary_own_debug_file(binary));
}

static void write_image(struct output *block, const struct elf_image *image)
{
    AUTO_VECTOR extent_list extents = {0};
    if (image)
        list_extents(image, &extents);
    output_varint(block, image ? image->contents.size : 0);
    output_varint(block, extents.count);
    vector_each(extent, &extents) {
        output_varint(block, extent->offset);
        output_varint(block, extent->size);
        output_bytes(block, image->contents.data + extent->offset, extent->size);
    }
}

void carried_file_write(struct output *block, const struct object *object)
{
    AUTO_OUTPUT struct output key = {0};
    object_key_write(&key, object);
    output_varint(block, key.size);
    output_bytes(block, key.data, key.size);
    write_image(block, binary_image(object->binary));
    write_image(block, binary_own_debug_file(object->binary));
}

/* Reads past one image. Returns it if it is wanted and whole, and otherwise NULL. */
static struct elf_image *read_image(struct cursor *block, bool is_wanted)
{
    uint64_t size = cursor_varint(block);
    uint8_t *copy =
        is_wanted && size && size <= LARGEST_FILE
            ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
            : MAP_FAILED;
    for (size_t left = cursor_bound(block, cursor_varint(block), 2); left; left--) {
        uint64_t offset = cursor_varint(block);
        struct bytes bytes = cursor_bytes(block, cursor_varint(block));
        if (offset > size || bytes.size > size - offset)
            cursor_fail(block);
        else if (copy != MAP_FAILED && bytes.size)
            memcpy(copy + offset, bytes.data, bytes.size);
    }
    if (copy == MAP_FAILED)
        return NULL;
    if (!block->failed)
        return elf_image_adopt((struct bytes){.data = copy, .size = size});
    munmap(copy, size);
    return NULL;
}

struct binary *carried_file_open(struct cursor block, const struct object *object, const char *path,
                                 const struct file_search *search)
{
    AUTO_OUTPUT struct output wanted = {0};
    if (cursor_left(&block))
        object_key_write(&wanted, object);
    while (cursor_left(&block)) {
        struct bytes key = cursor_bytes(&block, cursor_varint(&block));
        bool is_wanted = key.size == wanted.size && memcmp(key.data, wanted.data, key.size) == 0;
        struct elf_image *image = read_image(&block, is_wanted), *debug = read_image(&block, image);
        if (!image)
            continue;
        struct binary *binary = binary_open(image, "", path, search);
        if (debug)
            binary_adopt_debug_file(binary, debug);
        return binary;
    }
    return NULL;
}
