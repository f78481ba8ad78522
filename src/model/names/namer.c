#include "model/names/namer.h"

#include "base/sort.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "model/runtimes/jit.h"
#include "model/tasks/object_file.h"

enum { DEEPEST_INLINING = 256 };
#define NO_SOURCE_LINE "??:0"

static size_t place_size(size_t inlined_count)
{
    return sizeof(struct place) + inlined_count * sizeof(struct function *);
}

void namer_init(struct namer *namer, struct machine *machine, bool with_inlines)
{
    *namer = (struct namer){.machine = machine, .with_inlines = with_inlines};
    namer->draft = arena_new(&namer->arena, place_size(DEEPEST_INLINING));
    namer->cut =
        functions_add(&machine->functions, &(struct function){.name = CUT_NAME, .object = machine->cut});
}

void namer_forget_ranges(struct namer *namer)
{
    pages_free(namer->slots, RANGE_SLOTS * sizeof *namer->slots);
    namer->slots = NULL;
    vector_free(&namer->ranges);
    map_free(&namer->whole_ranges);
    map_free(&namer->single_ranges);
}

void namer_free(struct namer *namer)
{
    map_free(&namer->places);
    map_free(&namer->functions);
    map_free(&namer->source_names);
    map_free(&namer->places_with_lines);
    namer_forget_ranges(namer);
    arena_free(&namer->arena);
    output_free(&namer->text);
}

static struct place *keep_place(struct namer *namer, const struct place *place)
{
    return arena_copy(&namer->arena, place, place_size(place->inlined_count));
}

/* The result is valid until the next call. */
static struct place *draft_place(struct namer *namer, const struct function *function, uint64_t offset,
                                 const struct function *const *inlined, size_t inlined_count)
{
    struct place *place = namer->draft;
    *place = (struct place){.function = function, .offset = offset, .inlined_count = (uint32_t)inlined_count};
    for (size_t i = 0; i < inlined_count; i++)
        place->inlined[i] = inlined[i];
    return place;
}

enum spelling { MANGLED, READY };

/*
 * Finds or adds a function. `model.name` must stay at its address, because that address is the key of the
 * cache.
 */
static const struct function *function_for(struct namer *namer, struct function model, size_t length,
                                           enum spelling spelling)
{
    struct map_entry *entry = map_put(&namer->functions, (uintptr_t)model.name,
                                      model.start * 2 + model.inlined + (uintptr_t)model.object);
    if (entry->pointer)
        return entry->pointer;
    namer->text.size = 0;
    if (spelling == MANGLED && namer->machine->origin.options.keeps_mangled)
        output_text(&namer->text, model.name);
    else if (spelling == MANGLED)
        demangle(model.name, &namer->text);
    else
        output_bytes(&namer->text, model.name, strnlen(model.name, length));
    model.name = output_string(&namer->text);
    return entry->pointer = (void *)functions_add(&namer->machine->functions, &model);
}

/* `start` is that of the function if the unwind tables know it, and else the location itself. */
static struct place *unnamed(struct namer *namer, struct location location, uint64_t start,
                             enum absence absence)
{
    const struct object *object = location.object;
    struct map_entry *entry = map_put(&namer->functions, (uintptr_t)object, start);
    if (!entry->pointer) {
        namer->text.size = 0;
        uint64_t base = object_is_kernel(object) ? object->start : 0;
        if (object->kind == OBJECT_KERNEL)
            base = object->anchor_address;
        if (object->kind == OBJECT_NOWHERE) {
            output_text(&namer->text, "[unknown]");
        } else {
            output_text(&namer->text, object->jit ? "[JIT]" : object->name);
            output_text(&namer->text, "+0x");
            output_hex(&namer->text, start >= base ? start - base : start, 0);
        }
        struct function model = {.name = output_string(&namer->text),
                                 .object = object,
                                 .start = start,
                                 .absence = (uint8_t)absence};
        entry->pointer = (void *)functions_add(&namer->machine->functions, &model);
    }
    return draft_place(namer, entry->pointer, location.offset - start, NULL, 0);
}

