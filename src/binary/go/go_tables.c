#include "binary/go/go_tables.h"

#include "base/arena.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/workers.h"
#include "binary/go/go_module.h"

/* The numbers and layouts here are those of Go's runtime (symtab.go, runtime2.go and funcdata.h). */
enum { FLAG_OUTERMOST = 1, FLAG_WRITES_STACK_POINTER = 2 };
enum { INLINE_INDEX_SERIES = 2, INLINE_TREE_DATA = 3, INLINE_TREE_DATA_1_13 = 4 };
/* These limits guard against damaged tables. The values were chosen by judgement. */
enum { LONGEST_NAME = 1 << 16, DEEPEST_INLINING = 256 };

struct entry {
    uint64_t start, description;
};

struct go_tables {
    struct go_module module;
    /* Where each part of the table begins. Before Go 1.16, most offsets count from the table's start. */
    uint64_t names, units, files, series, descriptions;
    VECTOR(struct entry) entries; /* The last one only marks the end of the code. */
    bool has_inlined_calls;
    pthread_mutex_t lock; /* It guards the rest. */
    struct map calls;     /* The inlined calls that were asked for, by name, site and caller. */
    struct arena arena;
};

/*
 * What the table says of one function. A series is what Go calls a pc-value table: it gives a number, such as
 * the frame size or the line, for each address in the function.
 */
struct function {
    uint64_t start, end;
    const char *name;
    uint32_t size_series, file_series, line_series, unit;
    uint8_t flags, data_count;
    uint32_t other_series_count;
    uint64_t other_series; /* The position of their offsets. The references to the function's data follow. */
};

static struct cursor table_from(const struct go_tables *tables, uint64_t position)
{
    struct cursor cursor = cursor_over(tables->module.table, tables->module.image->swapped);
    cursor_bytes(&cursor, position);
    return cursor;
}

static uint64_t position_of(const struct go_tables *tables, const struct cursor *cursor)
{
    return (uint64_t)(cursor->at - tables->module.table.data);
}

static uint32_t u32_at(const struct go_tables *tables, uint64_t position)
{
    struct cursor cursor = table_from(tables, position);
    return cursor_u32(&cursor);
}

/* Returns NULL if the text is empty or damaged. */
static const char *text_at(const struct go_tables *tables, uint64_t position)
{
    struct cursor cursor = table_from(tables, position);
    cursor = cursor_narrow(&cursor, MIN(cursor_left(&cursor), LONGEST_NAME));
    const char *text = cursor_text(&cursor);
    return *text ? text : NULL;
}

/* Takes the address of some code, which is stored as an offset from Go 1.18 on. */
static uint64_t take_code_address(const struct go_tables *tables, struct cursor *cursor)
{
    const struct go_module *module = &tables->module;
    if (module->layout >= GO_1_18)
        return module->code + cursor_u32(cursor);
    uint64_t address = module->table_address + position_of(tables, cursor);
    return go_module_word(module, cursor) ?: go_module_pointer_at(module, address);
}

static bool read_index(struct go_tables *tables)
{
    const struct go_module *module = &tables->module;
    struct cursor cursor = table_from(tables, sizeof(uint64_t));
    uint64_t count = go_module_word(module, &cursor);
    if (module->layout >= GO_1_16) {
        /* Skip the number of files and, where there is a word for it, the start of the code. */
        cursor_bytes(&cursor, (module->layout >= GO_1_18 ? 2ULL : 1ULL) * module->word_size);
        tables->names = go_module_word(module, &cursor);
        tables->units = go_module_word(module, &cursor);
        tables->files = go_module_word(module, &cursor);
        tables->series = go_module_word(module, &cursor);
        tables->descriptions = go_module_word(module, &cursor);
        cursor = table_from(tables, tables->descriptions);
    }
    for (uint64_t i = 0, previous = 0; i <= count; i++) {
        struct entry entry = {.start = take_code_address(tables, &cursor)};
        if (i < count)
            entry.description =
                module->layout >= GO_1_18 ? cursor_u32(&cursor) : go_module_word(module, &cursor);
        if (cursor.failed || entry.start < previous)
            return false;
        previous = vector_push(&tables->entries, entry)->start;
    }
    /* The oldest layout has one list of files for the whole program. */
    if (module->layout == GO_1_2)
        tables->units = cursor_u32(&cursor);
    return true;
}

