#include "binary/debug_info.h"

#include "base/arena.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/workers.h"

#include <dwarf.h>
#include <sys/stat.h>

/* A limit on the nesting of DIEs, against damaged DWARF. */
enum { DEEPEST_ENTRY = 256 };

struct range {
    uint64_t start, end;
    void *owner;
};
typedef VECTOR(struct range) range_table;

/*
 * A table that is built on first use. In an array of two, the first is built by a quick method, and the
 * second by a thorough one only if a look-up in the first fails.
 */
struct lazy_ranges {
    struct once once;
    range_table table;
};

struct function {
    Dwarf_Off offset;
    struct lazy_ranges calls; /* disjoint; the owner is the innermost inlined_call */
    struct arena arena;
};

struct unit {
    Dwarf_Off offset;
    struct lazy_ranges functions[2];
    VECTOR(struct function *) owned[2];
    /* Only with a package: the lock guards the unit's own libdw handle. */
    pthread_mutex_t lock;
    bool was_looked_up;
    struct packaged_unit *packaged;
};

struct debug_info {
    struct dwarf_source *source;
    struct dwarf_package *package;
    bool has_lines;
    struct lazy_ranges units[2];
    pthread_mutex_t lock;
    struct map unit_by_offset;
};

static void *owner_at(const range_table *table, uint64_t address)
{
    const struct range *range = vector_floor(table, start, address);
    return range && address < range->end ? range->owner : NULL;
}

struct range_addition {
    range_table *table;
    void *owner;
};

/* Linkers leave discarded functions at address 0. */
static void add_range(void *context, uint64_t start, uint64_t end)
{
    const struct range_addition *addition = context;
    if (start > 1 && start < end)
        vector_push(addition->table, (struct range){.start = start, .end = end, .owner = addition->owner});
}

/* `packaged` is the entry's unit if that is in a package, and otherwise NULL. */
static void add_ranges(range_table *table, const struct packaged_unit *packaged, Dwarf_Die *entry,
                       void *owner)
{
    struct range_addition addition = {.table = table, .owner = owner};
    if (packaged) {
        packaged_unit_visit_ranges(packaged, entry, add_range, &addition);
        return;
    }
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
        add_range(&addition, start, end);
}

static struct unit *unit_with_offset(struct debug_info *info, Dwarf_Off offset)
{
    LOCKED(&info->lock);
    struct map_entry *entry = map_put(&info->unit_by_offset, offset, 0);
    if (!entry->pointer) {
        struct unit *unit = NEW(struct unit);
        unit->offset = offset;
        entry->pointer = unit;
    }
    return entry->pointer;
}

static void index_listed_units(struct debug_info *info, Dwarf *dwarf, range_table *table)
{
    Dwarf_Aranges *listed;
    size_t count = 0;
    if (dwarf_getaranges(dwarf, &listed, &count) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off offset;
        if (dwarf_getarangeinfo(dwarf_onearange(listed, i), &start, &size, &offset) == 0 && start > 1 && size)
            vector_push(
                table,
                (struct range){.start = start, .end = start + size, .owner = unit_with_offset(info, offset)});
    }
}

/* clang lists no units in .debug_aranges. */
static void index_all_units(struct debug_info *info, Dwarf *dwarf, range_table *table)
{
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;)
        if (root.addr && dwarf_tag(&root) != DW_TAG_type_unit && dwarf_tag(&root) != DW_TAG_partial_unit)
            add_ranges(table, NULL, &root, unit_with_offset(info, dwarf_dieoffset(&root)));
}

static struct unit *unit_at(struct debug_info *info, uint64_t address)
{
    struct unit *unit = NULL;
    for (int thorough = 0; thorough < 2 && !unit; thorough++) {
        struct lazy_ranges *units = &info->units[thorough];
        if (once_begin(&units->once)) {
            BORROWED struct dwarf_handle *handle = dwarf_handle_borrow(info->source);
            (thorough ? index_all_units : index_listed_units)(info, handle->dwarf, &units->table);
            vector_sort_by_key(&units->table, start);
            once_end(&units->once);
        }
        unit = owner_at(&units->table, address);
    }
    return unit;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    return dwarf_formstring(dwarf_attr(entry, name, &(Dwarf_Attribute){0}));
}

/* libdw opens the path of a .dwo file whatever is there, and would block for ever on a FIFO. */
static bool split_file_is_regular(Dwarf_Die *skeleton)
{
    const char *name = text_of(skeleton, DW_AT_dwo_name) ?: text_of(skeleton, DW_AT_GNU_dwo_name) ?: "";
    AUTO_FREE char *path =
        *name == '/' ? text_copy(name) : text_format("%s/%s", text_of(skeleton, DW_AT_comp_dir) ?: "", name);
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

Dwarf_Die debug_info_unit_root(Dwarf_Die *skeleton)
{
    uint8_t type;
    Dwarf_Die split;
    bool is_split = dwarf_cu_info(skeleton->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) == 0 &&
                    type == DW_UT_skeleton && split_file_is_regular(skeleton) &&
                    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) == 0 &&
                    split.addr;
    return is_split ? split : *skeleton;
}

