/* Writes pprof's format. It encodes the protocol buffer by hand. */
#include "view/export/exports.h"

#include "base/pprof_fields.h"
#include "base/text.h"

#include <libdeflate.h>

struct pprof {
    struct output out;                          /* The Profile message. */
    struct output message;                      /* The field of Profile that is being built. */
    struct output inner;                        /* The field of `message` that is being built. */
    struct output strings;                      /* The string table, which is appended last. */
    struct map string_numbers, mapping_numbers; /* Both are keyed by the address of a string. */
    struct map function_numbers;                /* By function_key and source file. */
    struct map location_numbers; /* By a frame, and the location of the frames that it was inlined into. */
    uint32_t *locations;         /* For each node, the location of its frame and of those inlined with it. */
};

static void put_number(struct output *out, unsigned field, uint64_t value)
{
    output_varint(out, field << WIRE_TYPE_BITS | WIRE_VARINT);
    output_varint(out, value);
}

static void put_bytes(struct output *out, unsigned field, const char *data, size_t size)
{
    output_varint(out, field << WIRE_TYPE_BITS | WIRE_SIZED);
    output_varint(out, size);
    output_bytes(out, data, size);
}

/* Appends `message` as a field, and empties it. */
static void put_message(struct output *out, unsigned field, struct output *message)
{
    put_bytes(out, field, message->data, message->size);
    message->size = 0;
}

/*
 * Returns the text's index in the string table, adding it if it is new. Strings are recognised by their
 * address, so `text` must stay valid. Index 0 is the empty string.
 */
static uint64_t string_number(struct pprof *pprof, const char *text)
{
    struct map_entry *entry = map_put(&pprof->string_numbers, (uintptr_t)text, 0);
    if (!entry->value) {
        entry->value = pprof->string_numbers.count;
        put_bytes(&pprof->strings, PROFILE_STRING, text, strlen(text));
    }
    return entry->value;
}

/* Writes a ValueType or a Label. Both have two strings, in fields 1 and 2. */
static void put_pair(struct pprof *pprof, struct output *out, unsigned field, const char *first,
                     const char *second)
{
    put_number(&pprof->inner, 1, string_number(pprof, first));
    put_number(&pprof->inner, 2, string_number(pprof, second));
    put_message(out, field, &pprof->inner);
}

static uint64_t mapping_number(struct pprof *pprof, const char *path)
{
    struct map_entry *entry = map_put(&pprof->mapping_numbers, (uintptr_t)path, 0);
    if (!entry->value) {
        entry->value = pprof->mapping_numbers.count;
        put_number(&pprof->message, MAPPING_ID, entry->value);
        put_number(&pprof->message, MAPPING_FILE_NAME, string_number(pprof, path));
        /* These keep pprof from looking for the binary. */
        put_number(&pprof->message, MAPPING_HAS_FUNCTIONS, true);
        put_number(&pprof->message, MAPPING_HAS_FILE_NAMES, true);
        put_number(&pprof->message, MAPPING_HAS_LINE_NUMBERS, true);
        put_number(&pprof->message, MAPPING_HAS_INLINE_FRAMES, true);
        put_message(&pprof->out, PROFILE_MAPPING, &pprof->message);
    }
    return entry->value;
}

static uint64_t function_number(struct pprof *pprof, const struct frame *frame)
{
    struct map_entry *entry = map_put(&pprof->function_numbers, frame->function_key, (uintptr_t)frame->file);
    if (!entry->value) {
        entry->value = pprof->function_numbers.count;
        put_number(&pprof->message, FUNCTION_ID, entry->value);
        put_number(&pprof->message, FUNCTION_NAME, string_number(pprof, frame->name));
        if (frame->file)
            put_number(&pprof->message, FUNCTION_FILE_NAME, string_number(pprof, frame->file));
        put_message(&pprof->out, PROFILE_FUNCTION, &pprof->message);
    }
    return entry->value;
}

/*
 * A location has a line for the node's frame, and one for each frame up to its host, which is before `end`.
 */
