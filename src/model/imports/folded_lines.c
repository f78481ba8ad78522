#include "model/imports/folded_lines.h"

#include "base/intern.h"
#include "base/text.h"
#include "model/imports/pasted_text.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

/*
 * These values were chosen by judgement, not measured. The first LINES_JUDGED lines decide whether the text
 * is folded stacks.
 */
enum { LINES_JUDGED = 200, MOST_TITLE_LINES = 5 };
/* A count in this range may be the year at the end of a title. */
enum { FIRST_YEAR = 1990, LAST_YEAR = 2099, YEAR_DIGITS = 4 };

/* This leaves room for the header that perf report --header prints. */
enum { BYTES_SEARCHED = 1 << 14 };

#define PPROF_TEXT_REMEDY                                                                                    \
    "It looks like pprof's text form. Convert it first: pprof -proto PROGRAM FILE > NEW-FILE"

static bool has_byte(struct bytes text, char byte)
{
    return memchr(text.data, byte, text.size);
}

static bool has_text(struct bytes text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part));
}

/* Whether it has several frames. A semicolon with a blank after it usually belongs to a sentence instead. */
static bool is_nested(struct bytes stack)
{
    const uint8_t *semicolon = memchr(stack.data, ';', stack.size);
    if (!semicolon || semicolon + 1 == stack.data + stack.size || semicolon[1] != ' ')
        return semicolon;
    /* "main; work" is still a stack, because its first frame is one word. */
    return !memchr(stack.data, ' ', (size_t)(semicolon - stack.data));
}

/* Whether the name is the label of a number, as in "SAMPLE events: 34". */
static bool is_label(struct bytes name)
{
    return name.size && (name.data[name.size - 1] == ':' || name.data[name.size - 1] == '=');
}

/* Recognises other texts that people mistake for a profile. Returns advice on the right input, or NULL. */
static const char *remedy_for_other_text(struct bytes text)
{
    static const struct {
        const char *sign, *remedy;
    } texts[] = {
        {.sign = "\n# Samples: ",
         .remedy =
             "It looks like the output of perf report. Give the recording, or what perf script prints."},
        {.sign = "heap profile: ", .remedy = PPROF_TEXT_REMEDY},
        {.sign = "goroutine profile: ", .remedy = PPROF_TEXT_REMEDY},
        {.sign = "\ncycles/second=", .remedy = PPROF_TEXT_REMEDY},
        {.sign = "<svg ", .remedy = "It looks like a picture. Give the profile that it was drawn from."},
    };
    text.size = MIN(text.size, BYTES_SEARCHED);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (has_text(text, texts[i].sign))
            return texts[i].remedy;
    return NULL;
}

bool folded_text_recognise(struct bytes text, const char *name, struct error *error)
{
    if (!text.size)
        return FAIL(error, "%s is empty", name);
    size_t stacks = 0, others = 0, nested = 0, labelled = 0, first_malformed = 0, number = 1;
    struct folded_line parsed;
    for (struct bytes rest = text, line; stacks + others < LINES_JUDGED && text_next_line(&rest, &line);
         number++) {
        if (pasted_line_is_decoration(line))
            continue;
        bool is_stack = folded_line_parse(line, &parsed);
        stacks += is_stack;
        others += !is_stack;
        nested += is_stack && is_nested(parsed.stack);
        labelled += is_stack && !is_nested(parsed.stack) && is_label(parsed.stack);
        if (!is_stack && !first_malformed && is_nested(line) && !has_byte(line, 0))
            first_malformed = number;
    }
    bool is_list_of_figures = !nested && 2 * labelled > stacks;
    if ((stacks > others && !is_list_of_figures) || (nested && others <= MOST_TITLE_LINES))
        return true;
    error_set(error, "%s is not a perf.data file, perf script text, folded stacks, pprof or a function graph",
              name);
    const char *remedy = remedy_for_other_text(text);
    if (remedy)
        error_set_remedy(error, "%s", remedy);
    else if (first_malformed)
        error_set_remedy(
            error, "Line %zu does not end in a blank and a count without a unit, as \"main;work 12\" does.",
            first_malformed);
    return false;
}

static struct digest digest_of_root(struct bytes stack)
{
    struct bytes root = stack;
    folded_next_frame(&stack, &root);
    return digest_of(root.data, root.size);
}

static void find_nested_stacks(struct folded_lines *lines)
{
    struct bytes rest = lines->text, line;
    struct folded_line parsed;
    for (size_t number = 1; text_next_line(&rest, &line); number++) {
        if (pasted_line_is_decoration(line) || !folded_line_parse(line, &parsed) || !is_nested(parsed.stack))
            continue;
        lines->nested.first = lines->nested.first ?: number;
        lines->nested.last = number;
        struct digest root = digest_of_root(parsed.stack);
        map_put(&lines->nested.roots, root.low, root.high)->value = true;
    }
    lines->nested.is_known = true;
}

/*
 * Whether the name looks like prose or a label. A function's name with blanks would also have brackets or
 * "::".
 */
static bool is_prose(struct bytes name)
{
    if (is_label(name))
        return true;
    const uint8_t *blank = memchr(name.data, ' ', name.size);
    if (!blank || has_text(name, "::") || has_byte(name, '<') || *name.data == '[')
        return false;
    const uint8_t *parenthesis = memchr(name.data, '(', name.size);
    return !parenthesis || (parenthesis > blank && parenthesis[-1] == ' ');
}

