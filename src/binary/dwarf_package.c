#include "binary/dwarf_package.h"

#include "base/text.h"

#include <dwarf.h>

/*
 * The sections that a unit needs. Those before PART_RANGE_LISTS are given to libdw. Each unit has its own
 * slice of the first three and of the last.
 */
enum part {
    PART_INFO,
    PART_ABBREVIATIONS,
    PART_STRING_OFFSETS,
    PART_STRINGS,
    PART_ADDRESSES,
    PART_RANGE_LISTS,
    PARTS
};

static const struct {
    const char *section;
    uint32_t column; /* Its DW_SECT number in the index, or 0. */
} parts[PARTS] = {
    [PART_INFO] = {.section = ".debug_info.dwo", .column = 1},
    [PART_ABBREVIATIONS] = {.section = ".debug_abbrev.dwo", .column = 3},
    [PART_STRING_OFFSETS] = {.section = ".debug_str_offsets.dwo", .column = 6},
    [PART_STRINGS] = {.section = ".debug_str.dwo"},
    [PART_ADDRESSES] = {.section = ".debug_addr.dwo"},
    [PART_RANGE_LISTS] = {.section = ".debug_rnglists.dwo", .column = 8},
};

struct dwarf_package {
    struct elf_image *file;
    struct bytes sections[PARTS];
    VECTOR(void *) unpacked;
    /* The tables of .debug_cu_index (DWARF 5, section 7.3.5). */
    uint32_t column_count, slot_count;
    struct bytes ids, rows, columns, offsets, sizes;
};

/* The headers of an ELF file, whose sections are empty until libelf is told where their data is. */
struct empty_file {
    Elf64_Ehdr header;
    Elf64_Shdr sections[PART_RANGE_LISTS + 2];
    char names[PART_RANGE_LISTS * 24];
};

struct packaged_unit {
    struct empty_file file;
    Elf *elf;
    Dwarf *dwarf;
    Dwarf_Die root;
    Dwarf_Half version;
    uint8_t address_size, offset_size;
    uint64_t base_address;
    struct bytes entries, addresses;
    struct bytes range_lists; /* Before DWARF 5, they stay in the program. */
};

static struct bytes contents_of(struct dwarf_package *package, const char *name)
{
    const struct elf_section *section = elf_image_section(package->file, name);
    if (!section || !elf_section_is_compressed(section))
        return section ? section->data : (struct bytes){0};
    size_t size = elf_section_unpacked_size(package->file, section);
    uint8_t *data = *vector_push(&package->unpacked, memory_new(size + 1, 1));
    return (struct bytes){.data = data, .size = elf_section_unpack(package->file, section, data) ? size : 0};
}

struct dwarf_package *dwarf_package_open(struct elf_image *file)
{
    if (!file)
        return NULL;
    struct dwarf_package *package = NEW(struct dwarf_package);
    package->file = file;
    struct cursor index = cursor_over(contents_of(package, ".debug_cu_index"), false);
    uint32_t version = cursor_u32(&index);
    package->column_count = cursor_u32(&index);
    uint64_t unit_count = cursor_u32(&index), row_size = package->column_count * sizeof(uint32_t);
    package->slot_count = cursor_u32(&index);
    package->ids = cursor_bytes(&index, package->slot_count * sizeof(uint64_t));
    package->rows = cursor_bytes(&index, package->slot_count * sizeof(uint32_t));
    package->columns = cursor_bytes(&index, row_size);
    package->offsets = cursor_bytes(&index, unit_count * row_size);
    package->sizes = cursor_bytes(&index, unit_count * row_size);
    /* Version 2 is GNU's, for DWARF 4. */
    if (index.failed || file->swapped || (version != 2 && version != 5)) {
        dwarf_package_close(package);
        return NULL;
    }
    for (enum part part = 0; part < PARTS; part++)
        package->sections[part] = contents_of(package, parts[part].section);
    /* libdw relies on the last string's terminator. */
    struct bytes *strings = &package->sections[PART_STRINGS];
    while (strings->size && strings->data[strings->size - 1])
        strings->size--;
    return package;
}

void dwarf_package_close(struct dwarf_package *package)
{
    if (!package)
        return;
    vector_each(data, &package->unpacked)
        free(*data);
    vector_free(&package->unpacked);
    elf_image_close(package->file);
    free(package);
}

static uint64_t take_number(struct cursor *cursor, size_t size)
{
    return size == sizeof(uint64_t) ? cursor_u64(cursor) : cursor_u32(cursor);
}

/* An item of an array of numbers of 4 or 8 bytes, or 0 if there is none. */
static uint64_t item_at(struct bytes array, uint64_t index, size_t size)
{
    struct cursor cursor = cursor_at(array, index * size, size, false);
    return take_number(&cursor, size);
}

