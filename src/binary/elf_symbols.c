#include "binary/elf_symbols.h"

#include "base/map.h"
#include "base/text.h"

#include <lzma.h>

enum { LARGEST_MINI_DEBUG_INFO = 256 << 20, PLT_ENTRY = 16 };

struct symbol_section {
    const struct elf_image *image;
    struct bytes entries, names;
    size_t entry_size, count;
};

static struct symbol_section symbol_section_of(const struct elf_image *image,
                                               const struct elf_section *section)
{
    struct symbol_section symbols = {.image = image,
                                     .entry_size = image->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)};
    if (!section || section->header.sh_link >= image->sections.count)
        return symbols;
    symbols.entries = section->data;
    symbols.names = image->sections.items[section->header.sh_link].data;
    if (symbols.names.size && !symbols.names.data[symbols.names.size - 1])
        symbols.count = symbols.entries.size / symbols.entry_size;
    return symbols;
}

static struct symbol_section fullest_symbols(const struct elf_image *image)
{
    return symbol_section_of(image,
                             elf_image_section(image, ".symtab") ?: elf_image_section(image, ".dynsym"));
}

/* Reads one entry, and returns its name, or NULL if it has none. */
ALWAYS_INLINE const char *read_symbol(const struct symbol_section *symbols, size_t index, GElf_Sym *symbol)
{
    struct cursor cursor = cursor_at(symbols->entries, index * symbols->entry_size, symbols->entry_size,
                                     symbols->image->swapped);
    symbol->st_name = cursor_u32(&cursor);
    if (!symbols->image->wide) {
        symbol->st_value = cursor_u32(&cursor);
        symbol->st_size = cursor_u32(&cursor);
    }
    symbol->st_info = cursor_u8(&cursor);
    symbol->st_other = cursor_u8(&cursor);
    symbol->st_shndx = cursor_u16(&cursor);
    if (symbols->image->wide) {
        symbol->st_value = cursor_u64(&cursor);
        symbol->st_size = cursor_u64(&cursor);
    }
    return symbol->st_name && symbol->st_name < symbols->names.size && !cursor.failed
               ? (const char *)symbols->names.data + symbol->st_name
               : NULL;
}

static bool is_of_kind(const GElf_Sym *symbol, const char *name, const GElf_Shdr *section,
                       enum symbol_kind kind)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    if (kind == SYMBOLS_OF_DATA)
        return type == STT_OBJECT && symbol->st_size && section->sh_flags & SHF_ALLOC;
    if (type == STT_FUNC || type == STT_GNU_IFUNC)
        return true;
    /* Assembly labels count, but not ARM's mapping symbols, local labels or a linker's section marks. */
    return type == STT_NOTYPE && section->sh_flags & SHF_EXECINSTR && *name != '$' && *name != '.' &&
           (GELF_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT ||
            GELF_ST_BIND(symbol->st_info) == STB_GLOBAL);
}

static enum symbol_binding binding_of(const GElf_Sym *symbol)
{
    unsigned binding = GELF_ST_BIND(symbol->st_info);
    if (binding == STB_WEAK)
        return BINDING_WEAK;
    return binding == STB_LOCAL ? BINDING_LOCAL : BINDING_GLOBAL;
}

void elf_symbols_add(const struct elf_image *image, enum symbol_kind kind, symbol_table *table)
{
    struct symbol_section symbols = fullest_symbols(image);
    vector_reserve(table, table->count + symbols.count);
    for (size_t i = 1; i < symbols.count; i++) {
        GElf_Sym entry = {0};
        const char *name = read_symbol(&symbols, i, &entry);
        if (!name || entry.st_shndx == SHN_UNDEF ||
            entry.st_shndx >= MIN(image->sections.count, SHN_LORESERVE))
            continue;
        const GElf_Shdr *section = &image->sections.items[entry.st_shndx].header;
        if (!is_of_kind(&entry, name, section, kind))
            continue;
        /* On 32-bit ARM the low bit marks Thumb code. */
        uint64_t start =
            entry.st_value & ~(uint64_t)(image->header.e_machine == EM_ARM && kind == SYMBOLS_OF_CODE);
        uint64_t size = entry.st_size ?: subtract_saturating(section->sh_addr + section->sh_size, start);
        if (size)
            vector_push(table, (struct symbol){.start = start,
                                               .name = name,
                                               .size = (uint32_t)MIN(size, UINT32_MAX),
                                               .binding = binding_of(&entry),
                                               .open_ended = !entry.st_size});
    }
}

