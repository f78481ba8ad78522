#include "view/script/script_frames.h"

#include "base/text.h"
#include "view/output/json.h"

/* The cache of callers' texts is emptied when it holds this many bytes. The limit is arbitrary. */
enum { MOST_CALLER_TEXT = 8 << 20 };

ALWAYS_INLINE void put_function(struct script_printer *printer, unsigned fields,
                                const struct function *function, uint64_t offset)
{
    struct output *out = &printer->out;
    if (UNLIKELY(function->id >= printer->functions.count ||
                 !printer->functions.items[function->id].name.text))
        script_prepare_function(printer, function);
    if (fields & FIELD_SYM)
        prepared_put(out, printer->functions.items[function->id].name);
    /* A function without a name already shows an offset. */
    if (fields & FIELD_SYM && fields & FIELD_SYMOFF && !function->absence) {
        output_bytes(out, "+0x", 3);
        output_hex(out, offset, 0);
    }
    if (fields & FIELD_DSO || (function->inlined && fields & FIELD_SYM))
        prepared_put(out, printer->functions.items[function->id].file);
}

void script_print_source_line(struct script_printer *printer, struct location location)
{
    output_text(&printer->out, "\n  ");
    output_printable(&printer->out, namer_source_line(&printer->lister.namer, location));
}

void script_print_code(struct script_printer *printer, unsigned fields, uint64_t address,
                       struct location location)
{
    output_hex(&printer->out, address, ADDRESS_WIDTH);
    if (fields & (FIELD_SYM | FIELD_DSO)) {
        const struct function *function = namer_function(&printer->lister.namer, location);
        put_function(printer, fields, function, namer_offset(&printer->lister.namer, location));
    }
}

/* In JSON each frame begins with a comma. */
static void put_frame(struct script_printer *printer, unsigned fields, uint64_t address,
                      const struct function *function, uint64_t offset)
{
    if (!printer->options->json) {
        output_bytes(&printer->out, "\n\t", 2);
        output_hex(&printer->out, address, ADDRESS_WIDTH);
        return put_function(printer, fields, function, offset);
    }
    struct sink sink = {.out = printer->out, .descriptor = -1};
    struct json json = {.sink = &sink, .needs_comma = true};
    json_open_object(&json, NULL);
    json_address(&json, "address", address);
    json_text(&json, "symbol", function->name);
    json_text(&json, "dso", function_path(function));
    if (function->inlined)
        json_bool(&json, "inlined", true);
    json_close_object(&json);
    printer->out = sink.out;
}

/* Prints one of the stack's real frames, preceded by the functions that were inlined into it. */
static void put_place(struct script_printer *printer, unsigned fields, size_t index)
{
    const struct stack *stack = &printer->lister.resolver->stack;
    const struct place *place = namer_place(&printer->lister.namer, stack->locations[index]);
    uint64_t offset = place->offset + stack->behind_call[index];
    for (size_t i = 0; i < place->inlined_count; i++)
        put_frame(printer, fields, stack->addresses[index], place->inlined[i], offset);
    put_frame(printer, fields, stack->addresses[index], place->function, offset);
    if (UNLIKELY(fields & FIELD_SRCLINE))
        script_print_source_line(printer, stack->locations[index]);
}

/* The same call sites occur in many stacks, so their text is cached. */
ALWAYS_INLINE void put_caller(struct script_printer *printer, unsigned fields, size_t index)
{
    const struct stack *stack = &printer->lister.resolver->stack;
    struct location location = stack->locations[index];
    uint64_t address = stack->addresses[index];
    uint64_t place =
        hash_pair((uintptr_t)location.object + stack->behind_call[index], location.offset) + fields;
    uint64_t known = map_get(&printer->caller_texts, address, place);
    if (LIKELY(known))
        return output_bytes(&printer->out, printer->callers.data + (known >> 32), (uint32_t)known);
    if (printer->callers.size > MOST_CALLER_TEXT) {
        map_free(&printer->caller_texts);
        printer->callers.size = 0;
    }
    size_t start = printer->out.size;
    put_place(printer, fields, index);
    map_put(&printer->caller_texts, address, place)->value =
        printer->callers.size << 32 | (printer->out.size - start);
    output_bytes(&printer->callers, printer->out.data + start, printer->out.size - start);
}

/* Returns how many real frames it has printed. */
static size_t put_frames(struct script_printer *printer, unsigned fields)
{
    size_t count = MIN(printer->lister.resolver->stack.count, printer->options->max_stack ?: DEEPEST_STACK);
    if (count)
        put_place(printer, fields, 0);
    for (size_t i = 1; i < count; i++)
        put_caller(printer, fields, i);
    return count;
}

void script_print_stack(struct script_printer *printer, unsigned fields, bool truncated)
{
    /* --max-stack asks for at most that many lines, as in perf. */
    if (put_frames(printer, fields) < (printer->options->max_stack ?: SIZE_MAX) && truncated)
        put_frame(printer, fields & ~(unsigned)FIELD_SYMOFF, 0, printer->lister.namer.cut, 0);
    output_char(&printer->out, '\n');
}

void script_print_frame_array(struct script_printer *printer, bool truncated)
{
    size_t start = printer->out.size;
    put_frames(printer, 0);
    if (truncated)
        put_frame(printer, 0, 0, printer->lister.namer.cut, 0);
    output_text(&printer->out, printer->out.size > start ? "]" : "[]");
    printer->out.data[start] = '[';
}
