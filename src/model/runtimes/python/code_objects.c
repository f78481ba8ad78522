#include "model/runtimes/python/code_objects.h"

/* Offsets in PyVarObject, PyBytesObject and PyASCIIObject, which all the known versions share. */
enum { OBJECT_TYPE = 8, OBJECT_SIZE = 16, BYTES_DATA = 32, STRING_STATE = 32 };
/* The bits of the `state` of a string. */
enum { STRING_KIND_SHIFT = 2, STRING_KIND_MASK = 7, STRING_IS_COMPACT = 1 << 5, STRING_IS_ASCII = 1 << 6 };

enum {
    OWNED_BY_GENERATOR = 1, /* enum _frameowner */
    REFERENCE_TAGS = 3,     /* From 3.14 on, the low bits of the pointer to the code are flags. */
    CODE_UNIT = 2,          /* The bytes in an instruction. */
    /* These two bound the time for one frame. They were chosen by judgement. */
    LONGEST_TEXT = 1024,
    LONGEST_LINE_TABLE = 1 << 20,
};

/* UTF-8 takes at most four bytes for a character. */
struct text {
    char bytes[4 * LONGEST_TEXT + 1];
    size_t size;
};

static void append_character(struct text *text, uint32_t character)
{
    /* A byte of a file name that is not UTF-8 is held as one of these surrogates (PEP 383). */
    bool is_raw_byte = character >= 0xdc80 && character <= 0xdcff;
    if (character < 0x80 || is_raw_byte) {
        text->bytes[text->size++] = (char)character;
        return;
    }
    unsigned following = 1 + (character >= 0x800) + (character >= 0x10000);
    text->bytes[text->size++] = (char)(0xff80 >> following | character >> 6 * following);
    while (following--)
        text->bytes[text->size++] = (char)(0x80 | (character >> 6 * following & 0x3f));
}

static bool append_characters(const struct interpreter_walk *walk, uint64_t address, size_t length,
                              size_t width, struct text *text)
{
    uint8_t characters[sizeof(uint32_t) * LONGEST_TEXT];
    if ((width != 1 && width != 2 && width != 4) || !python_read(walk, address, characters, length * width))
        return false;
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0;
        memcpy(&character, characters + i * width, width);
        append_character(text, character);
    }
    return true;
}

/* Reads a str as UTF-8. If it fails, the text has the size 0. */
static bool read_text(const struct interpreter_walk *walk, uint64_t address, struct text *text)
{
    const struct python_layout *layout = &python_build_of(walk)->layout;
    uint8_t header[STRING_STATE + 1];
    text->size = 0;
    if (!python_read(walk, address, header, sizeof header))
        return false;
    uint64_t length = load_u64(header + OBJECT_SIZE, false);
    unsigned state = header[STRING_STATE], width = state >> STRING_KIND_SHIFT & STRING_KIND_MASK;
    if (!(state & STRING_IS_COMPACT) || length > LONGEST_TEXT)
        return false;
    if (state & STRING_IS_ASCII) {
        if (!python_read(walk, address + layout->ascii_text, text->bytes, length))
            return false;
        text->size = length;
    } else {
        /* PyCompactUnicodeObject adds two words to PyASCIIObject, and before 3.12 three. */
        size_t start = layout->ascii_text + (2 + (layout->minor_version < 12)) * sizeof(uint64_t);
        if (!append_characters(walk, address + start, length, width, text))
            return false;
    }
    return true;
}

/* Reads a line table piece by piece, because a large one is seldom needed to its end. */
struct line_table {
    const struct interpreter_walk *walk;
    uint64_t address, size, position;
    uint8_t piece[256];
};

/* Returns false at the end of the table. */
static bool next_byte(struct line_table *table, uint8_t *byte)
{
    size_t index = table->position % sizeof table->piece;
    if (table->position >= table->size ||
        (!index && !python_read(table->walk, table->address + table->position, table->piece,
                                MIN(sizeof table->piece, table->size - table->position))))
        return false;
    table->position++;
    *byte = table->piece[index];
    return true;
}

/* In 3.9, each pair of bytes advances the bytecode offset and then the line (Objects/lnotab_notes.txt). */
static int64_t line_in_3_9(struct line_table *table, int64_t line, int64_t instruction)
{
    int64_t start = 0;
    for (uint8_t size, change; next_byte(table, &size) && next_byte(table, &change);) {
        if ((start += size) > instruction * CODE_UNIT)
            break;
        line += (int8_t)change;
    }
    return line;
}

/* In 3.10, each pair gives the size of a range and its change of line. The range may have no line. */
static int64_t line_in_3_10(struct line_table *table, int64_t line, int64_t instruction)
{
    int64_t end = 0;
    for (uint8_t size, change; next_byte(table, &size) && next_byte(table, &change);) {
        bool has_line = (int8_t)change != INT8_MIN;
        line += has_line ? (int8_t)change : 0;
        if ((end += size) > instruction * CODE_UNIT)
            return has_line ? line : 0;
    }
    return 0;
}

