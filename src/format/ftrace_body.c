/*
 * Parses what follows the leading columns of a line of ftrace text. The common case, a plain call, is in
 * ftrace_text.c.
 */
#include "format/ftrace_scan.h"

uint64_t ftrace_field_number(struct bytes fields, const char *label)
{
    struct cursor cursor = cursor_over(ftrace_field_rest(fields, label), false);
    uint64_t value;
    return take_number(&cursor, &value) ? value : FTRACE_UNKNOWN;
}

struct bytes ftrace_field_rest(struct bytes fields, const char *label)
{
    const uint8_t *found = fields.size ? memmem(fields.data, fields.size, label, strlen(label)) : NULL;
    return found ? bytes_between(found + strlen(label), fields.data + fields.size) : (struct bytes){0};
}

static struct bytes take_word(struct cursor *cursor)
{
    const uint8_t *start = cursor->at;
    while (is_word_character(peek(cursor)))
        cursor->at++;
    return bytes_between(start, cursor->at);
}

/* Takes a function in the form "name", "name+0x4/0x30" or "name [module]", and returns its name. */
static struct bytes take_function(struct cursor *cursor, struct bytes *module)
{
    struct bytes name = take_word(cursor);
    while (take_char(cursor, '+') || take_char(cursor, '/'))
        take_word(cursor);
    const uint8_t *closing = take_text(cursor, " [") ? find_char(cursor, ']') : NULL;
    if (closing) {
        *module = bytes_between(cursor->at, closing);
        cursor->at = closing + 1;
    }
    return name;
}

/*
 * Returns the inside of the C comment at the cursor. It is empty if there is none, or if it is not
 * closed.
 */
static struct cursor comment_at(struct cursor cursor)
{
    take_spaces(&cursor);
    const uint8_t *end = take_text(&cursor, "/*") ? find_text(&cursor, "*/") : NULL;
    cursor.end = end ?: cursor.at;
    take_spaces(&cursor);
    drop_trailing_spaces(&cursor);
    return cursor;
}

enum ftrace_line_kind ftrace_parse_exit(struct bytes rest, struct ftrace_line *line)
{
    struct cursor body = scan_of(rest);
    struct cursor comment = comment_at(body);
    line->name = take_function(&comment, &line->module);
    take_spaces(&comment);
    line->text = cursor_rest(&comment);
    return line->has_columns || line->name.size || !cursor_left(&body) ? LINE_EXIT : LINE_PROSE;
}

enum ftrace_line_kind ftrace_parse_event(struct bytes rest, struct ftrace_line *line)
{
    struct cursor body = scan_of(rest);
    line->text = bytes_between(body.at, body.end);
    line->name = take_word(&body);
    if (!take_char(&body, ':'))
        line->name.size = 0;
    take_spaces(&body);
    line->fields = cursor_rest(&body);
    return LINE_EVENT;
}

/* Whether the line says that lines were left out, as "..." and "[snip]" do. */
static bool is_elision(struct cursor text)
{
    enum { LONGEST_REMARK = 48 }; /* a guess: a longer line is taken for a sentence */
    while (peek(&text) && strchr("[<({ ", peek(&text)))
        text.at++;
    bool has_dots = take_text(&text, "..") || take_text(&text, ". .") || take_text(&text, "\u2026");
    return (has_dots || take_text(&text, "snip") || take_text(&text, "SNIP")) &&
           cursor_left(&text) < LONGEST_REMARK;
}

/*
 * Parses a call that has a module, arguments, a return value or a remark that somebody added. The line
 * may also turn out to be no call.
 */
enum ftrace_line_kind ftrace_parse_unusual_call(struct bytes rest, struct ftrace_line *line)
{
    struct cursor body = scan_of(rest);
    if (is_elision(body))
        return LINE_ELISION;
    line->name = take_function(&body, &line->module);
    if (!line->name.size || !take_char(&body, '('))
        return LINE_PROSE;
    const uint8_t *leaf = find_text(&body, ");"), *opening = find_text(&body, ") {");
    if (!leaf || (opening && opening < leaf))
        return opening ? LINE_ENTER : LINE_PROSE;
    body.at = leaf + 2;
    struct cursor comment = comment_at(body);
    line->text = cursor_rest(&comment);
    return LINE_LEAF;
}

