/*
 * Writes pprof's format. It encodes the protocol buffer by hand; the field numbers are those of pprof's
 * profile.proto.
 */
#include "view/export/exports.h"

#include <libdeflate.h>

enum profile_field {
    SAMPLE_TYPE = 1,
    SAMPLE = 2,
    MAPPING = 3,
    LOCATION = 4,
    FUNCTION = 5,
    STRING = 6,
    COMMENT = 13,
    DEFAULT_TYPE = 14
};
enum sample_field { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum mapping_field { MAPPING_ID = 1, MAPPING_FILE_NAME = 5, MAPPING_HAS_FUNCTIONS = 7 };
enum function_field { FUNCTION_ID = 1, FUNCTION_NAME = 2 };
enum location_field { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum line_field { LINE_FUNCTION = 1 };
enum wire_type { VARINT = 0, SIZED = 2 };

struct pprof {
    struct output out;                          /* The Profile message. */
    struct output message;                      /* The field of Profile that is being built. */
    struct output inner;                        /* The field of `message` that is being built. */
    struct output strings;                      /* The string table, which is appended last. */
    struct map string_numbers, mapping_numbers; /* Both are keyed by the address of a string. */
};

static void put_number(struct output *out, unsigned field, uint64_t value)
{
    output_varint(out, field << 3 | VARINT);
    output_varint(out, value);
}

static void put_bytes(struct output *out, unsigned field, const char *data, size_t size)
{
    output_varint(out, field << 3 | SIZED);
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
        put_bytes(&pprof->strings, STRING, text, strlen(text));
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
        put_number(&pprof->message, MAPPING_HAS_FUNCTIONS, true); /* So pprof does not look for the binary. */
        put_message(&pprof->out, MAPPING, &pprof->message);
    }
    return entry->value;
}

/* Each frame is a function, and a location with the same number. */
static void put_frame(struct pprof *pprof, const struct frame *frame, uint64_t number)
{
    uint64_t mapping = mapping_number(pprof, frame->path);
    put_number(&pprof->message, FUNCTION_ID, number);
    put_number(&pprof->message, FUNCTION_NAME, string_number(pprof, frame->name));
    put_message(&pprof->out, FUNCTION, &pprof->message);
    put_number(&pprof->message, LOCATION_ID, number);
    put_number(&pprof->message, LOCATION_MAPPING, mapping);
    put_number(&pprof->inner, LINE_FUNCTION, number);
    put_message(&pprof->message, LOCATION_LINE, &pprof->inner);
    put_message(&pprof->out, LOCATION, &pprof->message);
}

/* Each event has two values: its samples and its periods. */
static void put_sample(struct pprof *pprof, const struct profile *profile, uint32_t leaf,
                       const struct context *context)
{
    const struct node *nodes = profile->tree.nodes.items;
    for (uint32_t node = leaf; nodes[node].parent; node = nodes[node].parent)
        output_varint(&pprof->inner, nodes[node].label + 1);
    put_message(&pprof->message, SAMPLE_LOCATIONS, &pprof->inner);
    uint64_t samples = profile_event_samples(&profile->events.items[context->event], nodes[leaf].self);
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (!profile->events.items[event].total.period)
            continue;
        output_varint(&pprof->inner, event == context->event ? samples : 0);
        output_varint(&pprof->inner, event == context->event ? nodes[leaf].self.period : 0);
    }
    put_message(&pprof->message, SAMPLE_VALUES, &pprof->inner);
    if (context->comm)
        put_pair(pprof, &pprof->message, SAMPLE_LABEL, "comm", context->comm);
    put_message(&pprof->out, SAMPLE, &pprof->message);
}

static void put_sample_types(struct pprof *pprof, struct profile *profile)
{
    vector_each(event, &profile->events) {
        if (!event->total.period)
            continue;
        AUTO_FREE char *name =
            text_format("%s%ssamples", pprof->out.size ? event->name : "", pprof->out.size ? " " : "");
        put_pair(pprof, &pprof->out, SAMPLE_TYPE, strings_add(&profile->strings, name),
                 event->weighs_time ? "nanoseconds" : "count");
        put_pair(pprof, &pprof->out, SAMPLE_TYPE, event->name,
                 event->unit == UNIT_NANOSECONDS ? "nanoseconds" : "count");
    }
    const struct profile_event *first = &profile->events.items[profile_first_used_event(profile)];
    const char *shown =
        profile->events.count && first->has_unequal_periods && first->total.period ? first->name : "samples";
    put_number(&pprof->out, DEFAULT_TYPE, string_number(pprof, strings_add(&profile->strings, shown)));
}

void export_pprof(const struct export_request *request, struct sink *sink)
{
    struct profile *profile = request->profile;
    struct pprof pprof = {0};
    put_bytes(&pprof.strings, STRING, "", 0);
    put_sample_types(&pprof, profile);
    for (size_t i = 0; i < profile->frames.count; i++)
        put_frame(&pprof, &profile->frames.items[i], i + 1);
    call_tree_each_child(top, &profile->tree, 0)
        for (struct tree_walk walk = {.top = top, .node = top}; tree_walk_next(&profile->tree, &walk);)
            if (!walk.leaving && profile->tree.nodes.items[walk.node].self.period)
                put_sample(&pprof, profile, walk.node, profile_context_of(profile, top));
    vector_each(remark, &profile->health.remarks)
        put_number(&pprof.out, COMMENT, string_number(&pprof, *remark));
    vector_each(note, &profile->health.notes)
        put_number(&pprof.out, COMMENT, string_number(&pprof, *note));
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
}
