#include "model/runtimes/runtime_functions.h"

#include "base/sort.h"
#include "format/appendix.h"

static void insert(struct runtime_functions *functions, uint64_t number, struct runtime_function function)
{
    map_put(&functions->by_number, number, 0)->pointer =
        arena_copy(&functions->arena, &function, sizeof function);
}

uint32_t runtime_functions_add(struct runtime_functions *functions, struct runtime_function function)
{
    size_t name_length = strlen(function.name), file_length = strlen(function.file);
    uint64_t name_digest = digest_of(function.name, name_length).low;
    uint64_t file_digest = digest_of(function.file, file_length).low;
    LOCKED(&functions->lock);
    uint64_t number = map_get(&functions->by_digest, name_digest, file_digest);
    if (number || (functions->by_number.count + 1) >> RUNTIME_FUNCTION_BITS)
        return (uint32_t)number;
    number = map_put(&functions->by_digest, name_digest, file_digest)->value = functions->by_number.count + 1;
    insert(functions, number,
           (struct runtime_function){.name = arena_text(&functions->arena, function.name, name_length),
                                     .file = arena_text(&functions->arena, function.file, file_length)});
    return (uint32_t)number;
}

const struct runtime_function *runtime_function_at(struct runtime_functions *functions, uint64_t offset)
{
    LOCKED(&functions->lock);
    return map_get_pointer(&functions->by_number, offset >> RUNTIME_LINE_BITS, 0);
}

void runtime_functions_write(struct runtime_functions *functions, const struct map *offsets,
                             struct output *blocks)
{
    AUTO_VECTOR u64_vector sorted = {0};
    AUTO_OUTPUT struct output block = {0};
    map_each(entry, offsets)
        vector_push(&sorted, entry->first);
    numbers_sort(&sorted);
    const struct runtime_function *previous = NULL;
    vector_each(offset, &sorted) {
        const struct runtime_function *function = runtime_function_at(functions, *offset);
        if (!function || function == previous)
            continue;
        output_varint(&block, *offset >> RUNTIME_LINE_BITS);
        output_terminated(&block, function->name);
        output_terminated(&block, function->file);
        previous = function;
    }
    if (block.size)
        appendix_add_block(blocks, BLOCK_RUNTIME_FUNCTIONS, output_contents(&block));
}

void runtime_functions_read(struct runtime_functions *functions, struct cursor block)
{
    while (cursor_left(&block)) {
        uint64_t number = cursor_varint(&block);
        struct runtime_function function = {.name = cursor_text(&block)};
        function.file = cursor_text(&block);
        if (!block.failed && number != RUNTIME_NOT_CAPTURED)
            insert(functions, number, function);
    }
}

void runtime_functions_free(struct runtime_functions *functions)
{
    map_free(&functions->by_number);
    map_free(&functions->by_digest);
    arena_free(&functions->arena);
}