static const struct place *from_stored(struct namer *namer, struct location location,
                                       const struct stored_place *stored)
{
    const struct function *inlined[DEEPEST_INLINING];
    size_t count = namer->with_inlines ? MIN(stored->inlined_count, DEEPEST_INLINING) : 0;
    for (size_t i = 0; i < count; i++)
        inlined[i] = function_for(
            namer, (struct function){.name = stored->inlined[i], .object = location.object, .inlined = true},
            SIZE_MAX, READY);
    struct function model = {.name = stored->name,
                             .object = location.object,
                             .start = stored->function_start,
                             .absence = stored->absence};
    return draft_place(namer, function_for(namer, model, SIZE_MAX, READY), location.offset - model.start,
                       inlined, count);
}

static const struct place *from_binary(struct namer *namer, struct location location, struct binary *binary,
                                       uint64_t address)
{
    const struct symbol *symbol = binary_function_at(binary, address);
    uint64_t offset = symbol ? address - symbol->start : 0;
    if (!symbol || !*symbol->name) {
        struct place *place = unnamed(namer, location, location.offset - offset, ABSENCE_NO_SYMBOL);
        place->extent = symbol && !binary_names_part_of(binary, symbol) ? symbol->size : 0;
        return place;
    }
    const struct function *inlined[DEEPEST_INLINING];
    size_t count = 0;
    struct function model = {
        .name = symbol->name, .object = location.object, .start = location.offset - offset};
    const struct function *function = function_for(namer, model, 0, MANGLED);
    /*
     * Start-up code is on every stack. Its inlined calls alone are not worth decompressing the C library's
     * debug file.
     */
    bool is_start_up = function->is_root && !text_equal(function->name, "main");
    const struct inlined_call *call = NULL;
    if (namer->with_inlines && !is_start_up)
        call =
            namer->wants_lines ? binary_call_sites_at(binary, address) : binary_inlined_at(binary, address);
    for (; call && count < DEEPEST_INLINING; call = call->caller)
        if (call->name)
            inlined[count++] = function_for(
                namer, (struct function){.name = call->name, .object = location.object, .inlined = true}, 0,
                MANGLED);
    struct place *place = draft_place(namer, function, offset, inlined, count);
    place->extent = symbol->open_ended || symbol->has_nested ? 0 : symbol->size;
    return place;
}

static const struct place *from_jit(struct namer *namer, struct location location)
{
    struct jit *jit = location.object->jit;
    jit_load(&namer->machine->origin, jit);
    enum absence absence = ABSENCE_JIT_UNLISTED;
    const struct code_entry *entry = NULL;
    uint64_t offset = (uint32_t)location.offset;
    if (location.offset & LOCATION_JIT_ENTRY)
        entry = &jit->entries.items[(location.offset & ~LOCATION_JIT_ENTRY) >> 32];
    else if (!jit->timed && (entry = jit_find(jit, location.offset, 0, &absence)))
        offset = location.offset - entry->start;
    if (!entry)
        return unnamed(namer, location, location.offset, absence);
    return draft_place(namer,
                       function_for(namer, (struct function){.name = entry->name, .object = location.object},
                                    entry->name_length, READY),
                       offset, NULL, 0);
}

/* The place's offset is its line. */
static const struct place *from_runtime(struct namer *namer, struct location location)
{
    const struct runtime_function *function =
        runtime_function_at(&namer->machine->runtime_functions, location.offset);
    uint64_t line = runtime_line(location.offset), start = location.offset - line;
    if (!function && start)
        return unnamed(namer, location, start, ABSENCE_RUNTIME_UNLISTED);
    struct function model = {
        .name = function ? function->name : "[not captured]",
        .object = location.object,
        .script = function && location.object->is_interpreted && *function->file ? function->file : NULL,
        .start = start,
        .absence = function ? ABSENCE_NONE : ABSENCE_NOT_CAPTURED};
    return draft_place(namer, function_for(namer, model, SIZE_MAX, READY), line, NULL, 0);
}

