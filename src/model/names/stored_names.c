#include "model/names/stored_names.h"

#include "base/sort.h"

enum { FLAG_UNVERIFIED = 1, FLAG_TIMED = 2, FLAG_INCOMPLETE = 4, FLAG_OLDER = 8 };

void object_key_write(struct output *out, const struct object *object)
{
    output_varint(out, object->kind);
    output_terminated(out, object->path);
    output_varint(out, object->build_id.size);
    output_bytes(out, object->build_id.bytes, object->build_id.size);
    output_varint(out, object->inode.major);
    output_varint(out, object->inode.minor);
    output_varint(out, object->inode.number);
    output_varint(out, object->inode.generation);
    output_varint(out, object->kind == OBJECT_MODULE ? object->start : 0);
}

struct digest object_key(const struct object *object)
{
    AUTO_OUTPUT struct output key = {0};
    object_key_write(&key, object);
    return digest_of(key.data, key.size);
}

/* A name is written out once in each object, and afterwards referred to by its number. */
static void write_name(struct output *out, struct map *numbers, const char *name)
{
    struct map_entry *entry = map_put(numbers, (uintptr_t)name, 0);
    output_varint(out, entry->value);
    if (!entry->value) {
        entry->value = numbers->count;
        output_terminated(out, name);
    }
}

static void write_places(struct output *out, const struct stored_object *stored)
{
    AUTO_MAP struct map numbers = {0};
    uint64_t previous = 0;
    output_varint(out, stored->places.count);
    vector_each(place, &stored->places) {
        output_varint(out, place->offset - previous);
        output_varint(out, place->offset - place->function_start);
        output_varint(out, place->absence);
        write_name(out, &numbers, place->name);
        output_varint(out, place->inlined_count);
        for (size_t i = 0; i < place->inlined_count; i++)
            write_name(out, &numbers, place->inlined[i]);
        previous = place->offset;
    }
}

void stored_object_write(struct output *block, const struct object *object,
                         const struct stored_object *stored)
{
    AUTO_OUTPUT struct output key = {0};
    object_key_write(&key, object);
    output_varint(block, key.size);
    output_bytes(block, key.data, key.size);
    output_varint(block, (stored->unverified ? FLAG_UNVERIFIED : 0) |
                             (stored->code_is_timed ? FLAG_TIMED : 0) |
                             (stored->code_is_incomplete ? FLAG_INCOMPLETE : 0) |
                             (stored->code_is_older ? FLAG_OLDER : 0));
    output_varint(block, stored->code_absence);
    write_places(block, stored);
    code_list_write(block, &stored->code);
}

typedef VECTOR(const char *) name_list;

static const char *read_name(struct cursor *block, name_list *known)
{
    uint64_t number = cursor_varint(block);
    if (!number)
        return *vector_push(known, cursor_text(block));
    if (number > known->count) {
        cursor_fail(block);
        return "";
    }
    return known->items[number - 1];
}

static uint8_t read_absence(struct cursor *block)
{
    uint64_t absence = cursor_varint(block);
    return absence < ABSENCE_COUNT ? (uint8_t)absence : ABSENCE_NO_SYMBOL;
}

static void read_places(struct cursor *block, struct stored_object *stored, struct arena *arena)
{
    AUTO_VECTOR name_list known = {0};
    uint64_t offset = 0;
    for (uint64_t count = cursor_varint(block); count && !block->failed; count--) {
        struct stored_place place = {.offset = offset += cursor_varint(block)};
        place.function_start = offset - cursor_varint(block);
        place.absence = read_absence(block);
        place.name = read_name(block, &known);
        place.inlined_count = (uint32_t)cursor_bound(block, cursor_varint(block), 1);
        const char **inlined = arena_new(arena, place.inlined_count * sizeof *inlined);
        for (size_t i = 0; i < place.inlined_count; i++)
            inlined[i] = read_name(block, &known);
        place.inlined = inlined;
        if (!block->failed)
            vector_push(&stored->places, place);
    }
}

void stored_names_read(struct stored_names *names, struct cursor block)
{
    while (cursor_left(&block)) {
        struct bytes key = cursor_bytes(&block, cursor_varint(&block));
        struct digest digest = digest_of(key.data, key.size);
        struct map_entry *entry = map_put(&names->by_key, digest.low, digest.high);
        struct stored_object *stored = entry->pointer =
            entry->pointer ?: ARENA_NEW(&names->arena, struct stored_object);
        uint64_t flags = cursor_varint(&block);
        stored->unverified = flags & FLAG_UNVERIFIED;
        stored->code_is_timed = flags & FLAG_TIMED;
        stored->code_is_incomplete = flags & FLAG_INCOMPLETE;
        stored->code_is_older = flags & FLAG_OLDER;
        stored->code_absence = read_absence(&block);
        read_places(&block, stored, &names->arena);
        code_list_read(&block, &stored->code);
    }
    map_each(entry, &names->by_key)
        vector_sort_by_key(&((struct stored_object *)entry->pointer)->places, offset);
}

const struct stored_object *stored_names_find(const struct stored_names *names, const struct object *object)
{
    if (!names->by_key.count)
        return NULL;
    struct digest key = object_key(object);
    return map_get_pointer(&names->by_key, key.low, key.high);
}

void stored_names_free(struct stored_names *names)
{
    map_each(entry, &names->by_key) {
        struct stored_object *stored = entry->pointer;
        vector_free(&stored->places);
        vector_free(&stored->code);
    }
    map_free(&names->by_key);
    arena_free(&names->arena);
}