static void put_location(struct pprof *pprof, const struct profile *profile, uint32_t innermost, uint32_t end,
                         uint64_t number)
{
    AUTO_OUTPUT struct output location = {0};
    put_number(&location, LOCATION_ID, number);
    put_number(&location, LOCATION_MAPPING,
               mapping_number(pprof, profile_frame_of(profile, innermost)->path));
    for (uint32_t node = innermost; node != end; node = profile->tree.nodes.items[node].parent) {
        const struct frame *frame = profile_frame_of(profile, node);
        put_number(&pprof->inner, LINE_FUNCTION, function_number(pprof, frame));
        put_number(&pprof->inner, LINE_NUMBER, frame->line);
        put_message(&location, LOCATION_LINE, &pprof->inner);
    }
    put_message(&pprof->out, PROFILE_LOCATION, &location);
}

static uint32_t location_number(struct pprof *pprof, const struct profile *profile, uint32_t innermost)
{
    if (pprof->locations[innermost])
        return pprof->locations[innermost];
    const struct node *nodes = profile->tree.nodes.items;
    uint32_t end = nodes[profile_host_of(profile, innermost)].parent;
    uint64_t callers = 0;
    for (uint32_t node = nodes[innermost].parent; node != end; node = nodes[node].parent)
        callers = hash_pair(callers, nodes[node].label);
    struct map_entry *entry = map_put(&pprof->location_numbers, nodes[innermost].label, callers);
    if (!entry->value) {
        entry->value = pprof->location_numbers.count;
        put_location(pprof, profile, innermost, end, entry->value);
    }
    return pprof->locations[innermost] = (uint32_t)entry->value;
}

/* A profile does not say which files were executed, so they are told by their names. */
static bool is_program(const struct frame *frame)
{
    const char *name = text_base_name(frame->path);
    bool is_library = text_ends_with(name, ".so") || strstr(name, ".so.") || text_ends_with(name, ".node");
    bool is_jit_code =
        text_after(frame->path, "//") || text_ends_with(name, ".map") || text_ends_with(name, ".dump");
    return *frame->path == '/' && !frame->kernel && !frame->is_interpreted && !is_library && !is_jit_code;
}

/*
 * The path of the program that is in the most stacks of the first event. If no stack has a program, it is
 * that of the heaviest file. NULL if the profile is empty.
 */
static const char *main_binary(const struct profile *profile)
{
    AUTO_MAP struct map weights = {0}; /* by path and whether it is a program */
    AUTO_FREE bool *programs = memory_new(profile->frames.count, sizeof *programs);
    AUTO_FREE uint32_t *owners = memory_new(profile->tree.nodes.count, sizeof *owners);
    for (size_t i = 0; i < profile->frames.count; i++)
        programs[i] = is_program(&profile->frames.items[i]);
    const struct node *nodes = profile->tree.nodes.items;
    const struct frame *best = NULL;
    struct map_entry heaviest = {0};
    uint32_t event = profile_first_used_event(profile);
    call_tree_each_child(top, &profile->tree, 0) {
        if (profile_context_of(profile, top)->event != event)
            continue;
        for (struct tree_walk walk = {.top = top, .node = top}; tree_walk_next(&profile->tree, &walk);) {
            /* A stack belongs to its outermost program or, if it has none, to its innermost file. */
            uint32_t above = owners[nodes[walk.node].parent];
            uint32_t owner = owners[walk.node] = above && programs[nodes[above].label] ? above : walk.node;
            if (walk.leaving || !nodes[walk.node].self.period)
                continue;
            const struct frame *frame = profile_frame_of(profile, owner);
            struct map_entry *entry = map_put(&weights, (uintptr_t)frame->path, programs[nodes[owner].label]);
            entry->value += nodes[walk.node].self.period;
            if ((COMPARE(entry->second, heaviest.second) ?: COMPARE(entry->value, heaviest.value)) > 0) {
                heaviest = *entry;
                best = frame;
            }
        }
    }
    return best ? best->path : NULL;
}

