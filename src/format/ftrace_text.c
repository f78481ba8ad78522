#include "format/ftrace_text.h"

#include "format/ftrace_raw.h"
#include "format/ftrace_scan.h"

enum { MICROSECOND_PLACES = 3, SECOND_PLACES = 9, LONGEST_TASK = 96, FLAGS_WIDTH = 5, DURATION_WIDTH = 15 };

ALWAYS_INLINE enum ftrace_line_kind parse_body(struct cursor body, struct ftrace_line *line)
{
    if (take_char(&body, '}'))
        return cursor_left(&body) ? ftrace_parse_exit(rest_of(&body), line) : LINE_EXIT;
    if (UNLIKELY(take_text(&body, "/*"))) {
        take_ending(&body, "*/");
        take_spaces(&body);
        drop_trailing_spaces(&body);
        return ftrace_parse_event(rest_of(&body), line);
    }
    struct cursor name = body;
    bool is_leaf = take_ending(&name, "();");
    if (UNLIKELY(!(is_leaf || take_ending(&name, "() {")) || !cursor_left(&name) ||
                 !is_word_character(*name.at) || name.end[-1] == ']' ||
                 (!line->has_bar && (!line->has_columns || find_char(&name, ' ')))))
        return ftrace_parse_unusual_call(rest_of(&body), line);
    line->name = bytes_between(name.at, name.end);
    return is_leaf ? LINE_LEAF : LINE_ENTER;
}

/* Takes the bar that ends a column; returns the spaces after it, or -1 if there is none. */
ALWAYS_INLINE int take_bar(struct cursor *cursor)
{
    take_spaces(cursor);
    return take_char(cursor, '|') ? (int)take_spaces(cursor) : -1;
}

/*
 * Takes a duration column such as "+ 12.345 us |", or just its bar. Returns the number of spaces after
 * it, or -1.
 */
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

static const uint8_t contexts[256] = {
    ['.'] = FTRACE_HAS_FLAGS,
    ['h'] = FTRACE_HAS_FLAGS | FTRACE_HARDIRQ,
    ['s'] = FTRACE_HAS_FLAGS | FTRACE_SOFTIRQ,
    ['H'] = FTRACE_HAS_FLAGS | FTRACE_HARDIRQ | FTRACE_SOFTIRQ,
    ['z'] = FTRACE_HAS_FLAGS | FTRACE_NMI,
    ['Z'] = FTRACE_HAS_FLAGS | FTRACE_NMI,
};

/* Takes the latency flags, such as "d.h1.". */
ALWAYS_INLINE bool take_flags(struct cursor *cursor, const uint8_t **flags)
{
    static const bool may_begin[256] = {['.'] = true, ['d'] = true, ['D'] = true, ['b'] = true, ['X'] = true};
    if (cursor_left(cursor) < 8 || !may_begin[cursor->at[0]])
        return false;

    size_t length = 4;
    while (length < 8 && cursor->at[length] != ' ')
        length++;
    /* Older real-time kernels have a column for lazy preemption before that of the context. */
    const uint8_t *start = cursor->at + (length > FLAGS_WIDTH);
    if (length == 8 || !contexts[start[2]])
        return false;
    *flags = start;
    cursor->at += length;
    return true;
}

/* Parses a task such as "comm-123", which may have spaces around it. */
static bool parse_task(struct bytes rest, struct ftrace_task *task)
{
    struct cursor text = scan_of(rest);
    take_spaces(&text);
    drop_trailing_spaces(&text);
    struct cursor digits = {.at = text.end, .end = text.end};
    while (digits.at > text.at && is_digit(digits.at[-1]))
        digits.at--;
    text.end = digits.at;
    uint64_t tid;
    if (!take_ending(&text, "-") || !take_number(&digits, &tid) || tid > INT32_MAX)
        return false;
    *task = (struct ftrace_task){.comm = cursor_rest(&text), .tid = (int32_t)tid};
    return true;
}

static enum ftrace_line_kind parse_switch(struct bytes rest, struct ftrace_line *line)
{
    struct cursor text = scan_of(rest);
    const uint8_t *arrow = find_text(&text, " => ");
    return arrow && parse_task(bytes_between(text.at, arrow), &line->task) &&
                   parse_task(bytes_between(arrow + 4, text.end), &line->next)
               ? LINE_SWITCH
               : LINE_PROSE;
}

