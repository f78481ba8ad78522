#include "model/names/kernel_symbols.h"

#include "base/file.h"
#include "base/input.h"
#include "base/text.h"
#include "format/code_lists.h"

#include <unistd.h>

/* A module's first function may be preceded by padding, but covers this offset. */
enum { FIRST_FUNCTION = 64, ANCHOR_SEARCH_BYTES = 1 << 20 };

static bool find_address(struct bytes text, const char *name, uint64_t *address)
{
    for (struct kallsyms_line line; kallsyms_next(&text, &line);) {
        *address = line.address;
        if (bytes_equal_text(line.name, name))
            return true;
    }
    *address = 0;
    return false;
}

uint64_t running_kernel_anchor(const struct local_system *system, const char *name)
{
    AUTO_CLOSE int descriptor = system->open_kernel_symbols();
    AUTO_OUTPUT struct output text = {0};
    uint64_t address = 0;
    /* The kernel formats the file as it is read, which takes 50 ms in all; the anchor is near the top. */
    for (ssize_t got;
         text.size < ANCHOR_SEARCH_BYTES && (got = read(descriptor, output_room(&text, 4096), 4096)) > 0;) {
        struct bytes piece = {.data = (const uint8_t *)text.data + text.size, .size = (size_t)got};
        text.size += (size_t)got;
        if (find_address(piece, name, &address))
            break;
    }
    return address;
}

/*
 * A list from another boot can be used if it is of the same kernel, because KASLR moves all symbols by one
 * offset. This finds that offset.
 */
static bool relocate(struct kernel_symbols *symbols, struct bytes text, const struct object *kernel,
                     bool same_build)
{
    static const char *const ends[] = {"_etext", "_edata", "_end"};
    uint64_t anchor, end;
    if (!kernel->anchor_address || !find_address(text, kernel->anchor, &anchor))
        return !same_build;
    symbols->relocation = kernel->anchor_address - anchor;
    bool fits = same_build || !symbols->relocation;
    for (size_t i = 0; !fits && i < COUNT_OF(ends); i++)
        fits = find_address(text, ends[i], &end) && end + symbols->relocation == kernel->start + kernel->size;
    return fits && anchor;
}

static enum absence judge_running_kernel(struct origin *origin, const struct object *kernel,
                                         const struct build_id *id)
{
    struct build_id running = running_kernel_build_id(origin->options.system);
    bool same_build =
        id->size && running.size ? build_id_equal(id, &running) : !origin_is_other_kernel(origin);
    if (!same_build)
        return ABSENCE_OTHER_KERNEL;
    uint64_t anchor =
        kernel->anchor_address ? running_kernel_anchor(origin->options.system, kernel->anchor) : 0;
    if (!anchor)
        return ABSENCE_KERNEL_HIDDEN;
    /* Kernels that are not randomised all lie at one address, so that alone proves nothing. */
    bool is_proven = id->size || origin->features->os_release || origin->live;
    return anchor == kernel->anchor_address && is_proven ? ABSENCE_NONE : ABSENCE_OTHER_KERNEL;
}

static bool lists_any_address(struct bytes text)
{
    for (struct kallsyms_line line; kallsyms_next(&text, &line);)
        if (line.address)
            return true;
    return false;
}

static void load_list(struct kernel_symbols *symbols, struct bytes list, const struct object *kernel,
                      bool same_build)
{
    if (!relocate(symbols, list, kernel, same_build))
        return;
    AUTO_OUTPUT struct output text = {0};
    output_bytes(&text, list.data, list.size);
    symbols->table = kernel_table_parse(&text, true);
    symbols->absence = ABSENCE_NO_SYMBOL;
}

static void load_given(struct kernel_symbols *symbols, const char *path, const struct object *kernel)
{
    CLEANUP(file_unmap) struct bytes list = {0};
    if (input_map(path, &list, &(struct stat){0}, &(struct error){0}) && lists_any_address(list))
        load_list(symbols, list, kernel, false);
    else
        symbols->absence = ABSENCE_KALLSYMS_UNREADABLE;
}

