/* Writes edits as source code in C, C++, Rust or Go. See fix.h. */
#include "analysis/sharing/advice/fix.h"
#include "base/text.h"

struct snippet {
    struct output text;
    enum language language;
    unsigned line_size;
};

static bool is_c_family(const struct snippet *snippet)
{
    return snippet->language == LANGUAGE_C || snippet->language == LANGUAGE_CXX;
}

static void add_comment(struct snippet *snippet, const char *indent, const char *text)
{
    output_format(&snippet->text, snippet->language == LANGUAGE_C ? "%s/* %s */\n" : "%s// %s\n", indent,
                  text);
}

static void add_place(struct snippet *snippet, Dwarf_Die entry)
{
    AUTO_OUTPUT struct output place = {0};
    if (declaration_write_place(&entry, &place))
        add_comment(snippet, "", output_string(&place));
}

/* Writes the alignment specifier. C gets _Alignas, which unlike alignas needs no header. */
static void add_specifier(struct snippet *snippet)
{
    output_format(&snippet->text, "%s(%u) ", snippet->language == LANGUAGE_C ? "_Alignas" : "alignas",
                  snippet->line_size);
}

/* The name as its definition has it: without the arguments of a template, or Go's package. */
static void add_plain_name(struct snippet *snippet, const char *name)
{
    const char *dot = snippet->language == LANGUAGE_GO ? strrchr(name, '.') : NULL;
    name = dot ? dot + 1 : name;
    output_bytes(&snippet->text, name, strcspn(name, "<"));
}

static bool is_named_by_typedef(struct type *type)
{
    return *type->name && !dwarf_diename(&type->entry);
}

static void open_struct(struct snippet *snippet, struct type *type, bool is_aligned)
{
    struct output *out = &snippet->text;
    if (snippet->language == LANGUAGE_RUST && is_aligned)
        output_format(out, "#[repr(align(%u))]\n", snippet->line_size);
    if (snippet->language == LANGUAGE_GO)
        output_text(out, "type ");
    else
        output_format(out, "%s%s ", is_named_by_typedef(type) ? "typedef " : "",
                      declaration_keyword(&type->entry));
    /* Standard C can align only a member. */
    if (is_aligned && is_c_family(snippet))
        output_format(out, snippet->language == LANGUAGE_C ? "__attribute__((aligned(%u))) " : "alignas(%u) ",
                      snippet->line_size);
    if (dwarf_diename(&type->entry)) {
        add_plain_name(snippet, type->name);
        output_char(out, ' ');
    }
    output_text(out, snippet->language == LANGUAGE_GO ? "struct {\n" : "{\n");
    add_comment(snippet, "    ", "...");
}

static void close_struct(struct snippet *snippet, struct type *type)
{
    bool has_alias = is_named_by_typedef(type);
    output_format(&snippet->text, "}%s%s%s\n", has_alias ? " " : "", has_alias ? type->name : "",
                  is_c_family(snippet) ? ";" : "");
}

/* Go cannot align to a cache line, but a whole line of padding separates any two neighbours. */
static void add_go_padding(struct snippet *snippet)
{
    output_format(&snippet->text, "    _ [%u]byte\n", snippet->line_size);
}

static void add_aligned_type(struct snippet *snippet, const struct edit *edit)
{
    add_place(snippet, edit->type->entry);
    open_struct(snippet, edit->type, true);
    if (snippet->language == LANGUAGE_GO)
        add_go_padding(snippet);
    close_struct(snippet, edit->type);
}

static void add_rust_type(struct snippet *snippet, Dwarf_Die entry)
{
    output_text(&snippet->text, "CacheAligned<");
    declaration_write(&entry, "", &snippet->text);
    output_char(&snippet->text, '>');
}

static void add_member(struct snippet *snippet, const struct member *member)
{
    struct output *out = &snippet->text;
    Dwarf_Die entry = member->entry;
    if (snippet->language == LANGUAGE_GO)
        add_go_padding(snippet);
    output_text(out, "    ");
    if (snippet->language == LANGUAGE_RUST) {
        output_format(out, "%s: ", member->name);
        add_rust_type(snippet, entry);
        output_char(out, ',');
    } else if (snippet->language == LANGUAGE_GO) {
        output_format(out, "%s ", member->name);
        declaration_write(&entry, "", out);
    } else if (member->bits) { /* The standard specifiers are not allowed on a bit-field. */
        declaration_write(&entry, member->name, out);
        output_format(out, " : %u __attribute__((aligned(%u)));", member->bits, snippet->line_size);
    } else {
        add_specifier(snippet);
        declaration_write(&entry, member->name, out);
        output_char(out, ';');
    }
    output_char(out, '\n');
    add_comment(snippet, "    ", "...");
}