/* The task and flags columns, either of which may be missing; returns the spaces after them, or -1. */
ALWAYS_INLINE int take_task_and_flags(struct cursor *cursor, struct ftrace_line *line)
{
    const uint8_t *bar = find_char(cursor, '|');
    int spaces = -1;
    if (bar && bar - cursor->at < 24 && parse_task(bytes_between(cursor->at, bar), &line->task)) {
        line->places.end = cursor->at = bar + 1;
        spaces = (int)take_spaces(cursor);
    }
    struct cursor column = *cursor;
    const uint8_t *flags;
    int after_flags = bar && take_flags(&column, &flags) ? take_bar(&column) : -1;
    if (after_flags < 0)
        return spaces;
    line->places.flags = flags;
    line->places.end = column.at - after_flags;
    *cursor = column;
    return after_flags;
}

/* Parses what follows the CPU column. `spaces` is the number of spaces after that column. */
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
    /* The output of `graph report` has a second duration column. */
    if (UNLIKELY(margin >= 0 && (peek(&cursor) <= '@' || peek(&cursor) == '|'))) {
        int after_net = take_duration_column(&cursor, &(uint64_t){0});
        margin = after_net >= 0 ? after_net : margin;
    }
    if (margin < 0)
        line->depth = spaces / 2;
    else
        line->depth = margin >= 2 ? (margin - 2) / 2 : -1;
    enum ftrace_line_kind kind = parse_body(cursor, line);
    return UNLIKELY(kind == LINE_PROSE) && line->cpu >= 0 ? parse_switch(rest_of(&cursor), line) : kind;
}

/* Takes the time and CPU columns, if the line has them. Returns the number of spaces after the last. */
ALWAYS_INLINE int take_time_and_cpu(struct cursor *cursor, int spaces, struct ftrace_line *line)
{
    for (uint64_t value;;) {
        struct cursor column = *cursor;
        if (!take_number(&column, &value))
            return spaces;
        if (take_char(&column, ')') && value < FTRACE_MOST_CPUS) {
            line->cpu = (int32_t)value;
            line->has_columns = true;
            line->places.end = column.at;
            *cursor = column;
            return (int)take_spaces(cursor);
        }
        const uint8_t *point = column.at;
        bool is_relative = take_text(&column, " us");
        uint64_t time = is_relative ? value * 1000 : take_fraction(&column, value, SECOND_PLACES);
        int after = take_bar(&column);
        /* A relative time looks like a duration, except that the CPU follows it. */
        if (after < 0 || (is_relative && !is_digit(peek(&column))))
            return spaces;
        line->time = time;
        line->has_columns = true;
        line->places.point = point;
        line->places.end = column.at - after;
        *cursor = column;
        spaces = after;
    }
}

/*
 * Takes a tracepoint's columns: "[001] d.h1. 12.345678: " or, in the latency format, "1d.h1. 123us+: ".
 */
ALWAYS_INLINE bool take_event_columns(struct cursor *cursor, struct ftrace_line *line)
{
    uint64_t cpu, time;
    const uint8_t *group_end = peek(cursor) == '(' ? find_char(cursor, ')') : NULL;
    if (group_end)
        cursor->at = group_end + 1;
    take_spaces(cursor);
    bool bracketed = take_char(cursor, '[');
    if (!take_number(cursor, &cpu) || cpu >= FTRACE_MOST_CPUS || (bracketed && !take_char(cursor, ']')))
        return false;
    const uint8_t *flags = NULL;
    bool has_raw_flags = take_text(cursor, "-0x");
    if (UNLIKELY(has_raw_flags)) {
        flags = ftrace_raw_flags_column(rest_of(cursor));
        while (is_word_character(peek(cursor)))
            cursor->at++;
    }
    take_spaces(cursor);
    take_flags(cursor, &flags);
    take_spaces(cursor);
    if (!take_number(cursor, &time))
        return false;
    const uint8_t *point = cursor->at;
    if (take_text(cursor, "us")) {
        time *= 1000;
        cursor_bytes(cursor, peek(cursor) != ':');
    } else {
        time = peek(cursor) == '.' ? take_fraction(cursor, time, SECOND_PLACES) : FTRACE_UNKNOWN;
    }
    if (!take_char(cursor, ':'))
        return false;
    /* Raw flags do not point into the line, so its prefix gets no end and is not remembered. */
    line->places = (struct ftrace_places){
        .flags = flags, .point = point, .end = has_raw_flags ? NULL : cursor->at, .is_event = true};
    take_spaces(cursor);
    line->cpu = (int32_t)cpu;
    line->time = time;
    return line->has_columns = true;
}