static const struct place *from_kernel(struct namer *namer, struct location location)
{
    struct machine *machine = namer->machine;
    struct kernel_symbols *symbols = &machine->kernel_symbols;
    uint64_t address;
    struct binary *vmlinux =
        machine->origin.options.vmlinux ? location_binary(&machine->origin, location, &address) : NULL;
    struct kernel_symbol symbol;
    if (!vmlinux && kernel_symbols_find(symbols, &machine->origin, machine->kernel, location, &symbol)) {
        struct function model = {
            .name = symbol.name, .object = location.object, .start = symbol.start + symbols->relocation};
        struct place *place = draft_place(namer, function_for(namer, model, 0, MANGLED),
                                          location.offset - model.start, NULL, 0);
        place->extent = symbol.size;
        return place;
    }
    if (vmlinux ||
        (!symbols->table.block.size && (vmlinux = location_binary(&machine->origin, location, &address))))
        return from_binary(namer, location, vmlinux, address);
    return unnamed(namer, location, location.offset, symbols->absence);
}

static const struct place *from_machine(struct namer *namer, struct location location)
{
    struct object *object = location.object;
    switch (object->kind) {
    case OBJECT_NOWHERE:
        return unnamed(namer, location, 0, ABSENCE_UNMAPPED);
    case OBJECT_CUT:
        return draft_place(namer, namer->cut, 0, NULL, 0);
    case OBJECT_ANONYMOUS:
        return from_jit(namer, location);
    case OBJECT_RUNTIME:
        return from_runtime(namer, location);
    case OBJECT_KERNEL:
    case OBJECT_MODULE:
        return from_kernel(namer, location);
    case OBJECT_KERNEL_CODE:
        return draft_place(
            namer,
            function_for(namer, (struct function){.name = object->path, .object = object}, SIZE_MAX, READY),
            location.offset, NULL, 0);
    default:
        break;
    }
    uint64_t address;
    struct binary *binary = location_binary(&namer->machine->origin, location, &address);
    if (binary)
        return from_binary(namer, location, binary, address);
    return unnamed(namer, location, location.offset, object->binary ? ABSENCE_NO_SYMBOL : object->absence);
}

static const struct place *describe(struct namer *namer, struct location location)
{
    const struct stored_object *object = location.object->stored;
    const struct stored_place *stored =
        object ? vector_floor(&object->places, offset, location.offset) : NULL;
    if (!stored || stored->offset != location.offset)
        return from_machine(namer, location);
    /* Symbols that the recorder lacked may have been installed since. And stored names are demangled. */
    bool prefers_file = stored->absence || namer->machine->origin.options.keeps_mangled;
    const struct place *fresh = prefers_file ? from_machine(namer, location) : NULL;
    return fresh && !fresh->function->absence ? fresh : from_stored(namer, location, stored);
}

const struct place *namer_describe(struct namer *namer, struct location location)
{
    return keep_place(namer, describe(namer, location));
}

/* Returns the index of the location's range, which it adds if necessary. */
static uint32_t look_up_range(struct namer *namer, struct location location)
{
    uint64_t known = map_get(&namer->single_ranges, (uintptr_t)location.object, location.offset);
    if (known)
        return (uint32_t)known;
    bool with_inlines = namer->with_inlines;
    namer->with_inlines = false;
    const struct place *place = describe(namer, location);
    namer->with_inlines = with_inlines;
    uint64_t start = location.offset - place->offset;
    struct map_entry *entry =
        place->extent ? map_put(&namer->whole_ranges, (uintptr_t)location.object, start)
                      : map_put(&namer->single_ranges, (uintptr_t)location.object, location.offset);
    if (!entry->value) {
        entry->value = namer->ranges.count;
        vector_push(&namer->ranges,
                    (struct function_range){.object = location.object,
                                            .function = place->function,
                                            .function_start = start,
                                            .skipped = place->extent ? 0 : (uint32_t)place->offset,
                                            .size = (uint32_t)place->extent ?: 1});
    }
    return (uint32_t)entry->value;
}

struct function_range *namer_find_range(struct namer *namer, struct location location)
{
    if (!namer->slots) {
        namer->slots = pages_new_present(RANGE_SLOTS * sizeof *namer->slots);
        vector_push(&namer->ranges, (struct function_range){0});
    }
    struct range_slot *slot = namer_slot(namer, location);
    uint32_t index = function_range_holds(&namer->ranges.items[slot->older], location)
                         ? slot->older
                         : look_up_range(namer, location);
    *slot = (struct range_slot){.newer = index, .older = slot->newer};
    return &namer->ranges.items[index];
}

