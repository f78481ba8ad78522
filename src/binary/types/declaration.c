#include "binary/types/declaration.h"

#include "base/text.h"

#include <dwarf.h>

/* A limit on the parts of one declaration, against damaged DWARF. */
enum { MOST_PARTS = 32 };
/* DW_LANG_C_plus_plus_17, DW_LANG_C_plus_plus_20 and DW_LANG_C17, which older headers lack. */
enum { CODE_CXX17 = 0x2a, CODE_CXX20 = 0x2b, CODE_C17 = 0x2c };

enum language declaration_language(Dwarf_Die *entry)
{
    Dwarf_Die root;
    switch (entry->addr && dwarf_diecu(entry, &root, NULL, NULL) ? dwarf_srclang(&root) : -1) {
    case DW_LANG_C:
    case DW_LANG_C89:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case CODE_C17:
        return LANGUAGE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case CODE_CXX17:
    case CODE_CXX20:
        return LANGUAGE_CXX;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Go:
        return LANGUAGE_GO;
    default:
        return LANGUAGE_UNKNOWN;
    }
}

/* Returns false for void. */
static bool move_to_type(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), entry);
}

const char *declaration_keyword(Dwarf_Die *type)
{
    int tag = dwarf_tag(type);
    if (tag == DW_TAG_class_type)
        return "class";
    if (tag == DW_TAG_enumeration_type)
        return "enum";
    return tag == DW_TAG_union_type ? "union" : "struct";
}

/* Appends "std::" and the like. Names that begin with two underscores are the library's inline namespaces. */
static void write_scopes(Dwarf_Die *type, struct output *out)
{
    AUTO_FREE Dwarf_Die *scopes = NULL;
    for (int i = dwarf_getscopes_die(type, &scopes) - 2; i > 0; i--) {
        const char *name = dwarf_diename(&scopes[i]);
        if (name && !text_after(name, "__") && dwarf_tag(&scopes[i]) != DW_TAG_subprogram)
            output_format(out, "%s::", name);
    }
}

/* rustc writes types that stable Rust does not accept: Atomic<u64> for AtomicU64, and a Vec's allocator. */
static void write_rust_name(const char *name, struct output *out)
{
    static const char allocator[] = ", alloc::alloc::Global";
    const char *integer = text_after(name, "Atomic<");
    if (integer && *integer && strchr("uib", *integer)) {
        output_format(out, "Atomic%c%.*s", *integer - 'a' + 'A', (int)strcspn(integer + 1, ">"), integer + 1);
        return;
    }
    for (const char *found; (found = strstr(name, allocator)); name = found + strlen(allocator))
        output_bytes(out, name, (size_t)(found - name));
    output_text(out, name);
}

static void write_type_name(Dwarf_Die *type, const char *fallback, struct output *out)
{
    enum language language = declaration_language(type);
    const char *name = dwarf_diename(type);
    int tag = dwarf_tag(type);
    if (!name && *fallback)
        output_text(out, fallback);
    else if (!name)
        output_format(out, "%s { ... }", declaration_keyword(type));
    else if (language == LANGUAGE_RUST)
        write_rust_name(name, out);
    if (!name || language == LANGUAGE_RUST)
        return;
    if (language == LANGUAGE_CXX && tag != DW_TAG_base_type)
        write_scopes(type, out);
    else if (language == LANGUAGE_C && tag != DW_TAG_base_type && tag != DW_TAG_typedef)
        output_format(out, "%s ", declaration_keyword(type));
    output_text(out, name);
}

static const char *qualifier_of(int tag)
{
    if (tag == DW_TAG_const_type)
        return "const ";
    if (tag == DW_TAG_volatile_type)
        return "volatile ";
    if (tag == DW_TAG_restrict_type)
        return "__restrict ";
    return tag == DW_TAG_atomic_type ? "_Atomic " : NULL;
}

/* Appends each dimension as "[4]", or for Rust as "; 4]". */
static void write_dimensions(Dwarf_Die *array, const char *opening, struct output *out)
{
    Dwarf_Die range;
    for (int end = dwarf_child(array, &range); !end; end = dwarf_siblingof(&range, &range)) {
        Dwarf_Attribute attribute;
        Dwarf_Word count = 0;
        if (dwarf_formudata(dwarf_attr(&range, DW_AT_upper_bound, &attribute), &count) == 0)
            count++;
        dwarf_formudata(dwarf_attr(&range, DW_AT_count, &attribute), &count);
        output_format(out, "%s%.0llu]", opening, (unsigned long long)count);
    }
}

