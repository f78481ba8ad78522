/*
 * Helpers that step through a line of ftrace text. Each take_ function moves the cursor only if it finds
 * what it is asked for.
 */
#pragma once

#include "format/ftrace_text.h"

ALWAYS_INLINE uint8_t peek(const struct cursor *cursor)
{
    return cursor->at < cursor->end ? *cursor->at : 0;
}

ALWAYS_INLINE bool is_digit(uint8_t character)
{
    return (unsigned)(character - '0') < 10;
}

ALWAYS_INLINE bool take_char(struct cursor *cursor, char wanted)
{
    bool found = peek(cursor) == (uint8_t)wanted;
    cursor->at += found;
    return found;
}

ALWAYS_INLINE bool take_text(struct cursor *cursor, const char *wanted)
{
    bool found = cursor_left(cursor) >= strlen(wanted) && memcmp(cursor->at, wanted, strlen(wanted)) == 0;
    cursor->at += found ? strlen(wanted) : 0;
    return found;
}

ALWAYS_INLINE bool take_ending(struct cursor *cursor, const char *wanted)
{
    size_t length = strlen(wanted);
    bool found = cursor_left(cursor) >= length && memcmp(cursor->end - length, wanted, length) == 0;
    cursor->end -= found ? length : 0;
    return found;
}

/*
 * Returns the number of spaces. Half of a function graph is spaces, so they are compared eight at a time.
 */
ALWAYS_INLINE size_t take_spaces(struct cursor *cursor)
{
    const uint8_t *start = cursor->at;
    for (; cursor_left(cursor) >= 8; cursor->at += 8) {
        uint64_t others = load_u64(cursor->at, BYTE_ORDER == BIG_ENDIAN) ^ 0x2020202020202020;
        if (others) {
            cursor->at += __builtin_ctzll(others) / 8;
            return (size_t)(cursor->at - start);
        }
    }
    while (peek(cursor) == ' ')
        cursor->at++;
    return (size_t)(cursor->at - start);
}

ALWAYS_INLINE void drop_trailing_spaces(struct cursor *cursor)
{
    while (cursor->end > cursor->at && cursor->end[-1] == ' ')
        cursor->end--;
}

ALWAYS_INLINE bool take_number(struct cursor *cursor, uint64_t *value)
{
    const uint8_t *start = cursor->at;
    for (*value = 0; is_digit(peek(cursor)); cursor->at++)
        *value = *value * 10 + (*cursor->at - '0');
    return cursor->at > start;
}

/*
 * Takes the fraction that may follow `whole`, and returns the number multiplied by 10 to the power of
 * `places`.
 */
ALWAYS_INLINE uint64_t take_fraction(struct cursor *cursor, uint64_t whole, unsigned places)
{
    static const uint32_t powers[] = {1,      10,      100,      1000,      10000,
                                      100000, 1000000, 10000000, 100000000, 1000000000};
    if (take_char(cursor, '.'))
        for (; is_digit(peek(cursor)); cursor->at++)
            if (places) {
                whole = whole * 10 + (*cursor->at - '0');
                places--;
            }
    return whole * powers[places];
}

ALWAYS_INLINE const uint8_t *find_char(const struct cursor *cursor, char wanted)
{
    return memchr(cursor->at, wanted, cursor_left(cursor));
}

ALWAYS_INLINE const uint8_t *find_text(const struct cursor *cursor, const char *wanted)
{
    return memmem(cursor->at, cursor_left(cursor), wanted, strlen(wanted));
}

ALWAYS_INLINE struct bytes bytes_between(const uint8_t *start, const uint8_t *end)
{
    return (struct bytes){.data = start, .size = (size_t)(end - start)};
}

/*
 * Functions that are not inlined take a struct bytes, which is passed in registers. A cursor would be
 * passed in memory, which is slower.
 */
ALWAYS_INLINE struct bytes rest_of(const struct cursor *cursor)
{
    return bytes_between(cursor->at, cursor->end);
}

ALWAYS_INLINE struct cursor scan_of(struct bytes text)
{
    return (struct cursor){.at = text.data, .end = text.data + text.size};
}

ALWAYS_INLINE bool is_word_character(uint8_t character)
{
    return (unsigned)((character | 0x20) - 'a') < 26 || is_digit(character) || character == '_' ||
           character == '.' || character == '$';
}

/* These parse the rest of a line after its leading columns. They are in ftrace_body.c. */
enum ftrace_line_kind ftrace_parse_exit(struct bytes rest, struct ftrace_line *line);
enum ftrace_line_kind ftrace_parse_event(struct bytes rest, struct ftrace_line *line);
enum ftrace_line_kind ftrace_parse_unusual_call(struct bytes rest, struct ftrace_line *line);
enum ftrace_line_kind ftrace_parse_function_or_event(struct bytes rest, struct ftrace_line *line);
enum ftrace_line_kind ftrace_parse_other(struct bytes rest, struct ftrace_line *line);