/*
 * The fast path. Nearly all lines are "function <-caller" or "event: fields", and memchr can split those.
 */
ALWAYS_INLINE bool parse_plain_forms(struct cursor body, struct ftrace_line *line)
{
    const uint8_t *start = body.at, *space = find_char(&body, ' ');
    if (!space || space - start < 2 || !is_word_character(*start) || take_text(&body, "function:"))
        return false;
    body.at = space;
    if (space[-1] == ':') {
        take_spaces(&body);
        line->kind = LINE_EVENT;
        line->name = bytes_between(start, space - 1);
        line->text = bytes_between(start, body.end);
        line->fields = rest_of(&body);
        return !memchr(start, '(', line->name.size);
    }
    /* A caller with a module or an offset is left to the slower path. */
    if (!take_text(&body, " <-") || !is_word_character(peek(&body)) || body.end[-1] == ']' ||
        find_char(&body, '+'))
        return false;
    line->kind = LINE_FUNCTION;
    line->name = bytes_between(start, space);
    line->text = rest_of(&body);
    return true;
}

enum ftrace_line_kind ftrace_parse_function_or_event(struct bytes rest, struct ftrace_line *line)
{
    struct cursor body = scan_of(rest), call = body;
    if (parse_plain_forms(body, line))
        return line->kind;
    bool is_labelled = take_text(&call, "function:");
    take_spaces(&call);
    line->name = take_function(&call, &line->module);
    bool has_caller = take_text(&call, " <-- ") || take_text(&call, " <-");
    if (!line->name.size || !(is_labelled || has_caller || !cursor_left(&call)))
        return ftrace_parse_event(rest_of(&body), line);
    line->text = has_caller ? take_word(&call) : line->text;
    return LINE_FUNCTION;
}

/*
 * Reads the number of overwritten events from a heading such as "entries-in-buffer/entries-written:
 * 10/25" or "latency: 0 us, #10/25".
 */
static enum ftrace_line_kind parse_heading(struct cursor text, struct ftrace_line *line)
{
    struct bytes all = cursor_rest(&text), counts = ftrace_field_rest(all, "entries-written: ");
    struct cursor cursor = cursor_over(counts.size ? counts : ftrace_field_rest(all, " us, #"), false);
    uint64_t kept, written;
    if (!take_number(&cursor, &kept) || !take_char(&cursor, '/') || !take_number(&cursor, &written))
        return LINE_IGNORED;
    line->count = subtract_saturating(written, kept);
    return LINE_OVERWRITTEN;
}

/* Parses a line such as "CPU:1 [LOST 12 EVENTS]" or "CPU:1 [12 EVENTS DROPPED]". */
static bool parse_lost(struct cursor text, struct ftrace_line *line)
{
    uint64_t cpu;
    if (!take_text(&text, "CPU:") || !take_number(&text, &cpu) || cpu >= FTRACE_MOST_CPUS ||
        !take_text(&text, " [") || !find_text(&text, "EVENTS"))
        return false;
    take_text(&text, "LOST ");
    take_number(&text, &line->count);
    line->cpu = (int32_t)cpu;
    return true;
}

enum ftrace_line_kind ftrace_parse_other(struct bytes rest, struct ftrace_line *line)
{
    struct cursor text = scan_of(rest);
    if (peek(&text) == '#')
        return parse_heading(text, line);
    if (parse_lost(text, line))
        return LINE_LOST;
    bool is_decoration = !cursor_left(&text) || take_text(&text, "----------") || take_text(&text, "=> ") ||
                         take_text(&text, "(Overruns:") || take_text(&text, "cpus=") ||
                         take_text(&text, "```") || take_ending(&text, " is empty");
    return is_decoration ? LINE_IGNORED : LINE_PROSE;
}
