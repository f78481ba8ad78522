/* One ELF file in memory, with its headers read. It never changes once open, so threads may share it. */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

#include <gelf.h>

struct elf_section {
    const char *name;
    GElf_Shdr header;
    /* The bytes as stored, so perhaps compressed. They are empty if the file has no contents for it. */
    struct bytes data;
};

struct elf_image {
    struct bytes contents;
    GElf_Ehdr header;
    bool swapped; /* Its byte order is not this machine's. */
    bool wide;    /* It is a 64-bit file. */
    VECTOR(struct elf_section) sections;
    VECTOR(GElf_Phdr) segments; /* the loadable ones */
    struct bytes build_id;
};

/*
 * Takes ownership of a mapping from file_map or file_snapshot. If it is not ELF, unmaps it and returns NULL.
 */
struct elf_image *elf_image_adopt(struct bytes view);
/* NULL if the path is not a readable, regular ELF file. */
struct elf_image *elf_image_open(const char *path);
/* Makes an image from a copy of these bytes. */
struct elf_image *elf_image_copy(struct bytes contents);
void elf_image_close(struct elf_image *image);

/* Opens a new libelf handle for the caller alone, because libelf is not thread-safe. */
Elf *elf_handle_over(struct bytes contents);
/* NULL if the file holds no such section. A ".debug_" name also finds its ".zdebug_" form. */
const struct elf_section *elf_image_section(const struct elf_image *image, const char *name);
bool elf_section_is_compressed(const struct elf_section *section);
/* 0 if the section's compression header is unusable. */
uint64_t elf_section_unpacked_size(const struct elf_image *image, const struct elf_section *section);
bool elf_section_unpack(const struct elf_image *image, const struct elf_section *section,
                        uint8_t *destination);

/* The link-time address of code or data at a file offset. */
bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address);
bool elf_image_offset_of(const struct elf_image *image, uint64_t address, uint64_t *offset);
/* The bytes from a link-time address to the end of its segment. */
struct bytes elf_image_bytes_at(const struct elf_image *image, uint64_t address);
/* The build id among some ELF notes; empty if there is none. */
struct bytes elf_notes_build_id(struct cursor notes, uint64_t alignment);
/* Compares build ids as perf.data stores them: at most 20 bytes, perhaps padded with zeroes. */
bool elf_image_has_build_id(const struct elf_image *image, struct bytes build_id);
/* False for a separate debug file, whose file offsets differ from those of the file that was mapped. */
bool elf_image_has_code(const struct elf_image *image);
