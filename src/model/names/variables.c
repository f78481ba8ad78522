#include "model/names/variables.h"

#include "model/tasks/object_file.h"

/*
 * If data is mapped too, at most this many mappings and gaps lie between a variable and its file's code. The
 * value was chosen by judgement.
 */
enum { MOST_SPANS = 8 };

/*
 * The segment of code that begins in a mapping, or NULL. With lld, the mapping's first bytes belong to the
 * segment before.
 */
static const GElf_Phdr *code_in(struct binary *binary, const struct span *span)
{
    vector_each(segment, &binary_image(binary)->segments)
        if (segment->p_flags & PF_X &&
            segment->p_offset - span->bias - span->first <= span->last - span->first)
            return segment;
    return NULL;
}

struct binary *static_data_at(struct origin *origin, const struct space *space, uint64_t address,
                              uint64_t time, uint64_t *linked)
{
    struct span span = space_find(space, address, time);
    for (size_t i = 0; i < MOST_SPANS && span.first; i++) {
        span = space_find(space, span.first - 1, time);
        struct object *object = span.owner;
        struct binary *binary = object && object->kind == OBJECT_FILE ? object_binary(origin, object) : NULL;
        const GElf_Phdr *code = binary ? code_in(binary, &span) : NULL;
        if (!code)
            continue;
        *linked = address + span.bias - code->p_offset + code->p_vaddr;
        return binary;
    }
    return NULL;
}

const struct symbol *variable_at(struct origin *origin, const struct space *space, uint64_t address,
                                 uint64_t time, uint64_t *offset)
{
    uint64_t linked = 0;
    struct binary *binary = static_data_at(origin, space, address, time, &linked);
    const struct symbol *symbol = binary ? binary_variable_at(binary, linked) : NULL;
    *offset = symbol ? linked - symbol->start : 0;
    return symbol;
}
