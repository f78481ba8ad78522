#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <wchar.h>

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

void text_split(const char *text, const char *separators, text_list *pieces)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        vector_push(pieces, text_copy_part(text, length));
        text += length;
    }
}

bool text_list_has(const text_list *list, const char *text)
{
    return text_index(text, (const char *const *)list->items, list->count) >= 0;
}

bool text_has_word(const char *words, const char *word)
{
    CLEANUP(text_list_free) text_list list = {0};
    text_split(words ?: "", " ", &list);
    return text_list_has(&list, word);
}

int text_index(const char *text, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (names[i] && text_equal(names[i], text))
            return (int)i;
    return -1;
}

static const char *take_number(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)*text))
        return NULL;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, text_after(text, "0x") ? 16 : 10);
    return errno ? NULL : end;
}

bool text_to_number(const char *text, uint64_t *value)
{
    const char *end = take_number(text, value);
    return end && !*end;
}

bool text_to_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "BKMG";
    const char *end = take_number(text, bytes);
    if (!end || !*end)
        return end;
    const char *unit = strchr(units, toupper((unsigned char)*end));
    return unit && !end[1] && !__builtin_mul_overflow(*bytes, 1ULL << 10 * (unit - units), bytes);
}

bool text_to_duration(const char *text, uint64_t default_unit, uint64_t *nanoseconds)
{
    static const char *const names[] = {"ns", "us", "µs", "ms", "s", "m", "h", "d"};
    static const double sizes[] = {1, 1e3, 1e3, 1e6, 1e9, 60e9, 3600e9, 86400e9};
    if (!isdigit((unsigned char)*text) && *text != '.')
        return false;
    char *end;
    long double value = strtold(text, &end);
    int unit = TEXT_INDEX(end + strspn(end, " "), names);
    if (end == text || (*end && unit < 0))
        return false;
    value = value * (*end ? sizes[unit] : (long double)default_unit) + 0.5L;
    if (value >= (long double)INT64_MAX)
        return false;
    *nanoseconds = (uint64_t)value;
    return true;
}

bool text_to_list(const char *text, int limit, int_vector *numbers)
{
    for (;; text++) {
        uint64_t first = 0;
        text = take_number(text, &first);
        uint64_t last = first;
        if (text && *text == '-')
            text = take_number(text + 1, &last);
        if (!text || last < first || last > (uint64_t)limit)
            return false;
        for (uint64_t number = first; number <= last; number++)
            vector_push(numbers, (int)number);
        if (*text != ',')
            return !*text;
    }
}

static void skip(struct bytes *text, size_t count)
{
    text->data += count;
    text->size -= count;
}

/*
 * A carriage return alone ends a line only if no newline is near. That way, a usual line is searched only
 * once.
 */
static const uint8_t *find_line_end(struct bytes text)
{
    enum { NEAR = 1024 };
    for (; text.size; skip(&text, MIN(text.size, NEAR))) {
        size_t size = MIN(text.size, NEAR);
        const uint8_t *end = memchr(text.data, '\n', size);
        if (LIKELY(end))
            return end;
        if ((end = memchr(text.data, '\r', size)))
            return end + (end + 1 < text.data + text.size && end[1] == '\n');
    }
    return NULL;
}

bool text_next_line(struct bytes *rest, struct bytes *line)
{
    if (!rest->size)
        return false;
    const uint8_t *newline = find_line_end(*rest);
    *line = (struct bytes){.data = rest->data, .size = newline ? (size_t)(newline - rest->data) : rest->size};
    skip(rest, line->size + (newline != NULL));
    while (line->size && line->data[line->size - 1] == '\r')
        line->size--;
    if (line->size >= 3 && memcmp(line->data, "\xef\xbb\xbf", 3) == 0)
        skip(line, 3);
    return true;
}

bool text_skip_blanks(struct bytes *text)
{
    size_t before = text->size;
    while (text->size && (*text->data == ' ' || *text->data == '\t'))
        skip(text, 1);
    return text->size < before;
}

bool text_take_hex(struct bytes *text, uint64_t *value)
{
    text_skip_blanks(text);
    if (text->size > 2 && text->data[0] == '0' && (text->data[1] | 0x20) == 'x')
        skip(text, 2);
    size_t digits = 0;
    uint64_t sum = 0;
    for (; digits < text->size && isxdigit(text->data[digits]); digits++)
        sum = sum << 4 | (uint64_t)((text->data[digits] & 15) + 9 * (text->data[digits] >> 6));
    skip(text, digits);
    *value = sum;
    return digits >= 1 && digits <= 16;
}

static locale_t utf8_locale;

static void open_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/*
 * Switches this thread to UTF-8, which the output is in whatever the user's locale. Returns the previous
 * locale.
 */
static locale_t enter_utf8(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_utf8_locale);
    return uselocale(utf8_locale);
}

size_t text_decode(const char *text, size_t length, uint32_t *code_point)
{
    *code_point = (unsigned char)*text;
    if (*code_point < 0x80)
        return 1;
    locale_t previous = enter_utf8();
    wchar_t character = 0;
    size_t size = mbrtowc(&character, text, length, &(mbstate_t){0});
    uselocale(previous);
    *code_point = (uint32_t)character;
    return size <= 4 && *code_point <= 0x10ffff ? size : 0;
}

/* Controls, line separators, and the marks that reorder the text around them. */
static bool is_unprintable(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

static size_t plain_prefix(const char *text, size_t length)
{
    size_t plain = 0;
    while (plain < length && (unsigned char)(text[plain] - ' ') < 0x7f - ' ')
        plain++;
    return plain;
}

void output_printable_part(struct output *out, const char *text, size_t length)
{
    while (length) {
        uint32_t point = ' ';
        size_t size = plain_prefix(text, length);
        if (!size)
            size = text_decode(text, length, &point);
        if (size && !is_unprintable(point)) {
            output_bytes(out, text, size);
        } else {
            size = 1;
            output_format(out, "\\x%02x", (unsigned char)*text);
        }
        text += size;
        length -= size;
    }
}

void output_printable(struct output *out, const char *text)
{
    output_printable_part(out, text, strlen(text));
}

/* Measures the text up to `limit` columns, and returns how many bytes that covers. */
static size_t measure(const char *text, size_t length, size_t limit, size_t *columns)
{
    size_t at = *columns = plain_prefix(text, MIN(length, limit));
    while (at < length) {
        uint32_t point;
        size_t size = text_decode(text + at, length - at, &point), width = 1;
        if (size > 1) {
            locale_t previous = enter_utf8();
            width = (size_t)abs(wcwidth((wchar_t)point));
            uselocale(previous);
        }
        if (*columns + width > limit)
            break;
        *columns += width;
        at += MAX(size, 1);
    }
    return at;
}

size_t text_width(const char *text, size_t length)
{
    size_t columns;
    measure(text, length, SIZE_MAX, &columns);
    return columns;
}

size_t text_fit(const char *text, size_t length, size_t columns)
{
    size_t used;
    return measure(text, length, columns, &used);
}