/* Looks a unit up in the index's hash table. Rows count from 1, so 0 means that it is missing. */
static uint64_t row_of(const struct dwarf_package *package, uint64_t id)
{
    uint64_t mask = package->slot_count - 1ULL, step = (id >> 32 & mask) | 1;
    for (uint64_t tries = 0, slot = id & mask; tries < package->slot_count;
         tries++, slot = (slot + step) & mask) {
        uint64_t row = item_at(package->rows, slot, sizeof(uint32_t));
        if (!row || item_at(package->ids, slot, sizeof(uint64_t)) == id)
            return row;
    }
    return 0;
}

static struct bytes part_of_unit(const struct dwarf_package *package, uint64_t row, enum part part)
{
    if (!parts[part].column)
        return package->sections[part];
    for (uint64_t column = 0; column < package->column_count; column++) {
        if (item_at(package->columns, column, sizeof(uint32_t)) != parts[part].column)
            continue;
        uint64_t cell = (row - 1) * package->column_count + column;
        struct cursor cursor =
            cursor_at(package->sections[part], item_at(package->offsets, cell, sizeof(uint32_t)),
                      item_at(package->sizes, cell, sizeof(uint32_t)), false);
        return cursor_rest(&cursor);
    }
    return (struct bytes){0};
}

/* Returns a cursor at an attribute's raw value. libdw would resolve an offset or an index instead. */
static struct cursor value_of(const Dwarf_Attribute *attribute, struct bytes entries)
{
    struct cursor cursor = cursor_over(entries, false);
    cursor_bytes(&cursor, (uintptr_t)attribute->valp - (uintptr_t)entries.data);
    return cursor;
}

static struct bytes program_section(Dwarf_Die *skeleton, const char *name)
{
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu));
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        Elf_Data *data;
        if (gelf_getshdr(section, &header) &&
            text_equal(elf_strptr(elf, names, header.sh_name) ?: "", name) &&
            (data = elf_getdata(section, NULL)) && data->d_buf)
            return (struct bytes){.data = data->d_buf, .size = data->d_size};
    }
    return (struct bytes){0};
}

/* One of the program's sections, from the offset that the skeleton's attribute `base` gives. */
static struct bytes program_section_from(Dwarf_Die *skeleton, const char *name, unsigned base,
                                         size_t offset_size)
{
    struct cursor section = cursor_over(program_section(skeleton, name), false);
    Dwarf_Attribute attribute;
    if (dwarf_attr(skeleton, base, &attribute)) {
        struct cursor value = value_of(&attribute, program_section(skeleton, ".debug_info"));
        cursor_bytes(&section, take_number(&value, offset_size));
    }
    return cursor_rest(&section);
}

static void describe_sections(struct empty_file *file, const struct elf_image *package)
{
    file->header = package->header;
    file->header.e_ident[EI_CLASS] = ELFCLASS64;
    file->header.e_phoff = file->header.e_phnum = 0;
    file->header.e_shoff = offsetof(struct empty_file, sections);
    file->header.e_shentsize = sizeof(Elf64_Shdr);
    file->header.e_shnum = COUNT_OF(file->sections);
    file->header.e_shstrndx = 1;
    file->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                     .sh_offset = offsetof(struct empty_file, names),
                                     .sh_size = sizeof file->names};
    char *name = file->names + 1;
    for (enum part part = 0; part < PART_RANGE_LISTS; part++) {
        file->sections[part + 2] = (Elf64_Shdr){
            .sh_name = (uint32_t)(name - file->names), .sh_type = SHT_PROGBITS, .sh_addralign = 1};
        name = stpcpy(name, parts[part].section) + 1;
    }
}

static bool open_dwarf(struct packaged_unit *unit, const struct dwarf_package *package, uint64_t row)
{
    describe_sections(&unit->file, package->file);
    unit->elf =
        elf_handle_over((struct bytes){.data = (const uint8_t *)&unit->file, .size = sizeof unit->file});
    for (enum part part = 0; part < PART_RANGE_LISTS; part++) {
        /* libdw 0.188 reads a section with elf_getdata, and 0.192 with elf_rawdata, so both are set. */
        Elf_Scn *section = elf_getscn(unit->elf, part + 2);
        Elf_Data *raw = elf_rawdata(section, NULL), *converted = elf_getdata(section, NULL);
        if (!raw || !converted)
            return false;
        struct bytes contents = part == PART_ADDRESSES ? unit->addresses : part_of_unit(package, row, part);
        raw->d_buf = converted->d_buf = (void *)contents.data;
        raw->d_size = converted->d_size = contents.size;
    }
    unit->dwarf = dwarf_begin_elf(unit->elf, DWARF_C_READ, NULL);
    Dwarf_CU *first;
    uint8_t type;
    /* libdw would follow a skeleton here to whatever file it names. */
    return dwarf_get_units(unit->dwarf, NULL, &first, NULL, &type, &unit->root, NULL) == 0 &&
           unit->root.addr && type != DW_UT_skeleton;
}

