#include "binary/own_line.h"

#include "base/text.h"

#include <dwarf.h>

/* A limit on the nesting of scopes, against damaged DWARF. */
enum { DEEPEST_SCOPE = 128 };

static bool is_system_file(const char *path)
{
    return text_after(path, "/usr/include/") || text_after(path, "/rustc/") || strstr(path, "/include/c++/");
}

static bool enter_scope_at(Dwarf_Die *scope, uint64_t address)
{
    for (int end = dwarf_child(scope, scope); !end; end = dwarf_siblingof(scope, scope))
        if (dwarf_haspc(scope, address) > 0)
            return true;
    return false;
}

static bool call_line_of(Dwarf_Die *call, struct source_line *line)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, number;
    Dwarf_Die root;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) != 0 ||
        !dwarf_diecu(call, &root, NULL, NULL) || dwarf_getsrcfiles(&root, &files, NULL) != 0)
        return false;
    *line = (struct source_line){.file = dwarf_filesrc(files, file, NULL, NULL), .line = (int)number};
    return line->file && line->line > 0;
}

bool binary_own_line_at(struct binary *binary, uint64_t address, struct source_line *line)
{
    if (!binary_line_at(binary, address, line))
        return false;
    struct debug_info *info = binary_full_debug_info(binary);
    if (!info)
        return true;
    BORROWED struct dwarf_handle *handle = dwarf_handle_borrow(debug_info_source(info));
    Dwarf_Die scope;
    struct source_line call;
    if (!is_system_file(line->file) || !debug_info_function_at(info, handle->dwarf, address, &scope))
        return true;
    for (size_t depth = 0; depth < DEEPEST_SCOPE && enter_scope_at(&scope, address); depth++)
        if (call_line_of(&scope, &call) && !is_system_file(call.file))
            *line = call;
    return true;
}