/* Each event has two values: its samples and its periods. One with a `unit_name` has no samples. */
static void put_sample(struct pprof *pprof, const struct profile *profile, uint32_t leaf,
                       const struct context *context)
{
    const struct node *nodes = profile->tree.nodes.items;
    AUTO_VECTOR u32_vector stack = {0};
    for (uint32_t node = leaf; nodes[node].parent; node = nodes[profile_host_of(profile, node)].parent)
        vector_push(&stack, location_number(pprof, profile, node));
    vector_each(location, &stack)
        output_varint(&pprof->inner, *location);
    put_message(&pprof->message, SAMPLE_LOCATIONS, &pprof->inner);
    uint64_t samples = profile_event_samples(&profile->events.items[context->event], nodes[leaf].self);
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (!profile->events.items[event].total.period)
            continue;
        if (!profile->events.items[event].unit_name)
            output_varint(&pprof->inner, event == context->event ? samples : 0);
        output_varint(&pprof->inner, event == context->event ? nodes[leaf].self.period : 0);
    }
    put_message(&pprof->message, SAMPLE_VALUES, &pprof->inner);
    if (context->comm)
        put_pair(pprof, &pprof->message, SAMPLE_LABEL, "comm", context->comm);
    put_message(&pprof->out, PROFILE_SAMPLE, &pprof->message);
}

static void put_sample_types(struct pprof *pprof, struct profile *profile)
{
    vector_each(event, &profile->events) {
        if (!event->total.period)
            continue;
        AUTO_FREE char *name =
            text_format("%s%ssamples", pprof->out.size ? event->name : "", pprof->out.size ? " " : "");
        if (!event->unit_name)
            put_pair(pprof, &pprof->out, PROFILE_SAMPLE_TYPE, strings_add(&profile->strings, name),
                     event->weighs_time ? "nanoseconds" : "count");
        put_pair(pprof, &pprof->out, PROFILE_SAMPLE_TYPE, event->name,
                 event->unit == UNIT_NANOSECONDS ? "nanoseconds" : event->unit_name ?: "count");
    }
    const struct profile_event *first = &profile->events.items[profile_first_used_event(profile)];
    const char *shown =
        profile->events.count && first->has_unequal_periods && first->total.period ? first->name : "samples";
    put_number(&pprof->out, PROFILE_DEFAULT_TYPE,
               string_number(pprof, strings_add(&profile->strings, shown)));
}

void export_pprof(const struct export_request *request, struct sink *sink)
{
    struct profile *profile = request->profile;
    AUTO_FREE uint32_t *locations = memory_new(profile->tree.nodes.count, sizeof *locations);
    struct pprof pprof = {.locations = locations};
    put_bytes(&pprof.strings, PROFILE_STRING, "", 0);
    put_sample_types(&pprof, profile);
    /* pprof takes the first mapping for the main binary. */
    const char *program = main_binary(profile);
    if (program)
        mapping_number(&pprof, program);
    call_tree_each_child(top, &profile->tree, 0)
        for (struct tree_walk walk = {.top = top, .node = top}; tree_walk_next(&profile->tree, &walk);)
            if (!walk.leaving && profile->tree.nodes.items[walk.node].self.period)
                put_sample(&pprof, profile, walk.node, profile_context_of(profile, top));
    vector_each(remark, &profile->health.remarks)
        put_number(&pprof.out, PROFILE_COMMENT, string_number(&pprof, *remark));
    vector_each(note, &profile->health.notes)
        put_number(&pprof.out, PROFILE_COMMENT, string_number(&pprof, *note));
    output_bytes(&pprof.out, pprof.strings.data, pprof.strings.size);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    size_t room = libdeflate_gzip_compress_bound(compressor, pprof.out.size);
    sink->out.size += libdeflate_gzip_compress(compressor, pprof.out.data, pprof.out.size,
                                               output_room(&sink->out, room), room);
    libdeflate_free_compressor(compressor);
    output_free(&pprof.out);
    output_free(&pprof.message);
    output_free(&pprof.inner);
    output_free(&pprof.strings);
    map_free(&pprof.string_numbers);
    map_free(&pprof.mapping_numbers);
    map_free(&pprof.function_numbers);
    map_free(&pprof.location_numbers);
}
