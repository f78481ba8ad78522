#include "binary/binary.h"

#include "base/sort.h"
#include "base/text.h"
#include "base/workers.h"
#include "binary/elf_symbols.h"
#include "binary/frames/layout_cache.h"
#include "binary/go/go_unwind.h"

#define LAZY(type)                                                                                           \
    struct {                                                                                                 \
        struct once once;                                                                                    \
        type value;                                                                                          \
    }

struct binary {
    struct elf_image *image, *mini_debug_info;
    char *root, *path, *debug_path;
    const struct file_search *search;
    LAZY(struct elf_image *) debug_file, alternate;
    LAZY(struct indexed_symbols) functions, unwind_functions;
    LAZY(symbol_table) variables, got_slots;
    LAZY(struct dwarf_source *) eh_frame, eh_frame_without_index, debug_frame;
    LAZY(struct debug_info *) inlines, everything;
    LAZY(struct go_tables *) go;
    LAZY(bool) is_packaged;
    struct layout_cache layouts;
    struct arena stub_names;
};

/* The address of a lazy member's value, which `make` computes on first use. */
#define FORCE(binary, member, make)                                                                          \
    ({                                                                                                       \
        if (once_begin(&(binary)->member.once)) {                                                            \
            (binary)->member.value = make;                                                                   \
            once_end(&(binary)->member.once);                                                                \
        }                                                                                                    \
        &(binary)->member.value;                                                                             \
    })

struct binary *binary_open(struct elf_image *image, const char *root, const char *path,
                           const struct file_search *search)
{
    struct binary *binary = NEW(struct binary);
    binary->image = image;
    binary->root = text_copy(root);
    binary->path = text_copy(path);
    binary->search = search;
    return binary;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    debug_info_close(binary->inlines.value);
    debug_info_close(binary->everything.value);
    go_tables_close(binary->go.value);
    dwarf_source_close(binary->eh_frame.value);
    dwarf_source_close(binary->eh_frame_without_index.value);
    dwarf_source_close(binary->debug_frame.value);
    indexed_symbols_free(&binary->functions.value);
    indexed_symbols_free(&binary->unwind_functions.value);
    vector_free(&binary->variables.value);
    vector_free(&binary->got_slots.value);
    layout_cache_free(&binary->layouts);
    arena_free(&binary->stub_names);
    elf_image_close(binary->alternate.value);
    elf_image_close(binary->debug_file.value);
    elf_image_close(binary->mini_debug_info);
    elf_image_close(binary->image);
    free(binary->root);
    free(binary->path);
    free(binary->debug_path);
    free(binary);
}

const struct elf_image *binary_image(const struct binary *binary)
{
    return binary->image;
}

/* The binary itself or its debug file, whichever has the section; NULL if neither does. */
static const struct elf_image *image_with(struct binary *binary, const char *section)
{
    if (elf_image_section(binary->image, section))
        return binary->image;
    const struct elf_image *debug = *FORCE(
        binary, debug_file,
        file_search_debug(binary->search, binary->image, binary->root, binary->path, &binary->debug_path));
    return debug && elf_image_section(debug, section) ? debug : NULL;
}

/* NULL unless it is a Go program. */
static struct go_tables *go_tables_of(struct binary *binary)
{
    return *FORCE(binary, go, go_tables_open(binary->image));
}

bool binary_has_system_debug_file(struct binary *binary)
{
    const struct elf_image *debug = image_with(binary, ".debug_info");
    return debug && debug != binary->image && text_after(binary->debug_path, DEBUG_DIRECTORY "/");
}

const struct elf_image *binary_own_debug_file(struct binary *binary)
{
    const struct elf_image *debug = image_with(binary, ".debug_info");
    return debug == binary->image || binary_has_system_debug_file(binary) ? NULL : debug;
}

void binary_adopt_debug_file(struct binary *binary, struct elf_image *debug)
{
    binary->debug_path = text_copy(binary->path);
    (void)FORCE(binary, debug_file, debug);
}