static enum ftrace_line_kind parse_after_prefix(struct bytes rest, struct ftrace_line *line)
{
    struct cursor body = scan_of(rest), graph = body;
    bool is_entry = take_text(&graph, "funcgraph_entry:");
    if (!is_entry && !take_text(&graph, "funcgraph_exit:"))
        return ftrace_parse_function_or_event(rest, line);
    take_spaces(&graph);
    enum ftrace_line_kind kind = parse_graph(graph, 0, line);
    if (kind == LINE_PROSE && ftrace_parse_raw_call(rest_of(&graph), line))
        return is_entry ? LINE_ENTER : LINE_EXIT;
    return kind == LINE_PROSE ? ftrace_parse_event(rest_of(&body), line) : kind;
}

/* A task's name may hold dashes and digits too, so each dash is tried. */
static bool parse_with_event_prefix(struct bytes text, struct ftrace_line *line)
{
    struct cursor search = {.at = text.data, .end = text.data + MIN(text.size, LONGEST_TASK)};
    for (const uint8_t *dash; (dash = find_char(&search, '-')); search.at = dash + 1) {
        struct cursor rest = {.at = dash + 1, .end = text.data + text.size};
        uint64_t tid;
        if (take_number(&rest, &tid) && tid <= INT32_MAX && take_spaces(&rest) &&
            take_event_columns(&rest, line)) {
            line->task = (struct ftrace_task){.comm = bytes_between(text.data, dash), .tid = (int32_t)tid};
            line->kind = parse_after_prefix(rest_of(&rest), line);
            return true;
        }
    }
    return false;
}

ALWAYS_INLINE void line_clear(struct ftrace_line *line)
{
    line->cpu = line->depth = line->task.tid = -1;
    line->places = (struct ftrace_places){0};
    line->has_columns = line->has_bar = false;
    line->time = line->duration = FTRACE_UNKNOWN;
    line->name.size = line->module.size = line->text.size = 0;
}

static void parse_whole(struct bytes text, struct ftrace_line *line)
{
    struct cursor cursor = scan_of(text);
    line_clear(line);
    int spaces = (int)take_spaces(&cursor);
    while (UNLIKELY(take_char(&cursor, '>')))
        spaces = (int)take_spaces(&cursor);
    struct bytes start = rest_of(&cursor);
    spaces = take_time_and_cpu(&cursor, spaces, line);
    if (!line->has_columns && parse_with_event_prefix(rest_of(&cursor), line))
        return;
    line->kind = parse_graph(cursor, spaces, line);
    if (UNLIKELY(line->kind == LINE_PROSE))
        line->kind = ftrace_parse_other(start, line);
}

static void remember_prefix(struct ftrace_parser *parser, struct bytes text, const struct ftrace_line *line)
{
    const struct ftrace_places *places = &line->places;
    size_t size = places->end ? (size_t)(places->end - text.data) : 0;
    bool has_microseconds = places->point && places->end - places->point > 7 && *places->point == '.' &&
                            is_digit(places->point[6]) && !is_digit(places->point[7]);
    if (line->kind < LINE_ENTER || !size || size > LONGEST_PREFIX || (places->point && !has_microseconds))
        return;
    parser->latest = parser->learnt++ % KNOWN_PREFIXES;
    struct ftrace_prefix *prefix = &parser->prefixes[parser->latest];
    *prefix = (struct ftrace_prefix){.size = (uint8_t)size,
                                     .cpu = line->cpu,
                                     .tid = line->task.tid,
                                     .is_event = places->is_event,
                                     .has_bar = line->has_bar};
    memcpy(prefix->text, text.data, size);
    memset(prefix->mask, 0xff, size);
    if (line->task.tid >= 0) {
        prefix->comm_at = (uint8_t)(line->task.comm.data - text.data);
        prefix->comm_size = (uint8_t)line->task.comm.size;
    }
    if (places->flags) {
        prefix->context_at = (uint8_t)(places->flags + 2 - text.data);
        memset(prefix->mask + prefix->context_at - 2, 0,
               FLAGS_WIDTH - (places->flags[FLAGS_WIDTH - 1] == ' '));
    }
    if (places->point) {
        prefix->point_at = (uint8_t)(places->point - text.data);
        prefix->second = line->time - line->time % 1000000000;
        memset(prefix->mask + prefix->point_at + 1, 0, 6);
    }
}

