#include "live/pt/address_filter.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/elf_symbols.h"
#include "format/code_lists.h"

#include <inttypes.h>

/* Where symbols are looked up: a file, or the running kernel if `image` is NULL. */
struct scope {
    struct elf_image *image;
    symbol_table table;
    const char *name;
};

struct extent {
    uint64_t start, size;
};

/* Takes the next word, which must come after `mark` if that is not 0. NULL if there is none. */
static char *take_word(const char **text, char mark, const char *ends)
{
    const char *start = *text + strspn(*text, " ");
    if (mark && *start++ != mark)
        return NULL;
    start += strspn(start, " ");
    *text = start + strcspn(start, ends);
    return text_copy_part(start, (size_t)(*text - start));
}

/* A function reaches to the next symbol at a higher address. */
static bool find_in_kernel(const char *name, struct extent *extent)
{
    AUTO_OUTPUT struct output list = {0};
    file_read("/proc/kallsyms", &list);
    *extent = (struct extent){0};
    struct kallsyms_line symbol;
    for (struct bytes rest = output_contents(&list); !extent->size && kallsyms_next(&rest, &symbol);) {
        if (extent->start)
            extent->size = subtract_saturating(symbol.address, extent->start);
        else if (symbol.name.size == strlen(name) && memcmp(symbol.name.data, name, symbol.name.size) == 0)
            extent->start = symbol.address;
    }
    return extent->start;
}

/* For a symbol in a file, the kernel takes its offset in the file rather than its address. */
static bool find_symbol(const struct scope *scope, const char *name, struct extent *extent,
                        struct error *error)
{
    const struct symbol *found = NULL;
    vector_each(symbol, &scope->table) {
        if (!text_equal(symbol->name, name))
            continue;
        if (found && found->start != symbol->start)
            return FAIL(error,
                        "--filter: %s has several functions named %s; give an offset and a size instead",
                        scope->name, name);
        found = symbol;
    }
    extent->size = found ? found->size : 0;
    return (scope->image ? found && elf_image_offset_of(scope->image, found->start, &extent->start)
                         : find_in_kernel(name, extent)) ||
           FAIL(error, "--filter: there is no function %s in %s", name, scope->name);
}

static bool find_extent(const struct scope *scope, const char *start, const char *size, struct extent *extent,
                        struct error *error)
{
    struct extent last;
    *extent = (struct extent){
        .start = 0, .size = scope->image && text_equal(start, "*") ? scope->image->contents.size : 0};
    if (!extent->size && !text_to_number(start, &extent->start) && !find_symbol(scope, start, extent, error))
        return false;
    if (!size || text_to_number(size, &extent->size))
        return true;
    if (!find_symbol(scope, size, &last, error))
        return false;
    extent->size = last.start + last.size - extent->start;
    return last.start >= extent->start || FAIL(error, "--filter: %s lies before %s", size, start);
}

static bool resolve_clause(const char **text, struct output *out, struct error *error)
{
    enum { FILTER, TRACESTOP, START, STOP };
    static const char *const actions[] = {
        [FILTER] = "filter", [TRACESTOP] = "tracestop", [START] = "start", [STOP] = "stop"};
    AUTO_FREE char *action = take_word(text, 0, " ,");
    AUTO_FREE char *start = take_word(text, 0, " ,/@");
    AUTO_FREE char *size = take_word(text, '/', " ,@");
    AUTO_FREE char *file = take_word(text, '@', " ,");
    AUTO_FREE char *path = file ? realpath(file, NULL) : NULL;
    int kind = TEXT_INDEX(action, actions);
    if (kind < 0 || !*start)
        return FAIL_USAGE(error,
                          "--filter: expected filter, tracestop, start or stop, then START [/ SIZE] [@FILE]");
    struct scope scope = {.image = path ? elf_image_open(path) : NULL,
                          .name = file ?: "/proc/kallsyms as this user sees it; add @FILE for a program"};
    if (file && !scope.image)
        return FAIL(error, "--filter: %s is not a readable ELF file", file);
    if (scope.image)
        elf_symbols_add(scope.image, SYMBOLS_OF_CODE, &scope.table);
    struct extent extent;
    bool is_range = kind == FILTER || kind == TRACESTOP || size,
         found = find_extent(&scope, start, size, &extent, error);
    vector_free(&scope.table);
    elf_image_close(scope.image);
    if (!found || (is_range && !extent.size))
        return found &&
               FAIL_USAGE(error, "--filter: %s %s needs a size, as in %s/0x100", action, start, start);
    output_format(out, "%s%s 0x%" PRIx64, out->size ? "," : "", kind == TRACESTOP ? "stop" : action,
                  extent.start);
    if (is_range)
        output_format(out, "/0x%" PRIx64, extent.size);
    if (path)
        output_format(out, "@%s", path);
    return true;
}

char *address_filter_resolve(const char *text, struct error *error)
{
    AUTO_OUTPUT struct output out = {0};
    do {
        if (!resolve_clause(&text, &out, error))
            return NULL;
        text += strspn(text, " ,");
    } while (*text);
    return text_copy(output_string(&out));
}
