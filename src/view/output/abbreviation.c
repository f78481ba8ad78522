#include "view/output/abbreviation.h"

#include "base/text.h"

#include <ctype.h>

enum { DOTS = 3 };

/*
 * Finds "Class.method" in a name such as "java.util.HashMap.put" or, from a perf map, "boolean
 * java.util.Set.add(java.lang.Object)". Returns an empty range for other names.
 */
static struct bytes class_and_method(const char *name, size_t length)
{
    const char *end = memchr(name, '(', length) ?: name + length, *start = end;
    size_t dots = 0;
    for (; start > name && dots < 2 && (isalnum((uint8_t)start[-1]) || strchr("._$<>", start[-1])); start--)
        dots += start[-1] == '.';
    /* By convention, a class begins with a capital. That tells it from "parse.part.0" and "libz.so.1". */
    bool is_found = dots == 2 && isupper((uint8_t)start[1]);
    return (struct bytes){.data = (const uint8_t *)start + 1,
                          .size = is_found ? (size_t)(end - start - 1) : 0};
}

/* Finds "ssa.Compile" in a Go name such as "cmd/internal/ssa.Compile". Returns an empty range for others. */
static struct bytes without_import_path(const char *name, size_t length)
{
    const char *package = name, *end = name;
    for (; isalnum((uint8_t)*end) || (*end && strchr("._-/", *end)); end++)
        package = *end == '/' ? end + 1 : package;
    bool is_found =
        isalnum((uint8_t)*name) && package > name && memchr(package, '.', (size_t)(end - package));
    return (struct bytes){.data = (const uint8_t *)package,
                          .size = is_found ? length - (size_t)(package - name) : 0};
}

/* The length of an arrow or of an operator's name at `text`, whose angle brackets enclose nothing, or 0. */
static size_t operator_length(const char *text)
{
    static const char *const operators[] = {"operator<=>", "operator<<", "operator>>",
                                            "operator<",   "operator>",  "->"};
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (!strncmp(text, operators[i], strlen(operators[i])))
            return strlen(operators[i]);
    return 0;
}

/*
 * Writes "<...>" for the outermost lists of arguments, from the left, until `excess` columns are saved. A
 * bracket that begins the name, as in Rust's "<Type as Trait>::method", holds no arguments.
 */
static void output_without_arguments(struct output *out, const char *name, size_t excess)
{
    const char *unwritten = name, *arguments = NULL;
    size_t depth = 0;
    for (const char *at = name; *at && excess; at += MAX(operator_length(at), 1)) {
        if (*at == '<' && at > name && depth++ == 0)
            arguments = at + 1;
        if (*at != '>' || !depth || --depth)
            continue;
        size_t saved = subtract_saturating(text_width(arguments, (size_t)(at - arguments)), DOTS);
        if (!saved)
            continue;
        output_bytes(out, unwritten, (size_t)(arguments - unwritten));
        output_repeat(out, '.', DOTS);
        unwritten = at;
        excess = subtract_saturating(excess, saved);
    }
    output_text(out, unwritten);
}

/* The length of the "[.] " or "[k] " with which a table's symbol begins, or 0. */
static size_t mark_length(const char *text)
{
    const size_t length = strlen("[.] ");
    return !strncmp(text, "[.] ", length) || !strncmp(text, "[k] ", length) ? length : 0;
}

void output_abbreviated(struct output *out, const char *text, size_t columns)
{
    size_t start = out->size;
    output_printable(out, text);
    size_t length = out->size - start, width = length > columns ? text_width(out->data + start, length) : 0;
    if (width <= columns)
        return;
    size_t mark = mark_length(text);
    length -= mark;
    out->size = start + mark;
    AUTO_FREE char *whole = text_copy_part(out->data + out->size, length);
    struct bytes kept = without_import_path(whole, length);
    if (!kept.size)
        kept = class_and_method(whole, length);
    if (!kept.size)
        return output_without_arguments(out, whole, width - columns);
    if (mark + DOTS + kept.size <= columns && (const char *)kept.data >= whole + DOTS)
        output_repeat(out, '.', DOTS);
    output_bytes(out, kept.data, kept.size);
}
