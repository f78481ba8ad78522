#include "format/ftrace_raw.h"

#include "base/clock.h"
#include "format/ftrace_scan.h"

#include <ctype.h>

/* Digits, read in both radixes. */
struct raw_number {
    uint64_t as_hex, as_decimal;
    bool has_digits;
    bool is_surely_hex; /* It has a letter or "0x". */
};

static struct raw_number raw_number_of(struct bytes text)
{
    if (!text.size)
        return (struct raw_number){0};
    struct cursor cursor = cursor_over(text, false);
    struct raw_number number = {.is_surely_hex = take_text(&cursor, "0x")};
    for (uint8_t character; isxdigit(character = peek(&cursor)); cursor.at++) {
        unsigned digit = is_digit(character) ? character - '0' : (character | 0x20) - 'a' + 10;
        number.as_hex = number.as_hex * 16 + digit;
        number.as_decimal = number.as_decimal * 10 + digit;
        number.is_surely_hex |= !is_digit(character);
        number.has_digits = true;
    }
    return number;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

/*
 * trace-cmd prints the two times in hexadecimal without "0x" where it follows the record's print format.
 * Otherwise it prints them in decimal, and the function as an address. The line's timestamp shows which it
 * did, since it is normally on the same clock.
 */
static uint64_t duration_of(struct bytes fields, const struct ftrace_line *line)
{
    struct raw_number start = raw_number_of(ftrace_field_rest(fields, " calltime="));
    struct raw_number end = raw_number_of(ftrace_field_rest(fields, " rettime="));
    if (!start.has_digits || !end.has_digits)
        return FTRACE_UNKNOWN;
    uint64_t decimal_error = distance(end.as_decimal, line->time);
    bool is_decimal = !start.is_surely_hex && !end.is_surely_hex &&
                      decimal_error < distance(end.as_hex, line->time) &&
                      (decimal_error < SECOND || is_digit(*line->name.data));
    uint64_t from = is_decimal ? start.as_decimal : start.as_hex,
             to = is_decimal ? end.as_decimal : end.as_hex;
    /* A line that was truncated inside its last number has no duration. */
    return to < from ? FTRACE_UNKNOWN : to - from;
}

bool ftrace_parse_raw_call(struct bytes fields, struct ftrace_line *line)
{
    struct cursor function = cursor_over(ftrace_field_rest(fields, "func="), false);
    const uint8_t *start = function.at;
    while (is_word_character(peek(&function)))
        function.at++;
    if (function.at == start)
        return false;
    uint64_t depth = ftrace_field_number(fields, " depth=");
    line->name = bytes_between(start, function.at);
    line->depth = depth <= INT16_MAX ? (int32_t)depth : -1;
    line->has_bar = true; /* The depth does not depend on indentation. */
    line->duration = duration_of(fields, line);
    return true;
}

const uint8_t *ftrace_raw_flags_column(struct bytes digits)
{
    uint64_t flags = raw_number_of(digits).as_hex;
    if (flags & FTRACE_NMI)
        return (const uint8_t *)"..z";
    if (flags & FTRACE_HARDIRQ)
        return (const uint8_t *)(flags & FTRACE_SOFTIRQ ? "..H" : "..h");
    return (const uint8_t *)(flags & FTRACE_SOFTIRQ ? "..s" : "...");
}