static symbol_table read_symbols(struct binary *binary, enum symbol_kind kind)
{
    symbol_table table = {0};
    const struct elf_image *with_symtab = image_with(binary, ".symtab");
    elf_symbols_add(with_symtab ?: binary->image, kind, &table);
    if (!with_symtab && kind == SYMBOLS_OF_CODE &&
        (binary->mini_debug_info = elf_mini_debug_info(binary->image)))
        elf_symbols_add(binary->mini_debug_info, kind, &table);
    if (!with_symtab && kind == SYMBOLS_OF_CODE && go_tables_of(binary))
        go_tables_add_symbols(go_tables_of(binary), &table);
    symbol_table_finish(&table);
    if (kind == SYMBOLS_OF_CODE)
        elf_symbols_add_plt(binary->image, &table, &binary->stub_names);
    return table;
}

static symbol_table read_unwind_functions(const struct binary *binary)
{
    symbol_table table = {0};
    unwind_functions_add(binary->image, &table);
    symbol_table_finish(&table);
    return table;
}

static const struct indexed_symbols *functions_of(struct binary *binary)
{
    return FORCE(binary, functions, indexed_symbols_new(read_symbols(binary, SYMBOLS_OF_CODE)));
}

/* The nameless extent of the function that the unwind tables have at `address`, or NULL. */
static const struct symbol *unwind_function_at(struct binary *binary, uint64_t address)
{
    return indexed_symbols_find(
        FORCE(binary, unwind_functions, indexed_symbols_new(read_unwind_functions(binary))), address);
}

const struct symbol *binary_function_at(struct binary *binary, uint64_t address)
{
    const struct symbol *symbol = indexed_symbols_find(functions_of(binary), address);
    if (symbol && !symbol->open_ended)
        return symbol;
    /* A symbol without a size must not extend into a later function that the unwind tables know of. */
    const struct symbol *extent = unwind_function_at(binary, address);
    return symbol && (!extent || extent->start <= symbol->start) ? symbol : extent;
}

bool binary_names_part_of(struct binary *binary, const struct symbol *extent)
{
    const struct symbol *last = indexed_symbols_floor(functions_of(binary), extent->start + extent->size - 1);
    return last &&
           (last->start >= extent->start || (!last->open_ended && last->start + last->size > extent->start));
}

const struct symbol *binary_variable_at(struct binary *binary, uint64_t address)
{
    return symbol_table_find(FORCE(binary, variables, read_symbols(binary, SYMBOLS_OF_DATA)), address);
}

static symbol_table read_got_slots(struct binary *binary)
{
    symbol_table slots = {0};
    elf_symbols_add_got(binary->image, &functions_of(binary)->table,
                        FORCE(binary, variables, read_symbols(binary, SYMBOLS_OF_DATA)), &slots);
    return slots;
}

const struct symbol *binary_got_slot_at(struct binary *binary, uint64_t address)
{
    return symbol_table_find(FORCE(binary, got_slots, read_got_slots(binary)), address);
}

static struct elf_image *find_alternate(const struct binary *binary, const struct elf_image *debug)
{
    AUTO_FREE char *own_path = text_format("%s%s", binary->root, binary->path);
    return file_search_alternate(binary->search, debug,
                                 debug == binary->image ? own_path : binary->debug_path);
}

/*
 * A package is named after the program or its debug file. The ids of its units tell whether it is the right
 * one.
 */
static struct dwarf_package *find_package(const struct binary *binary, const struct elf_image *debug)
{
    if (!elf_image_section(debug, ".debug_addr"))
        return NULL;
    AUTO_FREE char *beside_program = text_format("%s%s.dwp", binary->root, binary->path);
    struct dwarf_package *package = dwarf_package_open(elf_image_open(beside_program));
    if (package || debug == binary->image || !binary->debug_path)
        return package;
    AUTO_FREE char *beside_debug_file = text_format("%s.dwp", binary->debug_path);
    return dwarf_package_open(elf_image_open(beside_debug_file));
}

static bool has_package(struct binary *binary)
{
    const struct elf_image *debug = image_with(binary, ".debug_info");
    struct dwarf_package *package = debug ? find_package(binary, debug) : NULL;
    bool is_found = package;
    dwarf_package_close(package);
    return is_found;
}