static bool find_defined(struct symbol_section symbols, const char *name, GElf_Sym *entry)
{
    for (size_t i = 1; i < symbols.count; i++) {
        const char *found = read_symbol(&symbols, i, entry);
        if (found && entry->st_shndx != SHN_UNDEF && text_equal(found, name))
            return true;
    }
    return false;
}

bool elf_symbol_value(const struct elf_image *image, const char *name, uint64_t *value)
{
    GElf_Sym entry = {0};
    if (!find_defined(fullest_symbols(image), name, &entry))
        return false;
    *value = entry.st_value;
    return true;
}

struct symbol elf_exported_symbol(const struct elf_image *image, const char *name)
{
    GElf_Sym entry = {0};
    if (!find_defined(symbol_section_of(image, elf_image_section(image, ".dynsym")), name, &entry))
        return (struct symbol){0};
    return (struct symbol){.start = entry.st_value, .name = name, .size = (uint32_t)entry.st_size};
}

static const char *name_starting_at(const symbol_table *table, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(table, address);
    return symbol && symbol->start == address ? symbol->name : NULL;
}

static bool is_in_got(const struct elf_section *got, uint64_t address)
{
    return got && address - got->header.sh_addr < got->header.sh_size;
}

/*
 * Notes what each slot of the global offset table leads to. If `variables` is NULL, it leaves out the slots
 * for the file's own symbols, which no PLT stub uses.
 */
static void name_slots(const struct elf_image *image, const struct elf_section *relocations,
                       const symbol_table *table, const symbol_table *variables, struct map *slots)
{
    size_t link = relocations->header.sh_link;
    const struct elf_section *got = variables ? elf_image_section(image, ".got") : NULL;
    struct symbol_section symbols =
        symbol_section_of(image, link && link < image->sections.count ? &image->sections.items[link] : NULL);
    for (struct cursor cursor = cursor_over(relocations->data, image->swapped); cursor_left(&cursor);) {
        uint64_t slot = cursor_u64(&cursor), info = cursor_u64(&cursor), addend = cursor_u64(&cursor);
        uint32_t type = ELF64_R_TYPE(info);
        const char *name = NULL;
        if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
            name = name_starting_at(table, addend);
        } else if (type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE) {
            if (is_in_got(got, slot))
                name = name_starting_at(table, addend) ?: name_starting_at(variables, addend);
        } else if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT ||
                   type == R_AARCH64_GLOB_DAT) {
            name = ELF64_R_SYM(info) < symbols.count
                       ? read_symbol(&symbols, ELF64_R_SYM(info), &(GElf_Sym){0})
                       : NULL;
        }
        if (name)
            map_put(slots, slot, 0)->pointer = (void *)name;
    }
}

/*
 * If the instructions at `address` are a PLT stub's, returns the GOT slot that they jump through; otherwise
 * 0.
 */