static void load_from_perfs_cache(struct kernel_symbols *symbols, const struct build_id *id,
                                  const struct object *kernel)
{
    AUTO_FREE char *path = file_search_cache_path(build_id_bytes(id), "/kallsyms");
    CLEANUP(file_unmap) struct bytes list = {0};
    if (path && file_map_regular(path, &list))
        load_list(symbols, list, kernel, true);
}

static struct kernel_table read_running(const struct local_system *system, bool with_modules)
{
    AUTO_OUTPUT struct output text = {0};
    AUTO_CLOSE int descriptor = system->open_kernel_symbols();
    file_read_rest(descriptor, &text);
    return kernel_table_parse(&text, with_modules);
}

static void load(struct kernel_symbols *symbols, struct origin *origin, const struct object *kernel)
{
    struct build_id id =
        kernel->build_id.size ? kernel->build_id : origin_listed_build_id(origin, KERNEL_NAME);
    symbols->absence =
        origin->options.kallsyms ? ABSENCE_OTHER_KERNEL : judge_running_kernel(origin, kernel, &id);
    symbols->from_this_boot = !symbols->absence;
    if (symbols->from_this_boot) {
        symbols->absence = ABSENCE_NO_SYMBOL;
        AUTO_FREE char *boot_id = origin->options.system->boot_id();
        if (!kernel_table_load_cached(&symbols->table, boot_id)) {
            symbols->table = read_running(origin->options.system, false);
            kernel_table_store_cached(&symbols->table, boot_id);
        }
    } else if (origin->options.kallsyms) {
        load_given(symbols, origin->options.kallsyms, kernel);
    } else if (id.size) {
        load_from_perfs_cache(symbols, &id, kernel);
    }
}

void kernel_symbols_load(struct kernel_symbols *symbols, struct origin *origin, const struct object *kernel)
{
    if (once_begin(&symbols->loaded)) {
        load(symbols, origin, kernel);
        once_end(&symbols->loaded);
    }
}

/*
 * Modules and BPF programs change during a boot, so they are never cached, and are read only if an address
 * needs them.
 */
static const struct kernel_table *table_with_modules(struct kernel_symbols *symbols,
                                                     const struct local_system *system)
{
    if (symbols->from_this_boot && once_begin(&symbols->modules_loaded)) {
        symbols->with_modules = read_running(system, true);
        once_end(&symbols->modules_loaded);
    }
    return symbols->from_this_boot ? &symbols->with_modules : &symbols->table;
}

static bool is_of_module(const struct kernel_table *table, uint64_t address, const struct object *module)
{
    struct kernel_symbol symbol;
    return kernel_table_find(table, address, &symbol) && text_equal(symbol.module, module->name);
}

/* A module that was loaded again since lies elsewhere, or is another build. */
static bool module_is_in_place(const struct kernel_table *table, const struct object *module)
{
    return is_of_module(table, module->start + FIRST_FUNCTION, module) &&
           !is_of_module(table, module->start - 1, module);
}

bool kernel_symbols_find(struct kernel_symbols *symbols, struct origin *origin, const struct object *kernel,
                         struct location location, struct kernel_symbol *symbol)
{
    kernel_symbols_load(symbols, origin, kernel);
    const struct object *object = location.object;
    if (object->kind != OBJECT_MODULE &&
        kernel_table_find(&symbols->table, location.offset - symbols->relocation, symbol))
        return !*symbol->module || (origin->options.kallsyms && !symbols->relocation);
    if (symbols->relocation || (object->kind != OBJECT_MODULE && !origin->live))
        return false;
    const struct kernel_table *table = table_with_modules(symbols, origin->options.system);
    return kernel_table_find(table, location.offset, symbol) &&
           (origin->live || (text_equal(symbol->module, object->name) &&
                             (origin->options.kallsyms || module_is_in_place(table, object))));
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    kernel_table_free(&symbols->table);
    kernel_table_free(&symbols->with_modules);
}