static struct debug_info *open_debug_info(struct binary *binary, enum dwarf_use use)
{
    const struct elf_image *debug = image_with(binary, ".debug_info"), *alternate = NULL;
    if (!debug)
        return NULL;
    /*
     * We find and verify dwz's file ourselves, because libdw would take whatever file is at the link's path.
     */
    if (elf_image_section(debug, ".gnu_debugaltlink") &&
        !(alternate = *FORCE(binary, alternate, find_alternate(binary, debug))))
        return NULL;
    if (alternate && elf_image_section(alternate, ".gnu_debugaltlink"))
        return NULL;
    return debug_info_open(dwarf_source_open(debug, alternate, use),
                           use == USE_INLINES ? find_package(binary, debug) : NULL, use);
}

static const struct inlined_call *inlined_at(struct binary *binary, uint64_t address, enum dwarf_use use)
{
    /* Go's tables say the same as its DWARF, and need no decompressing. */
    struct go_tables *go = go_tables_of(binary);
    const struct inlined_call *call;
    if (go && go_tables_inlined_at(go, address, &call))
        return call;
    struct debug_info *info = use == USE_INLINES
                                  ? *FORCE(binary, inlines, open_debug_info(binary, USE_INLINES))
                                  : binary_full_debug_info(binary);
    return info ? debug_info_inlined_at(info, address) : NULL;
}

const struct inlined_call *binary_inlined_at(struct binary *binary, uint64_t address)
{
    return inlined_at(binary, address, USE_INLINES);
}

const struct inlined_call *binary_call_sites_at(struct binary *binary, uint64_t address)
{
    return inlined_at(binary, address,
                      *FORCE(binary, is_packaged, has_package(binary)) ? USE_INLINES : USE_EVERYTHING);
}

struct debug_info *binary_full_debug_info(struct binary *binary)
{
    return *FORCE(binary, everything, open_debug_info(binary, USE_EVERYTHING));
}

bool binary_line_at(struct binary *binary, uint64_t address, struct source_line *line)
{
    struct go_tables *go = go_tables_of(binary);
    if (go && go_tables_line_at(go, address, line))
        return true;
    struct debug_info *info = binary_full_debug_info(binary);
    return info && debug_info_line_at(info, address, line);
}

static struct dwarf_source *open_debug_frame(struct binary *binary)
{
    const struct elf_image *image = image_with(binary, ".debug_frame");
    return image ? dwarf_source_open(image, NULL, USE_DEBUG_FRAME) : NULL;
}

/*
 * A function without instructions has an empty FDE at the address of the next one. lld and mold put that in
 * the index, where it hides the real FDE.
 */
static const struct unwind_rule *read_unindexed_rule(struct binary *binary, uint64_t address,
                                                     struct arena *arena)
{
    if (!unwind_function_at(binary, address))
        return NULL;
    struct dwarf_source *frames = *FORCE(binary, eh_frame_without_index,
                                         dwarf_source_open(binary->image, NULL, USE_EH_FRAME_WITHOUT_INDEX));
    return unwind_rule_read(frames, unwind_machine_of(binary->image), address, arena);
}

const struct unwind_rule *binary_unwind_rule(struct binary *binary, uint64_t address, struct arena *arena)
{
    const struct unwind_machine *machine = unwind_machine_of(binary->image);
    if (!machine)
        return NULL;
    struct go_tables *go = go_tables_of(binary);
    struct go_frame go_frame;
    if (go && go_tables_frame_at(go, address, &go_frame))
        return go_unwind_rule(binary->image, &go_frame, address, arena);
    struct dwarf_source *frames =
        *FORCE(binary, eh_frame, dwarf_source_open(binary->image, NULL, USE_EH_FRAME));
    const struct unwind_rule *rule = unwind_rule_read(frames, machine, address, arena);
    if (!rule && (frames = *FORCE(binary, debug_frame, open_debug_frame(binary))))
        rule = unwind_rule_read(frames, machine, address, arena);
    rule = rule ?: unwind_rule_infer(binary->image, address, arena);
    return rule ?: read_unindexed_rule(binary, address, arena);
}

bool binary_frame_layout(struct binary *binary, uint64_t address, struct frame_layout *layout)
{
    return layout_cache_find(&binary->layouts, binary, address, layout);
}

bool binary_is_go_code(struct binary *binary, uint64_t address)
{
    struct go_tables *go = go_tables_of(binary);
    return go && go_tables_frame_at(go, address, &(struct go_frame){0});
}
