#include "format/imports/folded_text.h"

#include "base/text.h"

#include <ctype.h>

enum {
    MOST_PLAIN_DIGITS = 19, /* This many digits always fit into 64 bits. */
    LONGEST_COUNT = 400,    /* in bytes: room for any double that %f prints */
    LARGEST_EXPONENT = 300, /* Beyond this, a count is zero or too large anyway. */
    GROUP_DIGITS = 3,
};

/* The length of the mark at `at` that can only separate thousands, or 0. */
static size_t group_mark_length(const char *at)
{
    static const char *const marks[] = {"'", "_", "\u2019", NO_BREAK_SPACE, "\u202f", "\u2009"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (text_after(at, marks[i]))
            return strlen(marks[i]);
    return 0;
}

static size_t count_digits(const char *at)
{
    return strspn(at, "0123456789");
}

/*
 * Returns the character that begins the fraction in this number, or NULL. Also sets the count's
 * `decimal_mark` or `ambiguous_mark`.
 */
static const char *find_decimal_mark(const char *number, struct folded_count *count)
{
    const char *first = strpbrk(number, ".,"), *last = first;
    if (!first)
        return NULL;
    for (const char *next; (next = strpbrk(last + 1, ".,"));)
        last = next;
    if (last != first && *last == *first) {
        count->decimal_mark = *last == ',' ? '.' : ',';
        return NULL;
    }
    size_t before = (size_t)(last - number);
    if (before >= 1 && before <= GROUP_DIGITS && before == count_digits(number) && *number != '0' &&
        count_digits(last + 1) == GROUP_DIGITS && !last[1 + GROUP_DIGITS]) {
        count->ambiguous_mark = *last;
        return NULL;
    }
    count->decimal_mark = *last;
    return last;
}

/* Copies the digits before the fraction, and returns where they end; NULL if their groups are malformed. */
static const char *copy_whole_part(const char *at, const char *decimal_mark, struct output *plain)
{
    for (bool is_first = true;; is_first = false) {
        size_t digits = count_digits(at);
        output_bytes(plain, at, digits);
        at += digits;
        size_t mark = at != decimal_mark && (*at == '.' || *at == ',') ? 1 : group_mark_length(at);
        if (!mark)
            return is_first || digits == GROUP_DIGITS ? at : NULL;
        /* India groups by two, except for the last three digits. */
        if (digits < (is_first ? 1 : 2) || digits > GROUP_DIGITS)
            return NULL;
        at += mark;
    }
}

/* Rewrites the count in C's own notation, for strtold. */
static bool parse_count(struct bytes text, struct folded_count *count)
{
    AUTO_FREE char *number = text_copy_part((const char *)text.data, text.size);
    AUTO_OUTPUT struct output plain = {0};
    *count = (struct folded_count){0};
    const char *at = number + (*number == '+' || *number == '-'),
               *decimal_mark = find_decimal_mark(at, count);
    if (!(at = copy_whole_part(at, decimal_mark, &plain)))
        return false;
    size_t fraction_digits = at == decimal_mark ? count_digits(++at) : 0;
    output_bytes(&plain, at, fraction_digits);
    at += fraction_digits;
    if (!plain.size)
        return false;
    long exponent = -(long)fraction_digits;
    if ((*at == 'e' || *at == 'E') && isdigit((unsigned char)at[1 + (at[1] == '+' || at[1] == '-')])) {
        char *end;
        long written = strtol(at + 1, &end, 10);
        exponent += MAX(-LARGEST_EXPONENT, MIN(written, LARGEST_EXPONENT));
        at = end;
    }
    for (; plain.size > 1 && plain.data[plain.size - 1] == '0'; plain.size--)
        exponent++;
    output_format(&plain, "e%ld", exponent);
    count->value = strtold(output_string(&plain), NULL) * (*number == '-' ? -1 : 1);
    count->places = exponent < 0 && count->value != 0 ? (unsigned)-exponent : 0;
    return at == number + text.size;
}

static bool ends_in_no_break_space(struct bytes text)
{
    size_t size = strlen(NO_BREAK_SPACE);
    return text.size >= size && memcmp(text.data + text.size - size, NO_BREAK_SPACE, size) == 0;
}

static void trim(struct bytes *text)
{
    for (text_trim_end(text); UNLIKELY(ends_in_no_break_space(*text)); text_trim_end(text))
        text->size -= strlen(NO_BREAK_SPACE);
}

/* Where the line's count begins, or 0 if it has none. */
static size_t find_count(struct bytes line, struct folded_count *count)
{
    size_t start = line.size;
    uint64_t value = 0;
    for (uint64_t place = 1; start && line.size - start < MOST_PLAIN_DIGITS && isdigit(line.data[start - 1]);
         place *= 10)
        value += place * (uint64_t)(line.data[--start] - '0');
    *count = (struct folded_count){.value = value};
    if (LIKELY(start && isblank(line.data[start - 1])))
        return start;
    while (start && line.size - start < LONGEST_COUNT && !isblank(line.data[start - 1]))
        start--;
    for (; start < line.size; start++) {
        struct bytes before = {.data = line.data, .size = start},
                     rest = {.data = line.data + start, .size = line.size - start};
        if (start && (isblank(line.data[start - 1]) || ends_in_no_break_space(before)) &&
            parse_count(rest, count))
            return start;
    }
    return 0;
}

bool folded_line_parse(struct bytes line, struct folded_line *parsed)
{
    text_skip_blanks(&line);
    trim(&line);
    size_t start = find_count(line, &parsed->count);
    if (!start)
        return false;
    struct bytes stack = {.data = line.data, .size = start};
    trim(&stack);
    /* A spreadsheet quotes a cell that holds a semicolon. */
    if (UNLIKELY(stack.size > 2 && *stack.data == '"') &&
        memchr(stack.data + 1, '"', stack.size - 1) == stack.data + stack.size - 1)
        stack = (struct bytes){.data = stack.data + 1, .size = stack.size - 2};
    parsed->stack = stack;
    parsed->count_text = (struct bytes){.data = line.data + start, .size = line.size - start};
    parsed->separator = line.data[start - 1] == '\t' ? '\t' : ' ';
    return !memchr(stack.data, 0, stack.size);
}

bool folded_next_frame(struct bytes *stack, struct bytes *frame)
{
    while (stack->size) {
        const uint8_t *semicolon = memchr(stack->data, ';', stack->size);
        *frame = (struct bytes){.data = stack->data,
                                .size = semicolon ? (size_t)(semicolon - stack->data) : stack->size};
        stack->data += frame->size + (semicolon != NULL);
        stack->size -= frame->size + (semicolon != NULL);
        if (UNLIKELY(frame->size && (isblank(*frame->data) || isblank(frame->data[frame->size - 1])))) {
            text_skip_blanks(frame);
            text_trim_end(frame);
        }
        if (frame->size)
            return true;
    }
    return false;
}