struct go_tables *go_tables_open(const struct elf_image *image)
{
    struct go_module module;
    if (!go_module_find(image, &module))
        return NULL;
    struct go_tables *tables = NEW(struct go_tables);
    tables->module = module;
    /* Go 1.13 introduced this section. It also renumbered the data of inlined calls, within one layout. */
    tables->has_inlined_calls = module.layout > GO_1_2 || elf_image_section(image, ".go.buildinfo");
    if ((module.layout < GO_1_18 || module.code) && read_index(tables))
        return tables;
    go_tables_close(tables);
    return NULL;
}

void go_tables_close(struct go_tables *tables)
{
    if (!tables)
        return;
    go_module_free(&tables->module);
    vector_free(&tables->entries);
    map_free(&tables->calls);
    arena_free(&tables->arena);
    free(tables);
}

static bool read_function(const struct go_tables *tables, const struct entry *entry,
                          struct function *function)
{
    enum go_layout layout = tables->module.layout;
    struct cursor cursor = table_from(tables, tables->descriptions + entry->description);
    *function = (struct function){.start = entry[0].start, .end = entry[1].start};
    if (take_code_address(tables, &cursor) != function->start)
        return false;
    function->name = text_at(tables, tables->names + cursor_u32(&cursor));
    cursor_u64(&cursor); /* The size of the arguments, and where deferred calls return. */
    function->size_series = cursor_u32(&cursor);
    function->file_series = cursor_u32(&cursor);
    function->line_series = cursor_u32(&cursor);
    function->other_series_count = cursor_u32(&cursor);
    if (layout >= GO_1_16)
        function->unit = cursor_u32(&cursor);
    if (layout >= GO_1_20)
        cursor_u32(&cursor); /* The line of the declaration. */
    cursor_u8(&cursor);      /* A number for special functions, whose meaning changes between versions. */
    uint8_t flags = cursor_u8(&cursor);
    function->flags = layout >= GO_1_16 ? flags : 0;
    cursor_u8(&cursor);
    function->data_count = cursor_u8(&cursor);
    function->other_series = position_of(tables, &cursor);
    return !cursor.failed && function->name && function->end - function->start - 1 < UINT32_MAX;
}

static bool function_at(const struct go_tables *tables, uint64_t address, struct function *function)
{
    const struct entry *entry = vector_floor(&tables->entries, start, address);
    return entry && entry != vector_last(&tables->entries) && read_function(tables, entry, function);
}

void go_tables_add_symbols(const struct go_tables *tables, symbol_table *symbols)
{
    struct function function;
    for (size_t i = 0; i + 1 < tables->entries.count; i++)
        if (read_function(tables, &tables->entries.items[i], &function))
            vector_push(symbols, (struct symbol){.start = function.start,
                                                 .name = function.name,
                                                 .size = (uint32_t)(function.end - function.start),
                                                 .binding = BINDING_GLOBAL});
}

/* A number of a series, and the address at which the next number takes over. */
struct series_value {
    int32_t number;
    uint64_t until;
};

/*
 * A series is a list of pairs: the change of its number in zigzag form, and for how many instructions it
 * holds.
 */
static bool series_at(const struct go_tables *tables, const struct function *function, uint32_t series,
                      uint64_t address, struct series_value *value)
{
    struct cursor cursor = table_from(tables, tables->series + series);
    *value = (struct series_value){.number = -1, .until = function->start};
    for (bool is_first = true; series && value->until <= address; is_first = false) {
        uint32_t change = (uint32_t)cursor_varint(&cursor), length = (uint32_t)cursor_varint(&cursor);
        if (cursor.failed || (!change && !is_first))
            return false;
        value->number = (int32_t)((uint32_t)value->number + (-(change & 1) ^ change >> 1));
        value->until += (uint64_t)length * tables->module.instruction_size;
    }
    return series;
}

bool go_tables_frame_at(const struct go_tables *tables, uint64_t address, struct go_frame *frame)
{
    struct function function;
    struct series_value size, at_start;
    if (!function_at(tables, address, &function) ||
        !series_at(tables, &function, function.size_series, address, &size) ||
        !series_at(tables, &function, function.size_series, function.start, &at_start) || size.number < 0)
        return false;
    struct series_value next;
    bool grows = series_at(tables, &function, function.size_series, at_start.until, &next);
    *frame = (struct go_frame){.function = function.name,
                               .start = function.start,
                               .end = function.end,
                               .size = size.number,
                               .first_growth = grows ? at_start.until : 0,
                               .is_outermost = function.flags & FLAG_OUTERMOST,
                               .writes_stack_pointer = function.flags & FLAG_WRITES_STACK_POINTER};
    return true;
}

