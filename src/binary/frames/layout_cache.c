#include "binary/frames/layout_cache.h"

#include "base/sort.h"
#include "base/workers.h"
#include "binary/binary.h"

/*
 * Code that no symbol covers is analysed in blocks of this size, each together with one more block of code on
 * either side. The value was chosen by judgement: larger blocks find larger functions, but delay the first
 * sample in each block.
 */
enum { BLOCK_SIZE = 8192 };
/* The compiler adds start-up code without an unwind table to every file. This size is enough for that. */
enum { SMALL_BLOCK_SIZE = 512 };

/* A symbol without a size may be a label in the middle of a function. */
static const struct symbol *function_at(struct binary *binary, uint64_t address)
{
    const struct symbol *function = binary_function_at(binary, address);
    return function && !function->open_ended ? function : NULL;
}

/*
 * Compilers move a function's unlikely blocks into a part of their own, the cold part. When that part is
 * entered, the function's frame is already set up.
 */
static bool is_cold_part(struct binary *binary, const struct symbol *function)
{
    struct arena arena = {0};
    const struct unwind_rule *rule = binary_unwind_rule(binary, function->start, &arena);
    bool begins_in_frame = rule && rule->kind == RULE_NORMAL &&
                           (rule->base_register != REGISTER_RSP || rule->base_offset != sizeof(uint64_t));
    arena_free(&arena);
    return begins_in_frame || strstr(function->name, ".cold");
}

/* Finds the function that a cold part belongs to, by a jump back into its middle. NULL if there is none. */
static const struct symbol *find_hot_part(struct binary *binary, const struct symbol *cold,
                                          const function_code *code)
{
    vector_each(step, code) {
        uint64_t target = step->instruction.target;
        bool leaves = target && !step_is_call(step) && target - cold->start >= cold->size;
        const struct symbol *function = leaves ? function_at(binary, target) : NULL;
        if (function && function->start != target &&
            (function->start >= cold->start + cold->size || function->start + function->size <= cold->start))
            return function;
    }
    return NULL;
}

static void analyse_function(struct binary *binary, const struct symbol *function, layout_rows *rows)
{
    const struct elf_image *image = binary_image(binary);
    AUTO_VECTOR function_code code = {0};
    code_add_range(&code, image, function->start, function->start + function->size);
    if (is_cold_part(binary, function)) {
        if (!(function = find_hot_part(binary, function, &code)))
            return;
        code_add_range(&code, image, function->start, function->start + function->size);
    }
    code_finish(&code);
    frame_layouts_find(image, &code, function->start, rows);
}

/* gold fills the gaps between functions with zeroes, which would decode as instructions. */
static size_t zero_padding_at(const struct elf_image *image, uint64_t address)
{
    static const uint8_t zeroes[FUNCTION_ALIGNMENT];
    struct bytes code = elf_image_bytes_at(image, address);
    size_t size = FUNCTION_ALIGNMENT - address % FUNCTION_ALIGNMENT;
    return code.size >= size && memcmp(code.data, zeroes, size) == 0 ? size : 0;
}

static bool has_function_between(struct binary *binary, uint64_t start, uint64_t end)
{
    for (; start < end; start += FUNCTION_ALIGNMENT)
        if (function_at(binary, start))
            return true;
    return false;
}

/* A small block is enough if known functions lie close to the address on both sides. */
static uint64_t block_size_for(struct binary *binary, uint64_t address)
{
    uint64_t block = address / SMALL_BLOCK_SIZE * SMALL_BLOCK_SIZE;
    bool is_enclosed = has_function_between(binary, subtract_saturating(block, SMALL_BLOCK_SIZE), address) &&
                       has_function_between(binary, address, block + 2ULL * SMALL_BLOCK_SIZE);
    return is_enclosed ? SMALL_BLOCK_SIZE : BLOCK_SIZE;
}

/*
 * Decoding may begin inside an instruction or meet data, but x86 code decoding resynchronises within a few
 * instructions.
 */
static void analyse_block(const struct elf_image *image, uint64_t block, uint64_t size, layout_rows *rows)
{
    AUTO_VECTOR function_code code = {0};
    uint64_t address = subtract_saturating(block, size), end = block + 2 * size;
    while (address < end) {
        size_t count = code.count, padding = zero_padding_at(image, address);
        if (!padding)
            code_add_range(&code, image, address, address + 1);
        address += code.count > count ? vector_last(&code)->instruction.size : MAX(padding, 1);
    }
    code_finish(&code);
    frame_layouts_find(image, &code, 0, rows);
}

bool layout_cache_find(struct layout_cache *cache, struct binary *binary, uint64_t address,
                       struct frame_layout *layout)
{
    const struct elf_image *image = binary_image(binary);
    if (unwind_machine_of(image) != &machine_x86_64 || !instructions_available() || address > INT64_MAX)
        return false;
    const struct symbol *function = function_at(binary, address);
    uint64_t size = function ? function->size : block_size_for(binary, address);
    uint64_t start = function ? function->start : address / size * size;
    LOCKED(&cache->lock);
    struct map_entry *entry = map_put(&cache->rows, start, size << 1 | !function);
    layout_rows *rows = entry->pointer;
    if (!rows) {
        rows = entry->pointer = NEW(layout_rows);
        if (function)
            analyse_function(binary, function, rows);
        else
            analyse_block(image, start, size, rows);
    }
    const struct layout_row *row = vector_floor(rows, address, address);
    if (row)
        *layout = row->layout;
    return row && row->is_known;
}

void layout_cache_free(struct layout_cache *cache)
{
    map_each(entry, &cache->rows) {
        vector_free((layout_rows *)entry->pointer);
        free(entry->pointer);
    }
    map_free(&cache->rows);
}