static uint64_t slot_used_at(const struct elf_image *image, const uint8_t *code, uint64_t address)
{
    if (image->header.e_machine == EM_X86_64) /* jmp *displacement(%rip) */
        return code[0] == 0xff && code[1] == 0x25 ? address + 6 + (uint64_t)(int32_t)load_u32(code + 2, false)
                                                  : 0;
    /* adrp x16, page; ldr x17, [x16, offset] */
    uint32_t adrp = load_u32(code, false), ldr = load_u32(code + 4, false);
    if (address % 4 || (adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return 0;
    int64_t pages = (int32_t)((adrp >> 5 << 2 | (adrp >> 29 & 3)) << 11) >> 11;
    return (address & ~0xfffULL) + (uint64_t)(pages * 4096) + (uint64_t)(ldr >> 10 & 0xfff) * 8;
}

static void add_stubs(const struct elf_image *image, const struct elf_section *plt, const struct map *slots,
                      symbol_table *stubs, struct arena *names)
{
    const uint8_t *code = plt->data.data;
    bool is_x86 = image->header.e_machine == EM_X86_64;
    /* Stubs that bind at load time take 8 bytes: a jump and a two-byte no-op. */
    bool short_stubs = is_x86 && plt->data.size >= 8 && code[0] == 0xff && code[1] == 0x25 && code[7] == 0x90;
    uint32_t size = short_stubs ? 8 : PLT_ENTRY;
    for (size_t at = 0; at + (is_x86 ? 6 : 8) <= plt->data.size; at++) {
        uint64_t slot = slot_used_at(image, code + at, plt->header.sh_addr + at);
        const char *target = slot ? map_get_pointer(slots, slot, 0) : NULL;
        if (!target)
            continue;
        AUTO_FREE char *name = text_format("%.*s@plt", (int)strcspn(target, "@"), target);
        uint64_t start = plt->header.sh_addr + (is_x86 ? at - at % size : at);
        vector_push(stubs, (struct symbol){.start = start,
                                           .name = arena_text(names, name, strlen(name)),
                                           .size = size,
                                           .binding = BINDING_GLOBAL});
    }
}

/*
 * The first call through a lazily bound stub goes on to code at the start of .plt, which calls the dynamic
 * linker. It gets the ABI's name for that address. The symbol ends at the first stub that has a name.
 */
static struct symbol lazy_binding_code(const struct elf_section *plt)
{
    return (struct symbol){.start = plt->header.sh_addr,
                           .name = "_PROCEDURE_LINKAGE_TABLE_",
                           .size = (uint32_t)MIN(plt->data.size, UINT32_MAX),
                           .binding = BINDING_LOCAL,
                           .open_ended = true};
}

bool elf_section_is_plt(const struct elf_section *section)
{
    return text_after(section->name, ".plt") || text_equal(section->name, ".iplt");
}

static struct map named_slots(const struct elf_image *image, const symbol_table *functions,
                              const symbol_table *variables)
{
    struct map slots = {0};
    if (image->wide && (image->header.e_machine == EM_X86_64 || image->header.e_machine == EM_AARCH64))
        vector_each(section, &image->sections)
            if (section->header.sh_type == SHT_RELA && section->header.sh_flags & SHF_ALLOC)
                name_slots(image, section, functions, variables, &slots);
    return slots;
}

void elf_symbols_add_got(const struct elf_image *image, const symbol_table *functions,
                         const symbol_table *variables, symbol_table *slots)
{
    AUTO_MAP struct map targets = named_slots(image, functions, variables);
    map_each(entry, &targets)
        vector_push(slots,
                    (struct symbol){.start = entry->first, .name = entry->pointer, .size = sizeof(uint64_t)});
    symbol_table_finish(slots);
}

void elf_symbols_add_plt(const struct elf_image *image, symbol_table *table, struct arena *names)
{
    AUTO_MAP struct map slots = named_slots(image, table, NULL);
    if (!slots.count)
        return;
    AUTO_VECTOR symbol_table stubs = {0};
    vector_each(section, &image->sections)
        if (elf_section_is_plt(section))
            add_stubs(image, section, &slots, &stubs, names);
    const struct elf_section *plt = elf_image_section(image, ".plt");
    if (plt && plt->data.size)
        vector_push(&stubs, lazy_binding_code(plt));
    vector_append(table, stubs.items, stubs.count);
    symbol_table_finish(table);
}

struct elf_image *elf_mini_debug_info(const struct elf_image *image)
{
    const struct elf_section *section = elf_image_section(image, ".gnu_debugdata");
    for (size_t room = 1 << 20; section && room <= LARGEST_MINI_DEBUG_INFO; room *= 4) {
        AUTO_FREE uint8_t *unpacked = memory_resize(NULL, room, 1);
        size_t read = 0, size = 0;
        lzma_ret result =
            lzma_stream_buffer_decode(&(uint64_t){LARGEST_MINI_DEBUG_INFO}, 0, NULL, section->data.data,
                                      &read, section->data.size, unpacked, &size, room);
        if (result != LZMA_BUF_ERROR)
            return result == LZMA_OK ? elf_image_copy((struct bytes){.data = unpacked, .size = size}) : NULL;
    }
    return NULL;
}