bool go_tables_line_at(const struct go_tables *tables, uint64_t address, struct source_line *line)
{
    struct function function;
    struct series_value file, number;
    if (!function_at(tables, address, &function) ||
        !series_at(tables, &function, function.file_series, address, &file) ||
        !series_at(tables, &function, function.line_series, address, &number) || file.number < 0)
        return false;
    uint64_t index = (uint64_t)function.unit + (uint64_t)file.number;
    uint32_t name = u32_at(tables, tables->units + index * sizeof(uint32_t));
    *line = (struct source_line){.file = text_at(tables, tables->files + name), .line = number.number};
    return line->file && line->line > 0;
}

/* Returns the array that describes a function's inlined calls, which is empty if it cannot be found. */
static struct bytes inline_tree_of(const struct go_tables *tables, const struct function *function)
{
    const struct go_module *module = &tables->module;
    uint64_t index = module->layout == GO_1_2 ? INLINE_TREE_DATA_1_13 : INLINE_TREE_DATA;
    uint64_t references = function->other_series + function->other_series_count * sizeof(uint32_t);
    if (index >= function->data_count)
        return (struct bytes){0};
    if (module->layout >= GO_1_18)
        return elf_image_bytes_at(module->image, module->function_data +
                                                     u32_at(tables, references + index * sizeof(uint32_t)));
    uint64_t pointers = round_up(module->table_address + references, module->word_size);
    return elf_image_bytes_at(module->image,
                              go_module_pointer_at(module, pointers + index * module->word_size));
}

/*
 * Returns the name of a call in the tree, or NULL if the entry is not valid. `site` becomes an address in the
 * code that makes the call.
 */
static const char *read_call(const struct go_tables *tables, const struct function *function,
                             struct bytes tree, uint32_t index, uint64_t *site)
{
    bool is_short = tables->module.layout >= GO_1_20;
    uint64_t entry_size = is_short ? 16 : 20, name_position = is_short ? 4 : 12;
    struct cursor fields = cursor_at(tree, index * entry_size + name_position, 2 * sizeof(uint32_t),
                                     tables->module.image->swapped);
    uint64_t name = tables->names + cursor_u32(&fields);
    *site = function->start + cursor_u32(&fields);
    /*
     * The names follow each other from Go 1.16 on, so an offset into the middle of one reveals a wrong tree.
     */
    struct cursor before = table_from(tables, name - 1);
    bool is_inside_name = tables->module.layout >= GO_1_16 && name != tables->names && cursor_u8(&before);
    return fields.failed || is_inside_name || *site >= function->end ? NULL : text_at(tables, name);
}

static const struct inlined_call *intern_calls(struct go_tables *tables, const struct inlined_call *calls,
                                               size_t count)
{
    LOCKED(&tables->lock);
    const struct inlined_call *caller = NULL;
    while (count--) {
        struct inlined_call call = calls[count];
        call.caller = caller;
        uint64_t site = hash_pair((uintptr_t)call.site.file, (uint64_t)call.site.line);
        struct map_entry *entry =
            map_put(&tables->calls, (uintptr_t)call.name, hash_pair((uintptr_t)caller, site));
        if (!entry->pointer)
            entry->pointer = arena_copy(&tables->arena, &call, sizeof call);
        caller = entry->pointer;
    }
    return caller;
}

bool go_tables_inlined_at(struct go_tables *tables, uint64_t address, const struct inlined_call **call)
{
    struct function function;
    if (!tables->has_inlined_calls || !function_at(tables, address, &function) || !function.size_series)
        return false;
    uint32_t series = function.other_series_count > INLINE_INDEX_SERIES
                          ? u32_at(tables, function.other_series + INLINE_INDEX_SERIES * sizeof(uint32_t))
                          : 0;
    struct bytes tree = inline_tree_of(tables, &function);
    struct inlined_call calls[DEEPEST_INLINING];
    size_t count = 0;
    for (struct series_value index;
         series_at(tables, &function, series, address, &index) && index.number >= 0;) {
        const char *name = read_call(tables, &function, tree, (uint32_t)index.number, &address);
        if (!name || count == DEEPEST_INLINING)
            return false;
        struct source_line site;
        calls[count++] = (struct inlined_call){
            .name = name, .site = go_tables_line_at(tables, address, &site) ? site : (struct source_line){0}};
    }
    *call = count ? intern_calls(tables, calls, count) : NULL;
    return true;
}
