#include "format/ftrace_text.h"

#include "format/ftrace_scan.h"

enum { MICROSECOND_PLACES = 3, SECOND_PLACES = 9, LONGEST_TASK = 96 };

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

ALWAYS_INLINE bool is_word_character(uint8_t character)
{
    return (unsigned)((character | 0x20) - 'a') < 26 || is_digit(character) || character == '_' ||
           character == '.' || character == '$';
}

static struct bytes take_word(struct cursor *cursor)
{
    const uint8_t *start = cursor->at;
    while (is_word_character(peek(cursor)))
        cursor->at++;
    return bytes_between(start, cursor->at);
}

/* "name", "name+0x4/0x30" or "name [module]" */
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

/* The inside of a comment that begins here; empty if none does, or if it does not end. */
static struct cursor comment_at(struct cursor cursor)
{
    take_spaces(&cursor);
    const uint8_t *end = take_text(&cursor, "/*") ? find_text(&cursor, "*/") : NULL;
    cursor.end = end ?: cursor.at;
    take_spaces(&cursor);
    drop_trailing_spaces(&cursor);
    return cursor;
}

static enum ftrace_line_kind parse_exit(struct cursor body, struct ftrace_line *line)
{
    struct cursor comment = comment_at(body);
    line->name = take_function(&comment, &line->module);
    take_spaces(&comment);
    line->text = cursor_rest(&comment);
    return line->has_columns || line->name.size || !cursor_left(&body) ? LINE_EXIT : LINE_PROSE;
}

static enum ftrace_line_kind parse_event(struct cursor body, struct ftrace_line *line)
{
    line->text = bytes_between(body.at, body.end);
    line->name = take_word(&body);
    if (!take_char(&body, ':'))
        line->name.size = 0;
    take_spaces(&body);
    line->fields = cursor_rest(&body);
    return LINE_EVENT;
}

static bool is_elision(struct cursor text)
{
    while (peek(&text) && strchr("[<({ ", peek(&text)))
        text.at++;
    bool has_dots = take_text(&text, "..") || take_text(&text, ". .") || take_text(&text, "\u2026");
    return (has_dots || take_text(&text, "snip") || take_text(&text, "SNIP")) && cursor_left(&text) < 48;
}