/* Each byte holds six bits of the number, the lowest bits first. Bit 0 of the number is its sign. */
static int64_t next_signed_number(struct line_table *table)
{
    enum { BITS = 6, HAS_MORE = 1 << BITS };
    uint64_t number = 0;
    uint8_t byte = HAS_MORE;
    for (unsigned shift = 0; shift < 32 && byte & HAS_MORE && next_byte(table, &byte); shift += BITS)
        number |= (uint64_t)(byte % HAS_MORE) << shift;
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

/* From 3.11 on, an entry's first byte gives its form and its length (InternalDocs/code_objects.md). */
static int64_t line_in_locations(struct line_table *table, int64_t line, int64_t instruction)
{
    enum { BEGINS_ENTRY = 0x80, ONE_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15 };
    int64_t end = 0;
    for (uint8_t byte; next_byte(table, &byte);) {
        if (!(byte & BEGINS_ENTRY))
            continue;
        int form = byte >> 3 & 0xf;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += next_signed_number(table);
        else if (form >= ONE_LINE && form < NO_COLUMNS)
            line += form - ONE_LINE;
        if ((end += (byte & 7) + 1) > instruction)
            return form == NO_LOCATION ? 0 : line;
    }
    return 0;
}

/* All that decides a frame's function and line. It is hashed as bytes. */
struct frame_key {
    uint64_t serial, code, name, file, line_table;
    int64_t instruction, first_line;
    uint64_t version, name_digest, file_digest;
};

/* Returns 0 if the instruction has no line. */
static uint32_t find_line(const struct interpreter_walk *walk, const struct frame_key *key)
{
    unsigned minor_version = python_build_of(walk)->layout.minor_version;
    struct line_table table = {.walk = walk, .address = key->line_table + BYTES_DATA};
    int64_t line = key->first_line;
    if (!python_read(walk, key->line_table + OBJECT_SIZE, &table.size, sizeof table.size) ||
        table.size > LONGEST_LINE_TABLE)
        return 0;
    if (key->instruction >= 0 && minor_version == 9)
        line = line_in_3_9(&table, line, key->instruction);
    else if (key->instruction >= 0)
        line = (minor_version == 10 ? line_in_3_10 : line_in_locations)(&table, line, key->instruction);
    return line == (uint32_t)line ? (uint32_t)line : 0;
}

/*
 * The memory of a freed code object and of its strings is reused at once, so their addresses do not identify
 * a function. From 3.12 on, each code object has a version number that identifies it. Before 3.12, the name
 * and the file name are read every time.
 */
static bool find_offset(const struct interpreter_walk *walk, struct frame_key key, uint64_t *offset)
{
    struct text name, file;
    struct digest digest = digest_of(&key, sizeof key);
    if (key.version && (*offset = map_get(walk->memo, digest.low, digest.high)))
        return true;
    if (!read_text(walk, key.name, &name))
        return false;
    read_text(walk, key.file, &file);
    if (!key.version) {
        key.name_digest = digest_of(name.bytes, name.size).low;
        key.file_digest = digest_of(file.bytes, file.size).low;
        digest = digest_of(&key, sizeof key);
        if ((*offset = map_get(walk->memo, digest.low, digest.high)))
            return true;
    }
    name.bytes[name.size] = file.bytes[file.size] = 0;
    uint32_t number = runtime_functions_add(
        walk->functions, (struct runtime_function){.name = name.bytes, .file = file.bytes});
    if (number == RUNTIME_NOT_CAPTURED)
        return false;
    *offset = runtime_offset(number, find_line(walk, &key));
    map_put(walk->memo, digest.low, digest.high)->value = *offset;
    return true;
}

enum python_place python_place_of(const struct interpreter_walk *walk, const uint8_t *frame, uint64_t *offset)
{
    const struct python_build *python = python_build_of(walk);
    const struct python_layout *layout = &python->layout;
    uint64_t address = load_u64(frame + layout->code, false) & ~(uint64_t)REFERENCE_TAGS;
    uint8_t code[PYTHON_LARGEST_STRUCT];
    if (!python_read(walk, address, code, layout->code_size) ||
        load_u64(code + OBJECT_TYPE, false) != python->code_type + walk->bias)
        return PLACE_INVALID;
    struct frame_key key = {.serial = walk->serial,
                            .code = address,
                            .name = load_u64(code + layout->name, false),
                            .file = load_u64(code + layout->file, false),
                            .line_table = load_u64(code + layout->line_table, false),
                            .first_line = (int32_t)load_u32(code + layout->first_line, false),
                            .version = layout->version ? load_u32(code + layout->version, false) : 0};
    if (layout->bytecode) {
        /* A frame that has not begun points to just before its first instruction. */
        key.instruction =
            (int64_t)(load_u64(frame + layout->instruction, false) - address - layout->bytecode) / CODE_UNIT;
        if (key.instruction < -1 || key.instruction >= (int32_t)load_u32(code + OBJECT_SIZE, false))
            return PLACE_INVALID;
        if (frame[layout->owner] != OWNED_BY_GENERATOR &&
            key.instruction < (int32_t)load_u32(code + layout->first_traceable, false))
            return PLACE_INCOMPLETE;
    } else {
        /* In 3.9, f_lasti counts bytes and not instructions. */
        key.instruction = (int32_t)load_u32(frame + layout->instruction, false);
        key.instruction /= layout->minor_version == 9 ? CODE_UNIT : 1;
    }
    return find_offset(walk, key, offset) ? PLACE_FOUND : PLACE_INVALID;
}