static bool is_capitalised(struct bytes name)
{
    return name.size && isupper(*name.data);
}

static bool is_year(const struct folded_line *parsed)
{
    return parsed->count_text.size == YEAR_DIGITS && parsed->count.value >= FIRST_YEAR &&
           parsed->count.value <= LAST_YEAR;
}

static bool begins_like_a_total(struct bytes name)
{
    static const char *const words[] = {"total", "totals", "subtotal", "grand total", "sum"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t length = strlen(words[i]);
        if (name.size >= length && strncasecmp((const char *)name.data, words[i], length) == 0 &&
            (name.size == length || isblank(name.data[length]) ||
             (name.data[length] == ':' && !has_text(name, "::"))))
            return true;
    }
    return false;
}

static struct bytes rest_of(const struct folded_lines *lines)
{
    return (struct bytes){.data = lines->text.data + lines->position.offset,
                          .size = lines->text.size - lines->position.offset};
}

static bool is_last(const struct folded_lines *lines)
{
    for (struct bytes rest = rest_of(lines), line; text_next_line(&rest, &line);)
        if (!pasted_line_is_decoration(line))
            return false;
    return true;
}

/* Takes lines off `rest` up to and including the next with content, and returns how many came before that. */
static size_t skip_gap(struct bytes *rest)
{
    size_t gap = 0;
    for (struct bytes line; text_next_line(rest, &line) && pasted_line_is_decoration(line);)
        gap++;
    return gap;
}

/* Whether more blank lines follow this line than follow the next one. */
static bool is_set_apart(const struct folded_lines *lines)
{
    struct bytes rest = rest_of(lines);
    size_t gap = skip_gap(&rest);
    return gap > skip_gap(&rest) && !is_last(lines);
}

static bool equals_the_sum(const struct folded_lines *lines, const struct folded_line *parsed)
{
    const long double rounding = 1e-12L; /* the rounding error of a sum of fractions */
    return lines->position.stacks &&
           fabsl(parsed->count.value - lines->position.sum) <= rounding * lines->position.sum;
}

/* Decides whether a line with a count and no semicolon is a title or a total. */
static bool reads_as_title(struct folded_lines *lines, const struct folded_line *parsed)
{
    struct bytes name = parsed->stack;
    bool is_first = !lines->position.stacks, is_words = is_prose(name), is_total = begins_like_a_total(name);
    if (!is_words && !is_total && !is_capitalised(name))
        return false;
    if (!lines->nested.is_known)
        find_nested_stacks(lines);
    struct digest key = digest_of(name.data, name.size);
    if (map_get(&lines->nested.roots, key.low, key.high))
        return false;
    size_t number = lines->position.number;
    bool is_outside = lines->nested.first && (number < lines->nested.first || number > lines->nested.last);
    /* A function may well be called "sum" or "total", so those need more evidence than "Total" does. */
    if (is_total && (is_words || is_capitalised(name) || equals_the_sum(lines, parsed) ||
                     (bytes_equal_text(name, "total") && is_outside && !is_first)))
        return true;
    if (is_year(parsed) && (is_words || is_first))
        return true;
    if (is_words && is_outside && (is_first || is_last(lines)))
        return true;
    /* Two cases remain: a title such as "Run 7" above a blank line, and a total in another language. */
    if (is_first)
        return is_set_apart(lines);
    return lines->position.stacks > 1 && equals_the_sum(lines, parsed) && is_last(lines);
}

/* Above the first stack, a line without a count is a title, unless it is like "main;work" or "main 12ms". */
static bool resembles_a_stack(struct bytes line)
{
    text_skip_blanks(&line);
    /* A spreadsheet pads a title to the width of its table. */
    while (line.size && line.data[line.size - 1] == ';')
        line.size--;
    size_t at = 0;
    while (at < line.size && !isblank(line.data[at]))
        at++;
    struct bytes name = {.data = line.data, .size = at},
                 rest = {.data = line.data + at, .size = line.size - at};
    text_skip_blanks(&rest);
    return is_nested(line) || (rest.size && isdigit(*rest.data) && !isdigit(*name.data) &&
                               !is_capitalised(name) && !is_prose(name));
}

bool folded_lines_next(struct folded_lines *lines, enum folded_line_kind *kind, struct folded_line *parsed)
{
    struct folded_position *position = &lines->position;
    for (struct bytes rest = rest_of(lines), line; text_next_line(&rest, &line);) {
        position->offset = lines->text.size - rest.size;
        position->number++;
        if (pasted_line_is_decoration(line))
            continue;
        if (!folded_line_parse(line, parsed)) {
            if (!position->stacks && !resembles_a_stack(line))
                continue;
            *kind = FOLDED_MALFORMED;
        } else if (is_nested(parsed->stack) || !reads_as_title(lines, parsed)) {
            position->stacks++;
            position->sum += parsed->count.value;
            *kind = FOLDED_STACK;
        } else if (begins_like_a_total(parsed->stack) && equals_the_sum(lines, parsed)) {
            /* A total that equals the sum of the counts is certainly no stack. */
            continue;
        } else {
            *kind = FOLDED_TITLE;
        }
        return true;
    }
    return false;
}

void folded_lines_free(struct folded_lines *lines)
{
    map_free(&lines->nested.roots);
}