/* A call with a module, arguments, a return value or somebody's remark; or no call. */
static enum ftrace_line_kind parse_unusual_call(struct cursor body, struct ftrace_line *line)
{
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

ALWAYS_INLINE enum ftrace_line_kind parse_body(struct cursor body, struct ftrace_line *line)
{
    if (take_char(&body, '}'))
        return cursor_left(&body) ? parse_exit(body, line) : LINE_EXIT;
    if (UNLIKELY(take_text(&body, "/*"))) {
        take_ending(&body, "*/");
        take_spaces(&body);
        drop_trailing_spaces(&body);
        return parse_event(body, line);
    }
    struct cursor name = body;
    bool is_leaf = take_ending(&name, "();");
    if (UNLIKELY(!(is_leaf || take_ending(&name, "() {")) || !cursor_left(&name) ||
                 !is_word_character(*name.at) || find_char(&name, ' ') || !line->has_columns))
        return parse_unusual_call(body, line);
    line->name = bytes_between(name.at, name.end);
    return is_leaf ? LINE_LEAF : LINE_ENTER;
}

/* Takes the bar that ends a column; returns the spaces after it, or -1 if there is none. */
ALWAYS_INLINE int take_bar(struct cursor *cursor)
{
    take_spaces(cursor);
    return take_char(cursor, '|') ? (int)take_spaces(cursor) : -1;
}

/* "+ 12.345 us |", or just the bar. */
ALWAYS_INLINE int take_duration_column(struct cursor *cursor, uint64_t *duration)
{
    struct cursor column = *cursor;
    if (take_char(cursor, '|'))
        return (int)take_spaces(cursor);
    if (cursor_left(&column) > 2 && column.at[1] == ' ' && is_digit(column.at[2]))
        column.at += 2;
    uint64_t value;
    if (!take_number(&column, &value))
        return -1;
    value = take_fraction(&column, value, MICROSECOND_PLACES);
    int spaces = take_text(&column, " us") ? take_bar(&column) : -1;
    if (spaces >= 0) {
        *duration = value;
        *cursor = column;
    }
    return spaces;
}

/* "d.h1." */
ALWAYS_INLINE bool take_flags(struct cursor *cursor, uint8_t *flags)
{
    static const uint8_t contexts[256] = {
        ['.'] = FTRACE_HAS_FLAGS,
        ['h'] = FTRACE_HAS_FLAGS | FTRACE_HARDIRQ,
        ['s'] = FTRACE_HAS_FLAGS | FTRACE_SOFTIRQ,
        ['H'] = FTRACE_HAS_FLAGS | FTRACE_HARDIRQ | FTRACE_SOFTIRQ,
        ['z'] = FTRACE_HAS_FLAGS | FTRACE_NMI,
        ['Z'] = FTRACE_HAS_FLAGS | FTRACE_NMI,
    };
    static const bool may_begin[256] = {['.'] = true, ['d'] = true, ['D'] = true, ['b'] = true, ['X'] = true};
    if (cursor_left(cursor) < 8 || !may_begin[cursor->at[0]] || !contexts[cursor->at[2]])
        return false;
    /* Real-time kernels had up to seven columns. */
    size_t length = 4;
    while (length < 8 && cursor->at[length] != ' ')
        length++;
    if (length == 8)
        return false;
    *flags = contexts[cursor->at[2]];
    cursor->at += length;
    return true;
}

/* "comm-123", with spaces around it. */
static bool parse_task(struct cursor text, struct ftrace_task *task)
{
    take_spaces(&text);
    drop_trailing_spaces(&text);
    struct cursor digits = {text.end, text.end};
    while (digits.at > text.at && is_digit(digits.at[-1]))
        digits.at--;
    text.end = digits.at;
    uint64_t tid;
    if (!take_ending(&text, "-") || !take_number(&digits, &tid) || tid > INT32_MAX)
        return false;
    *task = (struct ftrace_task){cursor_rest(&text), (int32_t)tid};
    return true;
}

static enum ftrace_line_kind parse_switch(struct cursor text, struct ftrace_line *line)
{
    const uint8_t *arrow = find_text(&text, " => ");
    return arrow && parse_task((struct cursor){text.at, arrow}, &line->task) &&
                   parse_task((struct cursor){arrow + 4, text.end}, &line->next)
               ? LINE_SWITCH
               : LINE_PROSE;
}

/* The task and flags columns, either of which may be missing; returns the spaces after them, or -1. */
ALWAYS_INLINE int take_task_and_flags(struct cursor *cursor, struct ftrace_line *line)
{
    const uint8_t *bar = find_char(cursor, '|');
    int spaces = -1;
    if (bar && bar - cursor->at < 24 && parse_task((struct cursor){cursor->at, bar}, &line->task)) {
        cursor->at = bar + 1;
        spaces = (int)take_spaces(cursor);
    }
    struct cursor column = *cursor;
    uint8_t flags;
    int after_flags = bar && take_flags(&column, &flags) ? take_bar(&column) : -1;
    if (after_flags < 0)
        return spaces;
    line->flags = flags;
    *cursor = column;
    return after_flags;
}

/* What follows the CPU column, which was followed by `spaces`. */
ALWAYS_INLINE enum ftrace_line_kind parse_graph(struct cursor cursor, int spaces, struct ftrace_line *line)
{
    int margin = take_duration_column(&cursor, &line->duration), after_context = -1;
    if (margin < 0 && (after_context = take_task_and_flags(&cursor, line)) >= 0) {
        spaces = after_context;
        margin = take_duration_column(&cursor, &line->duration);
    }
    if (UNLIKELY(take_text(&cursor, "==========>") || take_text(&cursor, "<==========")))
        return LINE_IGNORED;
    line->has_bar = margin >= 0;
    line->has_columns |= margin >= 0 || after_context >= 0;
    /* Our own output has a second duration. */
    if (UNLIKELY(margin >= 0 && (peek(&cursor) <= '@' || peek(&cursor) == '|'))) {
        int after_net = take_duration_column(&cursor, &(uint64_t){0});
        margin = after_net >= 0 ? after_net : margin;
    }
    line->depth = margin >= 2 ? (margin - 2) / 2 : margin < 0 ? spaces / 2 : -1;
    enum ftrace_line_kind kind = parse_body(cursor, line);
    return UNLIKELY(kind == LINE_PROSE) && line->cpu >= 0 ? parse_switch(cursor, line) : kind;
}

/* The time and CPU columns, where they are; returns the spaces after the last. */
ALWAYS_INLINE int take_time_and_cpu(struct cursor *cursor, int spaces, struct ftrace_line *line)
{
    for (uint64_t value;;) {
        struct cursor column = *cursor;
        if (!take_number(&column, &value))
            return spaces;
        if (take_char(&column, ')') && value < FTRACE_MOST_CPUS) {
            line->cpu = (int32_t)value;
            line->has_columns = true;
            *cursor = column;
            return (int)take_spaces(cursor);
        }
        bool is_relative = take_text(&column, " us");
        uint64_t time = is_relative ? value * 1000 : take_fraction(&column, value, SECOND_PLACES);
        int after = take_bar(&column);
        /* A relative time is told from a duration by the CPU that follows. */
        if (after < 0 || (is_relative && !is_digit(peek(&column))))
            return spaces;
        line->time = time;
        line->has_columns = true;
        *cursor = column;
        spaces = after;
    }
}

/* "[001] d.h1. 12.345678: " or, in the latency format, "1d.h1. 123us+: " */
static bool take_event_columns(struct cursor *cursor, struct ftrace_line *line)
{
    uint64_t cpu, time;
    const uint8_t *group_end = peek(cursor) == '(' ? find_char(cursor, ')') : NULL;
    if (group_end)
        cursor->at = group_end + 1;
    take_spaces(cursor);
    bool bracketed = take_char(cursor, '[');
    if (!take_number(cursor, &cpu) || cpu >= FTRACE_MOST_CPUS || (bracketed && !take_char(cursor, ']')))
        return false;
    take_spaces(cursor);
    uint8_t flags = 0;
    take_flags(cursor, &flags);
    take_spaces(cursor);
    if (!take_number(cursor, &time))
        return false;
    if (take_text(cursor, "us")) {
        time *= 1000;
        cursor_bytes(cursor, peek(cursor) != ':');
    } else {
        time = peek(cursor) == '.' ? take_fraction(cursor, time, SECOND_PLACES) : FTRACE_UNKNOWN;
    }
    if (!take_char(cursor, ':'))
        return false;
    take_spaces(cursor);
    line->cpu = (int32_t)cpu;
    line->flags = flags;
    line->time = time;
    return line->has_columns = true;
}

/* A task's name may hold dashes and digits too, so each dash is tried. */
static bool take_event_prefix(struct cursor *cursor, struct ftrace_line *line)
{
    struct cursor search = {cursor->at, cursor->at + MIN(cursor_left(cursor), LONGEST_TASK)};
    for (const uint8_t *dash; (dash = find_char(&search, '-')); search.at = dash + 1) {
        struct cursor rest = {dash + 1, cursor->end};
        uint64_t tid;
        if (take_number(&rest, &tid) && tid <= INT32_MAX && take_spaces(&rest) &&
            take_event_columns(&rest, line)) {
            line->task = (struct ftrace_task){bytes_between(cursor->at, dash), (int32_t)tid};
            *cursor = rest;
            return true;
        }
    }
    return false;
}

static enum ftrace_line_kind parse_function_or_event(struct cursor body, struct ftrace_line *line)
{
    struct cursor call = body;
    bool is_labelled = take_text(&call, "function:");
    take_spaces(&call);
    line->name = take_function(&call, &line->module);
    bool has_caller = take_text(&call, " <-- ") || take_text(&call, " <-");
    if (!line->name.size || !(is_labelled || has_caller || !cursor_left(&call)))
        return parse_event(body, line);
    line->text = has_caller ? take_word(&call) : line->text;
    return LINE_FUNCTION;
}

static enum ftrace_line_kind parse_after_prefix(struct cursor body, struct ftrace_line *line)
{
    struct cursor graph = body;
    if (!take_text(&graph, "funcgraph_entry:") && !take_text(&graph, "funcgraph_exit:"))
        return parse_function_or_event(body, line);
    take_spaces(&graph);
    enum ftrace_line_kind kind = parse_graph(graph, 0, line);
    return kind == LINE_PROSE ? parse_event(body, line) : kind;
}

/* "entries-in-buffer/entries-written: 10/25", or "latency: 0 us, #10/25" */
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

/* "CPU:1 [LOST 12 EVENTS]", or "CPU:1 [12 EVENTS DROPPED]" */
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

static enum ftrace_line_kind parse_other(struct cursor text, struct ftrace_line *line)
{
    if (peek(&text) == '#')
        return parse_heading(text, line);
    if (parse_lost(text, line))
        return LINE_LOST;
    bool is_furniture = !cursor_left(&text) || take_text(&text, "----------") || take_text(&text, "=> ") ||
                        take_text(&text, "(Overruns:") || take_text(&text, "cpus=") ||
                        take_text(&text, "```") || take_ending(&text, " is empty");
    return is_furniture ? LINE_IGNORED : LINE_PROSE;
}

ALWAYS_INLINE void line_clear(struct ftrace_line *line)
{
    line->cpu = line->depth = line->task.tid = -1;
    line->flags = 0;
    line->has_columns = line->has_bar = false;
    line->time = line->duration = FTRACE_UNKNOWN;
    line->name.size = line->module.size = line->text.size = 0;
}

void ftrace_line_parse(struct bytes text, struct ftrace_line *line)
{
    struct cursor cursor = {text.data, text.data + text.size};
    line_clear(line);
    drop_trailing_spaces(&cursor);
    int spaces = (int)take_spaces(&cursor);
    while (UNLIKELY(take_char(&cursor, '>')))
        spaces = (int)take_spaces(&cursor);
    struct cursor start = cursor;
    spaces = take_time_and_cpu(&cursor, spaces, line);
    if (!line->has_columns && take_event_prefix(&cursor, line)) {
        line->kind = parse_after_prefix(cursor, line);
        return;
    }
    line->kind = parse_graph(cursor, spaces, line);
    if (UNLIKELY(line->kind == LINE_PROSE))
        line->kind = parse_other(start, line);
}
