#include "binary/go/go_module.h"

#include "base/sort.h"

/* The table's first word (internal/abi/symtab.go). */
static const uint32_t magic_numbers[] = {
    [GO_1_2] = 0xfffffffb, [GO_1_16] = 0xfffffffa, [GO_1_18] = 0xfffffff0, [GO_1_20] = 0xfffffff1};

/*
 * Positions in words, from Go 1.18 on: in the table after its first eight bytes, and in runtime.moduledata.
 */
enum { TABLE_NAMES = 3 };
enum { MODULE_NAMES = 1, MODULE_CODE = 22, MODULE_FUNCTION_DATA_1_18 = 38, MODULE_FUNCTION_DATA_1_20 = 40 };

static bool take_table_at(struct go_module *module, const struct elf_section *section, size_t offset)
{
    struct cursor header = cursor_over(section->data, module->image->swapped);
    cursor_bytes(&header, offset);
    struct bytes table = {.data = header.at, .size = cursor_left(&header)};
    uint32_t magic = cursor_u32(&header);
    for (size_t layout = 0; layout < COUNT_OF(magic_numbers); layout++) {
        if (magic != magic_numbers[layout] || cursor_u16(&header) != 0)
            continue;
        module->layout = (enum go_layout)layout;
        module->table = table;
        module->table_address = section->header.sh_addr + offset;
        module->instruction_size = cursor_u8(&header);
        bool is_usual_size =
            module->instruction_size == 1 || module->instruction_size == 2 || module->instruction_size == 4;
        return is_usual_size && cursor_u8(&header) == module->word_size &&
               go_module_word(module, &header) - 1 < table.size / module->word_size;
    }
    return false;
}

static bool find_table(struct go_module *module)
{
    const struct elf_image *image = module->image;
    const struct elf_section *section =
        elf_image_section(image, ".gopclntab") ?: elf_image_section(image, ".data.rel.ro.gopclntab");
    if (section)
        return take_table_at(module, section, 0);
    /* In a position-independent file, an external linker puts the table among the other relocated data. */
    if (!elf_image_section(image, ".go.buildinfo") && !elf_image_section(image, ".note.go.buildid"))
        return false;
    section = elf_image_section(image, ".data.rel.ro");
    for (size_t offset = 0; section && offset < section->data.size; offset += module->word_size)
        if (take_table_at(module, section, offset))
            return true;
    return false;
}

/* Some linkers leave zero in the file wherever a relocation supplies a pointer. */
static void read_relocations(struct go_module *module)
{
    const struct elf_image *image = module->image;
    vector_each(section, &image->sections) {
        if (section->header.sh_type != SHT_RELA || !(section->header.sh_flags & SHF_ALLOC))
            continue;
        for (struct cursor cursor = cursor_over(section->data, image->swapped); cursor_left(&cursor);) {
            uint64_t address = go_module_word(module, &cursor);
            go_module_word(module, &cursor);
            uint64_t addend = go_module_word(module, &cursor);
            if (addend)
                vector_push(&module->relocations,
                            (struct go_relocation){.address = address, .value = addend});
        }
        /* Later sections are for the PLT. */
        if (module->relocations.count)
            break;
    }
    vector_sort_by_key(&module->relocations, address);
}

uint64_t go_module_pointer_at(const struct go_module *module, uint64_t address)
{
    const struct go_relocation *relocation = vector_floor(&module->relocations, address, address);
    if (relocation && relocation->address == address)
        return relocation->value;
    struct cursor cursor = cursor_over(elf_image_bytes_at(module->image, address), module->image->swapped);
    return go_module_word(module, &cursor);
}

/* The module's description begins with pointers to the table and to the table's names. */
static bool take_description_at(struct go_module *module, uint64_t address)
{
    uint64_t size = module->word_size;
    struct cursor names =
        cursor_at(module->table, sizeof(uint64_t) + TABLE_NAMES * size, size, module->image->swapped);
    if (go_module_pointer_at(module, address + MODULE_NAMES * size) !=
        module->table_address + go_module_word(module, &names))
        return false;
    uint64_t function_data =
        module->layout == GO_1_18 ? MODULE_FUNCTION_DATA_1_18 : MODULE_FUNCTION_DATA_1_20;
    module->code = go_module_pointer_at(module, address + MODULE_CODE * size);
    module->function_data = go_module_pointer_at(module, address + function_data * size);
    return true;
}

static bool find_description_in_data(struct go_module *module)
{
    const struct elf_image *image = module->image;
    /* It has had a section of its own since Go 1.26. */
    const struct elf_section *section =
        elf_image_section(image, ".go.module") ?: elf_image_section(image, ".noptrdata");
    if (!section)
        return false;
    struct cursor cursor = cursor_over(section->data, image->swapped);
    for (uint64_t address = section->header.sh_addr; cursor_left(&cursor); address += module->word_size)
        if (go_module_word(module, &cursor) == module->table_address && take_description_at(module, address))
            return true;
    return false;
}

bool go_module_find(const struct elf_image *image, struct go_module *module)
{
    *module = (struct go_module){.image = image, .word_size = image->wide ? 8 : 4};
    if (!find_table(module))
        return false;
    if (module->layout >= GO_1_18 && find_description_in_data(module))
        return true;
    read_relocations(module);
    vector_each(relocation, &module->relocations)
        if (module->layout >= GO_1_18 && relocation->value == module->table_address &&
            take_description_at(module, relocation->address))
            break;
    return true;
}

void go_module_free(struct go_module *module)
{
    vector_free(&module->relocations);
}