bool location_source_line(struct machine *machine, struct location location, struct source_line *line)
{
    if (location.object->kind == OBJECT_RUNTIME) {
        const struct runtime_function *function =
            runtime_function_at(&machine->runtime_functions, location.offset);
        *line = (struct source_line){.file = function ? function->file : "",
                                     .line = (int)runtime_line(location.offset)};
        return *line->file;
    }
    uint64_t address;
    struct binary *binary = location_binary(&machine->origin, location, &address);
    return binary && binary_line_at(binary, address, line);
}

static const char *name_of_file(struct namer *namer, const struct source_line *line)
{
    AUTO_FREE char *path = source_line_path(line);
    return machine_intern(namer->machine, namer->full_paths ? path : text_base_name(path));
}

char *name_without_line(const char *name)
{
    return text_format("%s (no line)", name);
}

static const char *without_line(struct namer *namer, const char *name)
{
    AUTO_FREE char *text = name_without_line(name);
    return machine_intern(namer->machine, text);
}

static struct source_names find_source_names(struct namer *namer, struct location location)
{
    struct source_line line;
    if (!location_source_line(namer->machine, location, &line))
        return (struct source_names){.line = without_line(namer, namer_function(namer, location)->name),
                                     .file = without_line(namer, location.object->name)};
    const char *file = name_of_file(namer, &line);
    AUTO_FREE char *text = text_format("%s:%d", file, line.line);
    return (struct source_names){
        .line = machine_intern(namer->machine, text), .file = file, .is_known = true};
}

const struct source_names *namer_source_names(struct namer *namer, struct location location)
{
    struct map_entry *entry = map_put(&namer->source_names, (uintptr_t)location.object, location.offset);
    if (!entry->pointer) {
        struct source_names names = find_source_names(namer, location);
        entry->pointer = arena_copy(&namer->arena, &names, sizeof names);
    }
    return entry->pointer;
}

const char *namer_source_line(struct namer *namer, struct location location)
{
    const struct source_names *names = namer_source_names(namer, location);
    return names->is_known ? names->line : NO_SOURCE_LINE;
}

static const struct function *at_line(struct namer *namer, const struct function *function,
                                      const struct source_line *line)
{
    if (!line->file)
        return function;
    struct function model = *function;
    model.file = name_of_file(namer, line);
    model.line = (uint32_t)line->line;
    return functions_add(&namer->machine->functions, &model);
}

static const struct place *add_lines(struct namer *namer, struct location location)
{
    const struct place *plain = namer_place(namer, location);
    struct source_line line;
    if (!location_source_line(namer->machine, location, &line))
        return plain;
    struct place *place = keep_place(namer, plain);
    uint64_t address;
    struct binary *binary = location_binary(&namer->machine->origin, location, &address);
    size_t calls = 0;
    for (const struct inlined_call *call = binary ? binary_call_sites_at(binary, address) : NULL; call;
         call = call->caller) {
        if (call->name && calls < place->inlined_count)
            place->inlined[calls] = at_line(namer, plain->inlined[calls], &line);
        calls += call->name != NULL;
        line = call->site;
    }
    place->function = at_line(namer, plain->function, &line);
    return place;
}

const struct place *namer_place_with_lines(struct namer *namer, struct location location)
{
    struct map_entry *entry = map_put(&namer->places_with_lines, (uintptr_t)location.object, location.offset);
    return entry->pointer = entry->pointer ?: (void *)add_lines(namer, location);
}

const struct function *stack_cut_function(const struct stack *stack, struct namer *namer)
{
    if (stack->ending == STACK_WHOLE)
        return NULL;
    if (stack->ending == STACK_CUT)
        return stack->count ? namer_place(namer, stack->locations[stack->count - 1])->function : namer->cut;
    const struct function *outermost = NULL;
    for (size_t i = stack->count, seen = 0; i-- && seen < FRAMES_SEARCHED_FOR_ROOT;) {
        const struct function *function = namer_place(namer, stack->locations[i])->function;
        if (function->is_root)
            return NULL;
        seen += function->object->kind != OBJECT_NOWHERE;
        if (!outermost && seen && i >= stack->kernel_count)
            outermost = function;
    }
    if (stack->ending == STACK_AT_LIMIT)
        return outermost ?: namer->cut;
    /* A function without a name, or one of a JIT, could be a thread's first function. */
    return outermost && !outermost->absence && !outermost->object->jit ? outermost : NULL;
}