ALWAYS_INLINE bool has_prefix(struct bytes text, const struct ftrace_prefix *prefix)
{
    uint64_t differences = !prefix->size;
    if (text.size < round_up(prefix->size + 1, 8))
        return false;
    for (size_t at = 0; at < prefix->size; at += 8)
        differences |= (load_u64(text.data + at, false) ^ load_u64(prefix->text + at, false)) &
                       load_u64(prefix->mask + at, false);
    return !differences;
}

/*
 * Converts eight ASCII digits, of which the first is in the lowest byte. Each step joins pairs of
 * neighbours.
 */
ALWAYS_INLINE uint64_t value_of_digits(uint64_t word)
{
    word = (word & 0x0f0f0f0f0f0f0f0f) * 2561 >> 8;
    word = (word & 0x00ff00ff00ff00ff) * 6553601 >> 16;
    return (word & 0x0000ffff0000ffff) * 42949672960001 >> 32;
}

ALWAYS_INLINE uint64_t word_at(const void *at)
{
    return load_u64(at, BYTE_ORDER == BIG_ENDIAN);
}

/* The duration column as the kernel prints it when it is empty, or holds less than 10 us. */
ALWAYS_INLINE bool take_usual_duration(struct cursor *cursor, struct ftrace_line *line)
{
    if (cursor_left(cursor) <= DURATION_WIDTH || cursor->at[DURATION_WIDTH] != '|')
        return false;
    uint64_t word = word_at(cursor->at + 3);
    bool is_short = (word & 0xfffffff0f0f0fff0) == word_at("0.000 us");
    line->duration =
        is_short ? value_of_digits((word & 0xffffff0000) << 24 | (word & 0xff) << 32) : FTRACE_UNKNOWN;
    if (!is_short && word != word_at("        "))
        return false;
    cursor->at += DURATION_WIDTH + 1;
    return true;
}

/*
 * The fast path, for a line that starts with a known prefix. Returns LINE_PROSE if the rest is at all
 * unusual.
 */
ALWAYS_INLINE enum ftrace_line_kind parse_with_prefix(struct bytes text, const struct ftrace_prefix *prefix,
                                                      struct ftrace_line *line)
{
    struct cursor cursor = {.at = text.data + prefix->size, .end = text.data + text.size};
    line->cpu = prefix->cpu;
    line->task = (struct ftrace_task){
        .comm = {.data = text.data + prefix->comm_at, .size = prefix->comm_size}, .tid = prefix->tid};
    line->flags = prefix->context_at ? contexts[text.data[prefix->context_at]] : 0;
    line->time =
        prefix->point_at
            ? prefix->second + 1000 * value_of_digits(word_at(text.data + prefix->point_at) >> 8 << 16)
            : FTRACE_UNKNOWN;
    line->duration = FTRACE_UNKNOWN;
    line->has_columns = true;
    line->has_bar = prefix->has_bar;
    line->name.size = line->module.size = line->text.size = 0;
    if (prefix->is_event) {
        take_spaces(&cursor);
        return parse_after_prefix(rest_of(&cursor), line);
    }
    int margin;
    if (!prefix->has_bar || LIKELY(take_usual_duration(&cursor, line))) {
        margin = (int)take_spaces(&cursor) + (prefix->has_bar ? 0 : 2);
    } else {
        take_spaces(&cursor);
        margin = take_duration_column(&cursor, &line->duration);
    }
    line->depth = margin / 2 - 1;
    return LIKELY(margin > 0 && peek(&cursor) > '@' && peek(&cursor) != '|') ? parse_body(cursor, line)
                                                                             : LINE_PROSE;
}

void ftrace_line_parse(struct ftrace_parser *parser, struct bytes text, struct ftrace_line *line)
{
    while (text.size && UNLIKELY(text.data[text.size - 1] == ' '))
        text.size--;
    bool is_known = false;
    for (unsigned tried = 0; tried < KNOWN_PREFIXES; tried++) {
        if ((is_known = has_prefix(text, &parser->prefixes[parser->latest])))
            break;
        parser->latest = (parser->latest + 1) % KNOWN_PREFIXES;
    }
    line->is_new_prefix = !is_known;
    if (LIKELY(is_known) &&
        (line->kind = parse_with_prefix(text, &parser->prefixes[parser->latest], line)) != LINE_PROSE)
        return;
    parse_whole(text, line);
    line->flags = line->places.flags ? contexts[line->places.flags[2]] : 0;
    if (!is_known)
        remember_prefix(parser, text, line);
}
