/*
 * A growing byte buffer for building text and records, with number formatting that is faster than printf. A
 * zeroed struct is an empty buffer. Nothing is written to a file until output_drain is called.
 */
#pragma once

#include "base/memory.h"

struct output {
    char *data;
    size_t size, capacity;
};

#define AUTO_OUTPUT CLEANUP(output_free)

void output_grow(struct output *out, size_t room);
void output_free(struct output *out);

/* Makes room for `size` more bytes and returns it; the caller adds what it used to out->size. */
ALWAYS_INLINE char *output_room(struct output *out, size_t size)
{
    if (UNLIKELY(out->capacity - out->size <= size))
        output_grow(out, size);
    return out->data + out->size;
}

ALWAYS_INLINE void output_bytes(struct output *out, const void *data, size_t size)
{
    char *room = output_room(out, size);
    if (size)
        memcpy(room, data, size);
    out->size += size;
}

ALWAYS_INLINE void output_char(struct output *out, char character)
{
    *output_room(out, 1) = character;
    out->size++;
}

ALWAYS_INLINE void output_text(struct output *out, const char *text)
{
    output_bytes(out, text, strlen(text));
}

ALWAYS_INLINE void output_repeat(struct output *out, char character, size_t count)
{
    memset(output_room(out, count), character, count);
    out->size += count;
}

/* The contents as a C string, valid until the next append. */
static inline const char *output_string(struct output *out)
{
    *output_room(out, 1) = 0;
    return out->data;
}

static inline struct bytes output_contents(const struct output *out)
{
    return (struct bytes){.data = (const uint8_t *)out->data, .size = out->size};
}

/* Binary integers, in this machine's byte order. */
ALWAYS_INLINE void output_u16(struct output *out, uint16_t value)
{
    output_bytes(out, &value, sizeof value);
}

ALWAYS_INLINE void output_u32(struct output *out, uint32_t value)
{
    output_bytes(out, &value, sizeof value);
}

ALWAYS_INLINE void output_u64(struct output *out, uint64_t value)
{
    output_bytes(out, &value, sizeof value);
}

/* Unsigned LEB128. */
void output_varint(struct output *out, uint64_t value);
/* Appends a string and its NUL. */
void output_terminated(struct output *out, const char *text);

/* Numbers as text, right-aligned in at least `width` columns (at most 32). */
void output_decimal(struct output *out, uint64_t value, unsigned width, char fill);
void output_signed(struct output *out, int64_t value, unsigned width);
void output_hex(struct output *out, uint64_t value, unsigned width);
/* Appends three significant digits and a unit, as in "12.3 ms". */
void output_duration(struct output *out, double nanoseconds);
void output_format(struct output *out, const char *format, ...) PRINTF_LIKE(2);

/* Writes everything, across short writes and signals. On failure errno says why. */
bool write_all(int descriptor, const void *data, size_t size);
/* Writes the contents and empties the buffer. */
bool output_drain(struct output *out, int descriptor);

/* A number as a temporary string, for use in a printf argument list. */
struct short_text {
    char text[32];
};
struct short_text short_text_grouped(uint64_t value);
struct short_text short_text_duration(double nanoseconds);
/* GROUPED separates thousands with commas, and DURATION formats as output_duration does. */
#define GROUPED(value) (short_text_grouped(value).text)
#define DURATION(nanoseconds) (short_text_duration((double)(nanoseconds)).text)
/* The ending of a regular noun after this count, as in "%s sample%s". */
#define PLURAL(count) ((count) == 1 ? "" : "s")