static bool are_in_one_struct(const struct edit *a, const struct edit *b)
{
    return a->kind == EDIT_ALIGN_MEMBER && b->kind == EDIT_ALIGN_MEMBER && type_same(a->type, b->type);
}

/* Writes all aligned members of one struct together, when it is called for the first of their edits. */
static void add_aligned_members(struct snippet *snippet, const edit_list *edits, const struct edit *edit)
{
    for (const struct edit *earlier = edits->items; earlier < edit; earlier++)
        if (are_in_one_struct(earlier, edit))
            return;
    add_place(snippet, edit->type->entry);
    open_struct(snippet, edit->type, false);
    vector_each(other, edits)
        if (are_in_one_struct(other, edit))
            add_member(snippet, other->member);
    close_struct(snippet, edit->type);
}

/*
 * Declares the wrapper's member. The array's DWARF entry is preferred, because it keeps the qualifiers and
 * the typedef name of the elements, which `struct type` drops.
 */
static void add_element(struct snippet *snippet, const struct edit *edit)
{
    AUTO_OUTPUT struct output name = {0};
    output_text(&name, "value");
    struct type *type = edit->type;
    for (; type->kind == TYPE_ARRAY && is_c_family(snippet); type = type->element)
        output_format(&name, "[%llu]", (unsigned long long)(type->size / type->element->size));
    struct type *array = type == edit->type ? edit->array : edit->type;
    while (array && array->element != type)
        array = array->element;
    if (array)
        declaration_write(&array->entry, output_string(&name), &snippet->text);
    else
        declaration_write_type(type, output_string(&name), &snippet->text);
}

static void add_wrapper(struct snippet *snippet, const struct edit *edit)
{
    struct output *out = &snippet->text;
    add_comment(snippet, "", "The new type of the elements:");
    if (snippet->language == LANGUAGE_RUST) {
        output_text(out, "type Element = CacheAligned<");
        add_element(snippet, edit);
        output_text(out, ">;\n");
    } else if (snippet->language == LANGUAGE_GO) {
        output_text(out, "type padded struct {\n    value ");
        add_element(snippet, edit);
        output_char(out, '\n');
        add_go_padding(snippet);
        output_text(out, "}\n");
    } else {
        output_text(out, "struct cache_aligned {\n");
        if (!edit->array && !edit->type->member_count)
            add_comment(snippet, "    ", "Keep any qualifier that the elements have now.");
        output_text(out, "    ");
        add_specifier(snippet);
        add_element(snippet, edit);
        output_text(out, ";\n};\n");
    }
}

static void add_aligned_variable(struct snippet *snippet, const struct edit *edit)
{
    struct output *out = &snippet->text;
    const char *name = edit->object->variable;
    Dwarf_Die entry = type_table_variable_entry(edit->object->table, name);
    add_place(snippet, entry);
    if (snippet->language == LANGUAGE_RUST) {
        output_format(out, "static %s: ", name);
        add_rust_type(snippet, entry);
        output_text(out, " = CacheAligned(/* ... */);\n");
    } else if (snippet->language == LANGUAGE_GO) {
        output_text(out, "var ");
        add_plain_name(snippet, name);
        output_text(out, " struct {\n    value ");
        declaration_write(&entry, "", out);
        output_char(out, '\n');
        add_go_padding(snippet);
        output_text(out, "}\n");
    } else {
        add_specifier(snippet);
        output_text(out, declaration_is_static(&entry) ? "static " : "");
        declaration_write(&entry, name, out);
        output_text(out, ";\n");
    }
}

void fix_write(const edit_list *edits, unsigned line_size, text_list *code)
{
    struct snippet snippet = {.language = edit_language(edits->items), .line_size = line_size};
    bool needs_wrapper = false;
    vector_each(edit, edits)
        needs_wrapper |= snippet.language == LANGUAGE_RUST && edit->kind != EDIT_ALIGN_TYPE;
    if (needs_wrapper)
        output_format(&snippet.text, "#[repr(align(%u))]\nstruct CacheAligned<T>(T);\n", line_size);
    vector_each(edit, edits) {
        if (edit->kind == EDIT_ALIGN_TYPE)
            add_aligned_type(&snippet, edit);
        else if (edit->kind == EDIT_WRAP_ELEMENT)
            add_wrapper(&snippet, edit);
        else if (edit->kind == EDIT_ALIGN_MEMBER)
            add_aligned_members(&snippet, edits, edit);
        else
            add_aligned_variable(&snippet, edit);
    }
    text_split(output_string(&snippet.text), "\n", code);
    output_free(&snippet.text);
}
