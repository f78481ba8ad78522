#include "base/output.h"

#include <endian.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { WIDEST_NUMBER = 32 };

void output_grow(struct output *out, size_t room)
{
    out->capacity = MAX(out->size + room + 64, 2 * out->capacity);
    out->data = memory_resize(out->data, out->capacity, 1);
}

void output_free(struct output *out)
{
    free(out->data);
    *out = (struct output){0};
}

void output_varint(struct output *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        output_char(out, (char)(value | 0x80));
    output_char(out, (char)value);
}

void output_terminated(struct output *out, const char *text)
{
    output_bytes(out, text, strlen(text) + 1);
}

/* Appends a field of `fill` characters for a number of `digits` digits, and returns its end. */
ALWAYS_INLINE char *number_field(struct output *out, unsigned digits, unsigned width, char fill)
{
    char *start = output_room(out, WIDEST_NUMBER);
    memset(start, fill, WIDEST_NUMBER);
    width = MIN(MAX(width, digits), WIDEST_NUMBER);
    out->size += width;
    return start + width;
}

static unsigned decimal_digits(uint64_t value)
{
    unsigned digits = 1;
    for (uint64_t limit = 10; digits < 20 && value >= limit; limit *= 10)
        digits++;
    return digits;
}

void output_decimal(struct output *out, uint64_t value, unsigned width, char fill)
{
    char *at = number_field(out, decimal_digits(value), width, fill);
    for (; value >= 100; value /= 100) {
        unsigned pair = (unsigned)(value % 100);
        *--at = (char)('0' + pair % 10);
        *--at = (char)('0' + pair / 10);
    }
    *--at = (char)('0' + value % 10);
    if (value >= 10)
        *--at = (char)('0' + value / 10);
}

void output_signed(struct output *out, int64_t value, unsigned width)
{
    if (value >= 0) {
        output_decimal(out, (uint64_t)value, width, ' ');
        return;
    }
    unsigned digits = decimal_digits(-(uint64_t)value);
    output_decimal(out, -(uint64_t)value, MAX(width, digits + 1), ' ');
    out->data[out->size - digits - 1] = '-';
}

/* Converts to eight hexadecimal digits at once, in the order in which they are printed. */
ALWAYS_INLINE uint64_t hex_digits(uint32_t value)
{
    uint64_t spread = ((uint64_t)value << 16 | value) & 0x0000ffff0000ffff;
    spread = (spread << 8 | spread) & 0x00ff00ff00ff00ff;
    spread = (spread << 4 | spread) & 0x0f0f0f0f0f0f0f0f;
    uint64_t letters = (spread + 0x0606060606060606) >> 4 & 0x0101010101010101;
    return htobe64(spread + 0x3030303030303030 + letters * ('a' - '0' - 10));
}

void output_hex(struct output *out, uint64_t value, unsigned width)
{
    unsigned digits = (67 - (unsigned)__builtin_clzll(value | 1)) / 4;
    value <<= 64 - 4 * digits;
    uint64_t text[] = {hex_digits((uint32_t)(value >> 32)), hex_digits((uint32_t)value)};
    output_room(out, WIDEST_NUMBER + sizeof text);
    memcpy(number_field(out, digits, width, ' ') - digits, text, sizeof text);
}

void output_duration(struct output *out, double nanoseconds)
{
    output_text(out, DURATION(nanoseconds));
}

void output_format(struct output *out, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(output_room(out, room), room, format, arguments);
        va_end(arguments);
        if (length < 0 || (size_t)length < room) {
            out->size += (size_t)MAX(length, 0);
            return;
        }
        room = (size_t)length + 1;
    }
}

bool write_all(int descriptor, const void *data, size_t size)
{
    for (const char *at = data; size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, at, size));
        if (written < 0)
            return false;
        at += written;
        size -= (size_t)written;
    }
    return true;
}

bool output_drain(struct output *out, int descriptor)
{
    size_t size = out->size;
    out->size = 0;
    return write_all(descriptor, out->data, size);
}

struct short_text short_text_grouped(uint64_t value)
{
    struct short_text result = {0};
    unsigned digits = decimal_digits(value);
    char *at = result.text + digits + (digits - 1) / 3;
    for (unsigned i = 0; i < digits; i++, value /= 10) {
        if (i && i % 3 == 0)
            *--at = ',';
        *--at = (char)('0' + value % 10);
    }
    return result;
}

struct short_text short_text_duration(double nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    double value = nanoseconds;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    int decimals = 0;
    if (unit > 0 && value < 99.95)
        decimals = value < 9.995 ? 2 : 1;
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}