static void write_rust_type(Dwarf_Die type, unsigned depth, struct output *out)
{
    Dwarf_Die element = type;
    if (dwarf_tag(&type) != DW_TAG_array_type || depth == MOST_PARTS || !move_to_type(&element)) {
        write_type_name(&type, "_", out);
        return;
    }
    output_char(out, '[');
    write_rust_type(element, depth + 1, out);
    write_dimensions(&type, "; ", out);
}

/*
 * The part of a C declaration around the name, such as "*name[4]". It starts as the name, and each pointer,
 * array or function in DWARF's chain of types wraps it once more.
 */
struct declarator {
    struct output text;
    struct output qualifiers; /* for the next pointer, or else for the named type at the end */
};

static void wrap(struct declarator *declarator, const char *before, const char *after)
{
    AUTO_FREE char *inner = text_copy(output_string(&declarator->text));
    declarator->text.size = 0;
    output_format(&declarator->text, "%s%s%s", before, inner, after);
}

/* Returns false if the entry is a named type, which ends the declarator. */
static bool add_to_declarator(struct declarator *declarator, Dwarf_Die *part)
{
    int tag = dwarf_tag(part);
    const char *qualifier = qualifier_of(tag);
    if (qualifier) {
        if (!strstr(output_string(&declarator->qualifiers), qualifier))
            output_text(&declarator->qualifiers, qualifier);
    } else if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type) {
        wrap(declarator, output_string(&declarator->qualifiers), "");
        wrap(declarator, tag == DW_TAG_pointer_type ? "*" : "&", "");
        declarator->qualifiers.size = 0;
    } else if (tag == DW_TAG_array_type || tag == DW_TAG_subroutine_type) {
        if (*output_string(&declarator->text) == '*')
            wrap(declarator, "(", ")");
        if (tag == DW_TAG_array_type)
            write_dimensions(part, "[", &declarator->text);
        else
            output_text(&declarator->text, "(/* ... */)");
    } else {
        return false;
    }
    return true;
}

static void write_declaration(Dwarf_Die type, const char *fallback, const char *name, struct output *out)
{
    enum language language = declaration_language(&type);
    if (language == LANGUAGE_RUST) {
        write_rust_type(type, 0, out);
        return;
    }
    if (language == LANGUAGE_GO) {
        write_type_name(&type, fallback, out);
        return;
    }
    struct declarator declarator = {0};
    bool is_void = false;
    output_text(&declarator.text, name);
    for (size_t parts = 0; parts < MOST_PARTS && !is_void && add_to_declarator(&declarator, &type); parts++)
        is_void = !move_to_type(&type);
    output_text(out, output_string(&declarator.qualifiers));
    if (is_void)
        output_text(out, "void");
    else
        write_type_name(&type, fallback, out);
    output_format(out, " %s", output_string(&declarator.text));
    output_free(&declarator.text);
    output_free(&declarator.qualifiers);
}

void declaration_write(Dwarf_Die *entry, const char *name, struct output *out)
{
    Dwarf_Die type = *entry;
    if (move_to_type(&type))
        write_declaration(type, "", name, out);
}

void declaration_write_type(struct type *type, const char *name, struct output *out)
{
    write_declaration(type->entry, type->name, name, out);
}

bool declaration_write_place(Dwarf_Die *entry, struct output *out)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die root;
    Dwarf_Files *files;
    int line;
    /* dwarf_decl_file rejects file 0, which clang uses in DWARF 5. */
    if (dwarf_formudata(dwarf_attr_integrate(entry, DW_AT_decl_file, &attribute), &index) != 0 ||
        dwarf_decl_line(entry, &line) != 0 ||
        !dwarf_cu_die(attribute.cu, &root, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&root, &files, NULL) != 0)
        return false;
    const char *file = dwarf_filesrc(files, index, NULL, NULL);
    if (file)
        output_format(out, "%s:%d", text_base_name(file), line);
    return file;
}

bool declaration_is_static(Dwarf_Die *variable)
{
    return !dwarf_hasattr_integrate(variable, DW_AT_external);
}
