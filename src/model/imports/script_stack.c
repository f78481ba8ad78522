#include "model/imports/script_stack.h"

#include "base/text.h"

/* The table of known lines is emptied at this size, which bounds its memory to about 50 MB. */
enum { MOST_KNOWN_LINES = 1 << 20 };
/*
 * Files are mapped in pages of at least this size. Current linkers put no code into a program's first page.
 */
enum { SMALLEST_PAGE = 0x1000 };
/* Addresses from here on belong to a 64-bit kernel. */
#define FIRST_KERNEL_ADDRESS 0xff00000000000000

/*
 * perfglass calls code without a name "FILE+0xSTART", and prints no further offset. That looks just like a
 * function that has the same name as its file. But START is an offset in the file, so it is large, or else it
 * equals the address's offset within its page.
 */
static bool is_made_up_name(const struct named_frame *frame, const struct script_frame *parsed)
{
    if (!parsed->offset.size)
        return false;
    if (!text_equal(frame->name, frame->dso))
        return text_equal(frame->name, "[JIT]");
    if (strpbrk(frame->name, ".-["))
        return true;
    uint64_t offset;
    text_take_hex(&(struct bytes){.data = parsed->offset.data + 1, .size = parsed->offset.size - 1}, &offset);
    /* A BPF program always has the same name as its file. */
    return !frame->kernel && (offset >= SMALLEST_PAGE || parsed->address % SMALLEST_PAGE == offset);
}

static uint32_t frame_of(struct script_stack *stack, const struct script_frame *parsed)
{
    struct named_samples *samples = stack->samples;
    if (!stack->last_path.data || !bytes_equal(stack->last_path, parsed->path))
        stack->last_path = named_samples_bytes(samples, parsed->path);
    struct named_frame model = {.name = named_samples_text(samples, parsed->symbol),
                                .path = (const char *)stack->last_path.data,
                                .kernel = parsed->address >= FIRST_KERNEL_ADDRESS};
    uint32_t frame = named_samples_frame(samples, model);
    if (LIKELY(!is_made_up_name(&samples->frames.items[frame], parsed)))
        return frame;
    model.name =
        named_samples_text(samples, (struct bytes){.data = parsed->symbol.data,
                                                   .size = parsed->symbol.size + parsed->offset.size});
    model.unnamed = true;
    return named_samples_frame(samples, model);
}

static union frame_line remember(struct script_stack *stack, struct digest key,
                                 const struct script_frame *parsed)
{
    if (stack->known.count == MOST_KNOWN_LINES)
        map_free(&stack->known);
    union frame_line line = {.frame = frame_of(stack, parsed),
                             .address = (uint32_t)parsed->address,
                             .is_inlined = parsed->is_inlined,
                             .is_known = true};
    map_put(&stack->known, key.low, key.high)->value = line.bits;
    return line;
}

union frame_line script_stack_learn(struct script_stack *stack, struct bytes text,
                                    const struct script_frame *parsed)
{
    return remember(stack, digest_of(text.data, text.size), parsed);
}

void script_stack_begin(struct script_stack *stack, struct bytes rest, bool has_payload)
{
    stack->lines.count = stack->described = 0;
    stack->has_inlined = false;
    stack->rest = rest;
    stack->has_payload = has_payload;
    if (!rest.size)
        return;
    /*
     * The key omits the first address. That gives far fewer distinct keys, so their table stays in the CPU's
     * cache.
     */
    size_t skipped = has_payload ? 0 : script_leading_address(rest);
    struct digest key = digest_of(rest.data + skipped, rest.size - skipped);
    /* The same text can mean something else as a line of its own, so the keys differ. */
    key.high += 1 + has_payload;
    stack->rest_key = key;
    /* The entry is needed only once the next line has been parsed, which hides the cache miss. */
    const struct map *known = &stack->known;
    if (known->capacity)
        __builtin_prefetch(&known->entries[hash_pair(key.low, key.high) & (known->capacity - 1)]);
}

