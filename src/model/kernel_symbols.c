#include "model/kernel_symbols.h"

#include "base/file.h"
#include "base/text.h"
#include "format/code_lists.h"

#include <fcntl.h>
#include <unistd.h>

enum { LARGEST_FUNCTION = 1 << 17, ANCHOR_SEARCH_BYTES = 1 << 20 };

static bool bytes_are(struct bytes bytes, const char *text)
{
    return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

static bool find_address(struct bytes text, const char *name, uint64_t *address)
{
    for (struct kallsyms_line line; kallsyms_next(&text, &line);) {
        *address = line.address;
        if (bytes_are(line.name, name))
            return true;
    }
    *address = 0;
    return false;
}

uint64_t running_kernel_anchor(const char *name)
{
    AUTO_CLOSE int descriptor = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    AUTO_OUTPUT struct output text = {0};
    uint64_t address = 0;
    /* The kernel formats the file as it is read, which takes 50 ms in all; the anchor is near the top. */
    for (ssize_t got;
         text.size < ANCHOR_SEARCH_BYTES && (got = read(descriptor, output_room(&text, 4096), 4096)) > 0;) {
        struct bytes piece = {(const uint8_t *)text.data + text.size, (size_t)got};
        text.size += (size_t)got;
        if (find_address(piece, name, &address))
            break;
    }
    return address;
}

static bool is_boundary_mark(struct bytes name)
{
    return bytes_are(name, "_etext") || bytes_are(name, "_einittext") || bytes_are(name, "_text") ||
           bytes_are(name, "_stext") || bytes_are(name, "_sinittext") ||
           (name.size > 9 && memcmp(name.data + name.size - 9, "_text_end", 9) == 0) ||
           (name.size > 11 && memcmp(name.data + name.size - 11, "_text_start", 11) == 0);
}

/* Terminates each name in place. A module's name follows its symbol's, behind the terminator. */
static void build_table(struct kernel_symbols *symbols)
{
    output_string(&symbols->text);
    struct bytes rest = output_contents(&symbols->text);
    for (struct kallsyms_line line; kallsyms_next(&rest, &line);) {
        char type = (char)(line.type | 0x20);
        /* Other symbols only end the function before them; as weak aliases they lose to any function. */
        bool is_function =
            (type == 't' || type == 'w') && !is_boundary_mark(line.name) && *line.name.data != '$';
        if (!line.address || *line.name.data == '$')
            continue;
        ((char *)line.name.data)[line.name.size] = 0;
        uint8_t binding = !is_function || type == 'w' ? BINDING_WEAK
                          : line.type == 'T'          ? BINDING_GLOBAL
                                                      : BINDING_LOCAL;
        vector_push(&symbols->table,
                    (struct symbol){line.address, is_function ? (const char *)line.name.data : "",
                                    LARGEST_FUNCTION, (uint8_t)(binding + is_function), true});
    }
    symbol_table_finish(&symbols->table);
}

/* A list from another boot serves if it is of the same kernel: the whole kernel moves as one. */
static bool relocate(struct kernel_symbols *symbols, const struct object *kernel, bool same_build)
{
    static const char *const ends[] = {"_etext", "_edata", "_end"};
    struct bytes text = output_contents(&symbols->text);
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
    struct build_id running = running_kernel_build_id();
    bool same_build =
        id->size && running.size ? build_id_equal(id, &running) : !origin_is_other_kernel(origin);
    if (!same_build)
        return ABSENCE_OTHER_KERNEL;
    uint64_t anchor = kernel->anchor_address ? running_kernel_anchor(kernel->anchor) : 0;
    if (!anchor)
        return ABSENCE_KERNEL_HIDDEN;
    /* Kernels that are not randomised all lie at one address, so that alone proves nothing. */
    bool is_proven = id->size || origin->features->os_release || origin->live;
    return anchor == kernel->anchor_address && is_proven ? ABSENCE_NONE : ABSENCE_OTHER_KERNEL;
}

static bool read_text(struct kernel_symbols *symbols, struct origin *origin, const struct object *kernel)
{
    symbols->absence = ABSENCE_OTHER_KERNEL;
    if (origin->options.kallsyms)
        return file_read(origin->options.kallsyms, &symbols->text) && relocate(symbols, kernel, false);
    struct build_id id =
        kernel->build_id.size ? kernel->build_id : origin_listed_build_id(origin, KERNEL_NAME);
    symbols->absence = judge_running_kernel(origin, kernel, &id);
    symbols->from_this_boot = !symbols->absence;
    if (symbols->from_this_boot)
        return file_read("/proc/kallsyms", &symbols->text);
    AUTO_FREE char *cached = id.size ? file_search_cache_path(build_id_bytes(&id), "/kallsyms") : NULL;
    return cached && file_read(cached, &symbols->text) && relocate(symbols, kernel, true);
}

void kernel_symbols_load(struct kernel_symbols *symbols, struct origin *origin, const struct object *kernel)
{
    if (!once_begin(&symbols->loaded))
        return;
    if (read_text(symbols, origin, kernel)) {
        build_table(symbols);
        symbols->absence = ABSENCE_NO_SYMBOL;
    }
    once_end(&symbols->loaded);
}

/* Whether the list puts the symbol in the module that the recording has at its address. */
static bool is_of_module(const struct symbol *symbol, const struct object *object)
{
    const char *module = symbol->name + strlen(symbol->name) + 1;
    if (object->kind != OBJECT_MODULE)
        return *module != '[';
    return text_after(module, object->name) && symbol->start >= object->start;
}

/* A module that was loaded again since lies elsewhere, or is another build. */
static bool module_is_in_place(const struct kernel_symbols *symbols, const struct object *module)
{
    const struct symbol *before = symbol_table_find(&symbols->table, module->start - 1);
    const struct symbol *first = symbol_table_find(&symbols->table, module->start + 64);
    return first && *first->name && is_of_module(first, module) &&
           !(before && *before->name && text_after(before->name + strlen(before->name) + 1, module->name));
}

const struct symbol *kernel_symbols_find(struct kernel_symbols *symbols, struct origin *origin,
                                         const struct object *kernel, struct location location)
{
    kernel_symbols_load(symbols, origin, kernel);
    const struct symbol *symbol = symbol_table_find(&symbols->table, location.offset - symbols->relocation);
    if (!symbol || !*symbol->name)
        return NULL;
    if (origin->live)
        return symbol;
    if (location.object->kind == OBJECT_MODULE &&
        (symbols->relocation || (!origin->options.kallsyms && !module_is_in_place(symbols, location.object))))
        return NULL;
    return is_of_module(symbol, location.object) ? symbol : NULL;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    vector_free(&symbols->table);
    output_free(&symbols->text);
}
