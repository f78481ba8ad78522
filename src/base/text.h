/* Small operations on text, including making untrusted text safe to show. */
#pragma once

#include "base/output.h"
#include "base/vector.h"

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool bytes_equal_text(struct bytes bytes, const char *text)
{
    return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

/* What follows `prefix` in `text`, or NULL if the text does not begin with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix);
/* The last component of a path. */
const char *text_base_name(const char *path);
/* Appends the non-empty pieces between the characters of `separators`. */
void text_split(const char *text, const char *separators, text_list *pieces);
bool text_list_has(const text_list *list, const char *text);
/* Whether one of the blank-separated `words`, which may be NULL, is `word`. */
bool text_has_word(const char *words, const char *word);
/* The index of `text` among `count` names, some of which may be NULL, or -1. */
int text_index(const char *text, const char *const *names, size_t count);
#define TEXT_INDEX(text, names) text_index(text, names, COUNT_OF(names))

/* Each parses the whole text, or returns false. A number is decimal, or hexadecimal after 0x. */
bool text_to_number(const char *text, uint64_t *value);
/* A number with an optional K, M or G (powers of 1024) or B. */
bool text_to_size(const char *text, uint64_t *bytes);
/*
 * A decimal number with a unit (ns, us, ms, s, m, h, d); a bare number counts in `default_unit` nanoseconds.
 */
bool text_to_duration(const char *text, uint64_t default_unit, uint64_t *nanoseconds);
/* A list such as 0,2-5, appended in order. Numbers above `limit` are refused. */
bool text_to_list(const char *text, int limit, int_vector *numbers);

/* Takes the next line off `rest`, without its line end or a leading byte order mark. False at the end. */
bool text_next_line(struct bytes *rest, struct bytes *line);
/* Takes hexadecimal digits, after optional blanks and 0x, off the front of `text`. */
bool text_take_hex(struct bytes *text, uint64_t *value);
/* Takes blanks off the front of `text`, and returns whether there were any. */
bool text_skip_blanks(struct bytes *text);

static inline void text_trim_end(struct bytes *text)
{
    while (text->size && (text->data[text->size - 1] == ' ' || text->data[text->size - 1] == '\t'))
        text->size--;
}

/* The length of the well-formed UTF-8 character at `text` and its code point, or 0. */
size_t text_decode(const char *text, size_t length, uint32_t *code_point);
/*
 * Appends text with control characters and invalid UTF-8 escaped as \xNN, so that it is one line that is safe
 * for a terminal.
 */
void output_printable(struct output *out, const char *text);
void output_printable_part(struct output *out, const char *text, size_t length);
/* The terminal columns that printable text takes. */
size_t text_width(const char *text, size_t length);
/* How many bytes of printable text fit into `columns`. */
size_t text_fit(const char *text, size_t length, size_t columns);