static bool find_root(Dwarf *dwarf, const struct unit *unit, Dwarf_Die *root)
{
    if (!dwarf_offdie(dwarf, unit->offset, root))
        return false;
    *root = unit->packaged ? packaged_unit_root(unit->packaged) : debug_info_unit_root(root);
    return true;
}

static void look_in_package(struct debug_info *info, struct unit *unit)
{
    if (unit->was_looked_up)
        return;
    unit->was_looked_up = true;
    BORROWED struct dwarf_handle *handle = dwarf_handle_borrow(info->source);
    Dwarf_Die skeleton;
    if (dwarf_offdie(handle->dwarf, unit->offset, &skeleton))
        unit->packaged = packaged_unit_open(info->package, &skeleton);
}

/* Most functions lie at the top of a unit or in a namespace; methods and lambdas may lie deeper. */
static void index_functions(struct unit *unit, Dwarf_Die *parent, bool thorough, unsigned depth)
{
    Dwarf_Die entry;
    if (depth > DEEPEST_ENTRY || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_subprogram &&
            (dwarf_hasattr(&entry, DW_AT_low_pc) || dwarf_hasattr(&entry, DW_AT_ranges))) {
            struct function *function = *vector_push(&unit->owned[thorough], NEW(struct function));
            function->offset = dwarf_dieoffset(&entry);
            add_ranges(&unit->functions[thorough].table, unit->packaged, &entry, function);
        }
        if (thorough || tag == DW_TAG_namespace || tag == DW_TAG_module)
            index_functions(unit, &entry, thorough, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static struct function *function_at(struct debug_info *info, struct unit *unit, uint64_t address)
{
    struct function *function = NULL;
    for (int thorough = 0; thorough < 2 && !function; thorough++) {
        struct lazy_ranges *functions = &unit->functions[thorough];
        if (once_begin(&functions->once)) {
            BORROWED struct dwarf_handle *handle = dwarf_handle_borrow(info->source);
            Dwarf_Die root;
            if (find_root(handle->dwarf, unit, &root))
                index_functions(unit, &root, thorough, 0);
            vector_sort_by_key(&functions->table, start);
            once_end(&functions->once);
        }
        function = owner_at(&functions->table, address);
    }
    return function;
}

static bool find_function_entry(Dwarf *dwarf, const struct unit *unit, const struct function *function,
                                Dwarf_Die *entry)
{
    Dwarf_Die root;
    return find_root(dwarf, unit, &root) && dwarf_offdie(dwarf_cu_getdwarf(root.cu), function->offset, entry);
}

static const char *name_of(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute))
               ?: dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_name, &attribute));
}

struct call_search {
    const struct packaged_unit *packaged;
    const char *function_name;
    bool wants_sites;
    range_table ranges;
    struct arena *arena;
    struct map name_by_origin;
};

static const char *name_of_call(struct call_search *search, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (!dwarf_formref_die(dwarf_attr(call, DW_AT_abstract_origin, &attribute), &origin))
        return name_of(call);
    const char *name = map_get_pointer(&search->name_by_origin, (uintptr_t)origin.addr, 0);
    if (!name && (name = name_of(&origin)))
        map_put(&search->name_by_origin, (uintptr_t)origin.addr, 0)->pointer = (void *)name;
    return name;
}

/* Returns 0 if neither the entry nor its origin has the attribute. */
static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr_integrate(entry, name, &(Dwarf_Attribute){0}), &number);
    return number;
}

/*
 * gcc splits a function to inline its first part into callers, and may then inline the rest back into that
 * part. It describes this as a call of the function by itself, made at its own declaration. A real recursion
 * is made elsewhere.
 */
static bool is_rejoined_part(Dwarf_Die *call, const char *name, const char *caller_name)
{
    return name && caller_name && text_equal(name, caller_name) &&
           number_of(call, DW_AT_call_line) == number_of(call, DW_AT_decl_line) &&
           number_of(call, DW_AT_call_column) == number_of(call, DW_AT_decl_column);
}

static struct source_line site_of(Dwarf_Die *call)
{
    Dwarf_Die root;
    Dwarf_Files *files;
    int line = (int)number_of(call, DW_AT_call_line);
    if (line <= 0 || !dwarf_diecu(call, &root, NULL, NULL) || dwarf_getsrcfiles(&root, &files, NULL) != 0)
        return (struct source_line){0};
    return (struct source_line){.file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL),
                                .directory = text_of(&root, DW_AT_comp_dir),
                                .line = line};
}