struct packaged_unit *packaged_unit_open(const struct dwarf_package *package, Dwarf_Die *skeleton)
{
    Dwarf_Half version;
    uint8_t type, address_size, offset_size;
    uint64_t id, row;
    if (dwarf_cu_info(skeleton->cu, &version, &type, NULL, NULL, &id, &address_size, &offset_size) != 0 ||
        type != DW_UT_skeleton || !(row = row_of(package, id)))
        return NULL;
    struct packaged_unit *unit = NEW(struct packaged_unit);
    *unit =
        (struct packaged_unit){.version = version, .address_size = address_size, .offset_size = offset_size};
    unit->entries = part_of_unit(package, row, PART_INFO);
    dwarf_lowpc(skeleton, &unit->base_address);
    unit->addresses = program_section_from(skeleton, ".debug_addr",
                                           version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base, offset_size);
    unit->range_lists =
        version < 5 ? program_section_from(skeleton, ".debug_ranges", DW_AT_GNU_ranges_base, offset_size)
                    : part_of_unit(package, row, PART_RANGE_LISTS);
    if (open_dwarf(unit, package, row))
        return unit;
    packaged_unit_close(unit);
    return NULL;
}

void packaged_unit_close(struct packaged_unit *unit)
{
    if (!unit)
        return;
    dwarf_end(unit->dwarf);
    elf_end(unit->elf);
    free(unit);
}

Dwarf_Die packaged_unit_root(const struct packaged_unit *unit)
{
    return unit->root;
}

static uint64_t take_indexed_address(const struct packaged_unit *unit, struct cursor *list)
{
    return item_at(unit->addresses, cursor_varint(list), unit->address_size);
}

/* DWARF 4, section 2.17.3. */
static void visit_pairs(const struct packaged_unit *unit, struct cursor list, range_visitor *visit,
                        void *context)
{
    uint64_t marks_base = unit->address_size == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX;
    for (uint64_t base = unit->base_address;;) {
        uint64_t start = take_number(&list, unit->address_size), end = take_number(&list, unit->address_size);
        if (list.failed || (!start && !end))
            return;
        if (start == marks_base)
            base = end;
        else
            visit(context, base + start, base + end);
    }
}

/*
 * DWARF 5, section 2.17.3. A .dwo file has no relocations, so it uses none of the kinds that hold addresses.
 */
static void visit_range_list(const struct packaged_unit *unit, struct cursor list, range_visitor *visit,
                             void *context)
{
    for (uint64_t base = unit->base_address, start, end;;) {
        switch (cursor_u8(&list)) {
        case DW_RLE_base_addressx:
            base = take_indexed_address(unit, &list);
            continue;
        case DW_RLE_startx_endx:
            start = take_indexed_address(unit, &list);
            end = take_indexed_address(unit, &list);
            break;
        case DW_RLE_startx_length:
            start = take_indexed_address(unit, &list);
            end = start + cursor_varint(&list);
            break;
        case DW_RLE_offset_pair:
            start = base + cursor_varint(&list);
            end = base + cursor_varint(&list);
            break;
        default:
            return;
        }
        if (!list.failed)
            visit(context, start, end);
    }
}

/* Returns a cursor at the list that a DW_AT_ranges attribute refers to. */
static struct cursor list_of(const struct packaged_unit *unit, Dwarf_Attribute *ranges)
{
    struct cursor list = cursor_over(unit->range_lists, false), value = value_of(ranges, unit->entries);
    if (dwarf_whatform(ranges) != DW_FORM_rnglistx) {
        cursor_bytes(&list, take_number(&value, unit->offset_size));
        return list;
    }
    /* The offsets of the lists follow a header, and count from its end. */
    const size_t header_size = unit->offset_size == sizeof(uint32_t) ? 12 : 20;
    cursor_bytes(&list, header_size);
    struct bytes offsets = {.data = list.at, .size = cursor_left(&list)};
    cursor_bytes(&list, item_at(offsets, cursor_varint(&value), unit->offset_size));
    return list;
}

void packaged_unit_visit_ranges(const struct packaged_unit *unit, Dwarf_Die *entry, range_visitor *visit,
                                void *context)
{
    Dwarf_Addr start, end;
    Dwarf_Attribute ranges;
    if (dwarf_lowpc(entry, &start) == 0 && dwarf_highpc(entry, &end) == 0)
        visit(context, start, end);
    else if (dwarf_attr(entry, DW_AT_ranges, &ranges))
        (unit->version < 5 ? visit_pairs : visit_range_list)(unit, list_of(unit, &ranges), visit, context);
}