bool script_stack_add_from_header(struct script_stack *stack)
{
    if (!stack->rest.size)
        return false;
    struct digest key = stack->rest_key;
    uint64_t known = map_get(&stack->known, key.low, key.high);
    struct script_frame parsed;
    if (!known && !script_frame_find(stack->rest, stack->has_payload, &parsed))
        return false;
    script_stack_add(stack, known ? (union frame_line){.bits = known} : remember(stack, key, &parsed));
    return true;
}

bool script_stack_take_source_line(struct script_stack *stack, struct bytes text)
{
    struct script_source_line parsed;
    if (stack->described == stack->lines.count || !script_source_line_parse(text, &parsed))
        return false;
    union frame_line *line = vector_last(&stack->lines);
    line->is_inlined |= parsed.is_inlined;
    stack->has_inlined |= parsed.is_inlined;
    /*
     * perf prints a source line below each inlined frame. perfglass prints only that of the innermost inlined
     * frame, and puts it below the frame that contains the inlined ones.
     */
    while (line > stack->lines.items + stack->described && line[-1].is_inlined &&
           line[-1].address == line->address)
        line--;
    stack->described = stack->lines.count;
    if (parsed.file.size) {
        struct named_frame model = stack->samples->frames.items[line->frame];
        model.file = named_samples_text(stack->samples, parsed.file);
        model.line = parsed.line;
        line->frame = named_samples_frame(stack->samples, model);
    }
    return true;
}

bool script_stack_lacks_path(const struct script_stack *stack, const struct script_frame *parsed)
{
    return stack->samples->facts & FACT_FILE && !parsed->path.size && !parsed->is_inlined;
}

#define NO_HOST UINT32_MAX

/*
 * Returns a copy of the frame that is inlined into `host` and has its path. With NO_HOST, the copy is an
 * ordinary frame, whose file is [unknown] if it has no path.
 */
static uint32_t place(struct script_stack *stack, uint32_t frame, uint32_t host)
{
    struct map_entry *entry = map_put(&stack->placed, frame, host);
    if (!entry->value) {
        struct named_samples *samples = stack->samples;
        struct named_frame model = samples->frames.items[frame];
        model.inlined = host != NO_HOST;
        if (model.inlined)
            model.path = samples->frames.items[host].path;
        else if (!*model.path)
            model.path = strings_add(&samples->strings, UNKNOWN_NAME);
        entry->value = named_samples_frame(samples, model) + 1;
    }
    return (uint32_t)entry->value - 1;
}

/*
 * An inlined frame has no path, but it has the address of the frame that holds it. If a function's names in
 * the symbol table and in DWARF differ, perf marks that frame as inlined too, and prints its path nowhere.
 */
static void place_inlined_frames(struct script_stack *stack)
{
    const union frame_line *lines = stack->lines.items;
    size_t count = stack->lines.count;
    uint32_t host = NO_HOST;
    for (size_t i = count; i--;) {
        uint32_t frame = lines[i].frame;
        if (!lines[i].is_inlined || i + 1 == count || lines[i].address != lines[i + 1].address)
            host = NO_HOST;
        if (lines[i].is_inlined)
            frame = stack->frames.items[count - 1 - i] = place(stack, frame, host);
        host = host == NO_HOST ? frame : host;
    }
}

void script_stack_finish(struct script_stack *stack, struct named_sample *sample)
{
    if (!stack->lines.count)
        script_stack_add(stack, (union frame_line){.frame = named_samples_unknown_frame(stack->samples)});
    size_t count = stack->lines.count;
    vector_reserve(&stack->frames, count);
    for (size_t i = 0; i < count; i++)
        stack->frames.items[count - 1 - i] = stack->lines.items[i].frame;
    if (stack->has_inlined)
        place_inlined_frames(stack);
    sample->frames = stack->frames.items;
    sample->depth = count;
}

void script_stack_free(struct script_stack *stack)
{
    vector_free(&stack->lines);
    vector_free(&stack->frames);
    map_free(&stack->known);
    map_free(&stack->placed);
}