static void collect_calls(struct call_search *search, Dwarf_Die *parent, const struct inlined_call *caller,
                          unsigned depth)
{
    Dwarf_Die entry;
    if (depth > DEEPEST_ENTRY || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_inlined_subroutine) {
            const char *name = name_of_call(search, &entry);
            if (is_rejoined_part(&entry, name, caller ? caller->name : search->function_name)) {
                collect_calls(search, &entry, caller, depth + 1);
                continue;
            }
            struct inlined_call *call = ARENA_NEW(search->arena, struct inlined_call);
            *call = (struct inlined_call){.name = name, .caller = caller};
            if (search->wants_sites)
                call->site = site_of(&entry);
            add_ranges(&search->ranges, search->packaged, &entry, call);
            collect_calls(search, &entry, call, depth + 1);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) {
            collect_calls(search, &entry, caller, depth + 1);
        }
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

/* Turns nested ranges, outer ones first, into disjoint ones that belong to the innermost. */
static void flatten(range_table *nested, range_table *flat)
{
    vector_sort_by_key(nested, start);
    AUTO_VECTOR range_table open = {0};
    uint64_t reached = 0;
    for (size_t i = 0; i <= nested->count; i++) {
        uint64_t next_start = i < nested->count ? nested->items[i].start : UINT64_MAX;
        while (open.count) {
            struct range *innermost = vector_last(&open);
            uint64_t end = MIN(innermost->end, next_start);
            if (reached < end)
                vector_push(flat, (struct range){.start = reached, .end = end, .owner = innermost->owner});
            reached = MAX(reached, end);
            if (innermost->end > next_start)
                break;
            open.count--;
        }
        reached = next_start;
        if (i < nested->count)
            vector_push(&open, nested->items[i]);
    }
}

static void index_calls(struct debug_info *info, const struct unit *unit, struct function *function)
{
    BORROWED struct dwarf_handle *handle = dwarf_handle_borrow(info->source);
    struct call_search search = {
        .packaged = unit->packaged, .wants_sites = info->has_lines, .arena = &function->arena};
    Dwarf_Die entry;
    if (find_function_entry(handle->dwarf, unit, function, &entry)) {
        search.function_name = name_of(&entry);
        collect_calls(&search, &entry, NULL, 0);
    }
    flatten(&search.ranges, &function->calls.table);
    vector_free(&search.ranges);
    map_free(&search.name_by_origin);
}

static const struct inlined_call *inlined_in_unit(struct debug_info *info, struct unit *unit,
                                                  uint64_t address)
{
    struct function *function = function_at(info, unit, address);
    if (!function)
        return NULL;
    if (once_begin(&function->calls.once)) {
        index_calls(info, unit, function);
        once_end(&function->calls.once);
    }
    return owner_at(&function->calls.table, address);
}

const struct inlined_call *debug_info_inlined_at(struct debug_info *info, uint64_t address)
{
    struct unit *unit = unit_at(info, address);
    if (!unit || !info->package)
        return unit ? inlined_in_unit(info, unit, address) : NULL;
    LOCKED(&unit->lock);
    look_in_package(info, unit);
    return inlined_in_unit(info, unit, address);
}

bool debug_info_function_at(struct debug_info *info, Dwarf *dwarf, uint64_t address, Dwarf_Die *entry)
{
    struct unit *unit = unit_at(info, address);
    struct function *function = unit ? function_at(info, unit, address) : NULL;
    return function && find_function_entry(dwarf, unit, function, entry);
}

bool debug_info_line_at(struct debug_info *info, uint64_t address, struct source_line *line)
{
    struct unit *unit = unit_at(info, address);
    if (!unit)
        return false;
    BORROWED struct dwarf_handle *handle = dwarf_handle_borrow(info->source);
    Dwarf_Die root;
    Dwarf_Line *found =
        dwarf_offdie(handle->dwarf, unit->offset, &root) ? dwarf_getsrc_die(&root, address) : NULL;
    line->file = found ? dwarf_linesrc(found, NULL, NULL) : NULL;
    line->directory = found ? text_of(&root, DW_AT_comp_dir) : NULL;
    return line->file && dwarf_lineno(found, &line->line) == 0 && line->line > 0;
}

char *source_line_path(const struct source_line *line)
{
    return *line->file == '/' || !line->directory ? text_copy(line->file)
                                                  : text_format("%s/%s", line->directory, line->file);
}

struct debug_info *debug_info_open(struct dwarf_source *source, struct dwarf_package *package,
                                   enum dwarf_use use)
{
    struct debug_info *info = NEW(struct debug_info);
    info->source = source;
    info->package = package;
    info->has_lines = use == USE_EVERYTHING;
    return info;
}

struct dwarf_source *debug_info_source(const struct debug_info *info)
{
    return info->source;
}

static void unit_free(struct unit *unit)
{
    for (int thorough = 0; thorough < 2; thorough++) {
        vector_each(function, &unit->owned[thorough]) {
            vector_free(&(*function)->calls.table);
            arena_free(&(*function)->arena);
            free(*function);
        }
        vector_free(&unit->owned[thorough]);
        vector_free(&unit->functions[thorough].table);
    }
    packaged_unit_close(unit->packaged);
    free(unit);
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    map_each(entry, &info->unit_by_offset)
        unit_free(entry->pointer);
    map_free(&info->unit_by_offset);
    vector_free(&info->units[0].table);
    vector_free(&info->units[1].table);
    dwarf_package_close(info->package);
    dwarf_source_close(info->source);
    free(info);
}
