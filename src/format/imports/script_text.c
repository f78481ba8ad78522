#include "format/imports/script_text.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"

enum {
    /* The widths of perf's columns, each with the blank before it. */
    PERIOD_WIDTH = 11,
    ADDRESS_WIDTH = 17,
    NARROWEST_ID_WIDTH = 6,
    ID_WIDTH = 8,
    BARE_CPU_WIDTH = 4,
    LONGEST_COMM = 15, /* the kernel's limit */
    MOST_HEX_DIGITS = 16,
    MOST_DIGITS = 19, /* This many always fit into 64 bits. */
    MOST_ID_DIGITS = 9,
    FEWEST_TIME_PLACES = 6,
    MOST_TIME_PLACES = 9,
    MOST_SECOND_DIGITS = 10,
};

#define INLINED_MARK "(inlined)"

struct word {
    const uint8_t *start, *end;
    size_t width; /* with the blanks before it */
};

/* Unlike those of ctype.h, these need no table and do not depend on the locale. */
ALWAYS_INLINE bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

ALWAYS_INLINE bool is_digit(uint8_t byte)
{
    return (uint8_t)(byte - '0') < 10;
}

ALWAYS_INLINE bool is_hex(uint8_t byte)
{
    return is_digit(byte) || (uint8_t)(byte - 'a') < 6;
}

ALWAYS_INLINE struct bytes between(const uint8_t *start, const uint8_t *end)
{
    return (struct bytes){.data = start, .size = (size_t)(end - start)};
}

ALWAYS_INLINE size_t length_of(struct word word)
{
    return (size_t)(word.end - word.start);
}

ALWAYS_INLINE const uint8_t *skip_blanks(const uint8_t *at, const uint8_t *end)
{
    /* Much of a header is padding. */
    while (end - at >= 4 && load_u32(at, false) == load_u32("    ", false))
        at += 4;
    while (at < end && is_blank(*at))
        at++;
    return at;
}

/* At the end of the line, the word is empty. */
ALWAYS_INLINE struct word word_after(const uint8_t *from, const uint8_t *end)
{
    struct word word = {.start = skip_blanks(from, end)};
    for (word.end = word.start; word.end < end && !is_blank(*word.end);)
        word.end++;
    word.width = (size_t)(word.end - from);
    return word;
}

ALWAYS_INLINE struct word word_before(const uint8_t *start, const uint8_t *until)
{
    struct word word = {.end = until};
    while (word.end > start && is_blank(word.end[-1]))
        word.end--;
    for (word.start = word.end; word.start > start && !is_blank(word.start[-1]);)
        word.start--;
    return word;
}

static size_t width_of(struct word word, const uint8_t *line_start)
{
    const uint8_t *previous_end = word_before(line_start, word.start).end;
    return (size_t)(word.end - previous_end) + (previous_end == line_start);
}

/* Returns where the digits end, or NULL if there are none or too many. */
ALWAYS_INLINE const uint8_t *take_number(const uint8_t *at, const uint8_t *end, size_t most, uint64_t *value)
{
    const uint8_t *start = at;
    uint64_t sum = 0;
    for (; at < end && is_digit(*at); at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *value = sum;
    return at > start && (size_t)(at - start) <= most ? at : NULL;
}

ALWAYS_INLINE bool parse_number(struct word word, uint64_t *value)
{
    return take_number(word.start, word.end, MOST_DIGITS, value) == word.end;
}

ALWAYS_INLINE const uint8_t *take_id(const uint8_t *at, const uint8_t *end, int32_t *id)
{
    uint64_t value;
    bool is_negative = at < end && *at == '-';
    at = take_number(at + is_negative, end, MOST_ID_DIGITS, &value);
    *id = at ? (int32_t)value * (is_negative ? -1 : 1) : 0;
    return at;
}

static bool is_address(struct word word)
{
    for (const uint8_t *at = word.start; at < word.end; at++)
        if (!is_hex(*at))
            return false;
    return length_of(word) && length_of(word) <= MOST_HEX_DIGITS;
}

static bool is_wide_address(struct word word)
{
    return word.width >= ADDRESS_WIDTH && is_address(word);
}

ALWAYS_INLINE bool parse_time(struct word word, uint64_t *time)
{
    uint64_t seconds, fraction;
    const uint8_t *point = take_number(word.start, word.end, MOST_SECOND_DIGITS, &seconds);
    if (!point || *point != '.' ||
        take_number(point + 1, word.end, MOST_TIME_PLACES, &fraction) != word.end - 1)
        return false;
    size_t places = (size_t)(word.end - 2 - point);
    for (size_t i = places; i < MOST_TIME_PLACES; i++)
        fraction *= 10;
    *time = seconds * SECOND + fraction;
    return places >= FEWEST_TIME_PLACES;
}

/* Finds the time, which is the first word such as "12.345678:". */
ALWAYS_INLINE bool find_time(struct bytes line, struct word *word, uint64_t *time)
{
    const uint8_t *end = line.data + line.size;
    for (const uint8_t *at = line.data, *colon; (colon = memchr(at, ':', (size_t)(end - at)));
         at = colon + 1) {
        if (colon + 1 < end && !is_blank(colon[1]))
            continue;
        *word = word_before(line.data, colon + 1);
        if (parse_time(*word, time))
            return true;
    }
    return false;
}

ALWAYS_INLINE bool parse_cpu(struct word word, int32_t *cpu)
{
    return length_of(word) > 2 && *word.start == '[' && word.end[-1] == ']' &&
           take_id(word.start + 1, word.end, cpu) == word.end - 1;
}

/* A lone number is a tid, since that is what perf prints by default. */
ALWAYS_INLINE bool parse_ids(struct word word, struct script_header *header)
{
    int32_t first, second;
    const uint8_t *slash = take_id(word.start, word.end, &first);
    if (!slash || (slash < word.end && (*slash != '/' || take_id(slash + 1, word.end, &second) != word.end)))
        return false;
    header->has_tid = true;
    header->has_pid = slash < word.end;
    header->pid = first;
    header->tid = header->has_pid ? second : first;
    return true;
}

static bool consists_of(struct word word, const char *characters)
{
    for (const uint8_t *at = word.start; at < word.end; at++)
        if (!*at || !strchr(characters, *at))
            return false;
    return length_of(word);
}

/* Skips backwards over the fields tod ("2027-01-02 10:00:00.000000") and misc ("U"). */
static struct word skip_rare_fields(const uint8_t *start, struct word word)
{
    struct word before = word_before(start, word.start);
    if (length_of(before) == strlen("2027-01-02") && before.start[strlen("2027")] == '-' &&
        consists_of(before, "0123456789-") && consists_of(word, "0123456789:.")) {
        word = word_before(start, before.start);
        before = word_before(start, word.start);
    }
    struct script_header unused;
    bool is_misc =
        consists_of(word, "KUHGgMESp") && (parse_cpu(before, &unused.cpu) || parse_ids(before, &unused));
    return is_misc ? before : word;
}

/* With -L, the CPU has no brackets. It follows the tid, and is padded to a width that no tid has. */
ALWAYS_INLINE bool parse_bare_cpu(const uint8_t *start, struct word word, int32_t *cpu)
{
    if (LIKELY(length_of(word) > BARE_CPU_WIDTH - 2))
        return false;
    uint64_t tid;
    return width_of(word, start) == BARE_CPU_WIDTH && parse_number(word_before(start, word.start), &tid) &&
           take_id(word.start, word.end, cpu) == word.end;
}

/* Parses the command, the ids and the CPU. It goes backwards, because a command can hold anything. */
ALWAYS_INLINE void parse_task(const uint8_t *start, const uint8_t *end, bool has_ids,
                              struct script_header *header)
{
    struct word word = word_before(start, end);
    for (bool is_first_try = true;; is_first_try = false) {
        if ((header->has_cpu = parse_cpu(word, &header->cpu) || parse_bare_cpu(start, word, &header->cpu)))
            word = word_before(start, word.start);
        if (has_ids && parse_ids(word, header))
            word = word_before(start, word.start);
        if (LIKELY(header->has_cpu || header->has_tid) || !is_first_try)
            break;
        word = skip_rare_fields(start, word);
    }
    header->comm = between(skip_blanks(start, word.end), word.end);
}

/* Parses the period and the event that follow the time. */
ALWAYS_INLINE void parse_event(const uint8_t *from, const uint8_t *end, struct script_header *header)
{
    struct word word = word_after(from, end);
    if (parse_number(word, &header->period)) {
        struct word next = word_after(word.end, end);
        bool precedes_event = length_of(next) && next.end[-1] == ':';
        header->has_period = precedes_event || word.width < ADDRESS_WIDTH;
        from = header->has_period ? word.end : from;
        word = header->has_period ? next : word;
    }
    /* Old versions call a raw event "raw 0x1c2". */
    if (UNLIKELY(bytes_equal_text(between(word.start, word.end), "raw")))
        word.end = word_after(word.end, end).end;
    if (length_of(word) > 1 && word.end[-1] == ':') {
        header->event = between(word.start, word.end - 1);
        from = word.end;
    }
    header->rest = between(from, end);
}

/* Without a time between them, a number may be the period, the tid or the end of the command. */
static bool is_period(const uint8_t *start, struct word word)
{
    struct script_header before = {0};
    struct word previous = word_before(start, word.start);
    size_t width = width_of(word, start);
    if (width >= PERIOD_WIDTH || parse_cpu(previous, &before.cpu))
        return true;
    return parse_ids(previous, &before) &&
           (before.has_pid || (width != NARROWEST_ID_WIDTH && width != ID_WIDTH && length_of(previous) > 2));
}

/* Whether it is an id, a CPU or a period. */
static bool is_numeric(struct word word)
{
    struct script_header unused;
    return parse_ids(word, &unused) || parse_cpu(word, &unused.cpu) || parse_number(word, &unused.period);
}

/*
 * The event is a word that ends in a colon, and preferably the first that follows a number. But a command can
 * have such a word too, as "tmux: server" does. Without an event, this gives the empty word at which the
 * fields end.
 */
static struct word find_event(struct bytes line)
{
    const uint8_t *end = line.data + line.size, *start = word_after(line.data, end).start;
    struct word event = {0}, previous = {.start = line.data, .end = line.data};
    bool follows_number = false;
    for (struct word word; length_of(word = word_after(previous.end, end)); previous = word) {
        /* The tid of "PID/TID" is padded on its right, which makes a period after it look wider. */
        const uint8_t *slash = is_numeric(previous) ? memchr(previous.start, '/', length_of(previous)) : NULL;
        bool is_padded_period = slash && word.end - slash <= ID_WIDTH + PERIOD_WIDTH;
        bool is_indented_comm = word.start == start && is_numeric(word_after(word.end, end));
        if (is_wide_address(word) && !is_padded_period && !is_indented_comm)
            break;
        if (length_of(word) < 2 || word.end[-1] != ':' || (follows_number && !is_numeric(previous)))
            continue;
        event = word;
        follows_number = is_numeric(previous);
        if (follows_number && word.end - start > LONGEST_COMM)
            return event;
    }
    bool is_in_comm = event.start && event.end - start <= LONGEST_COMM && is_numeric(previous);
    return event.start && !is_in_comm ? event : (struct word){.start = previous.end, .end = previous.end};
}

static void parse_without_time(struct bytes line, bool has_ids, struct script_header *header)
{
    struct word event = find_event(line), last = word_before(line.data, event.start);
    header->anchor = length_of(event) ? ANCHOR_EVENT : ANCHOR_LINE_END;
    header->event = between(event.start, event.end - (length_of(event) > 0));
    header->rest = between(event.end, line.data + line.size);
    header->has_period = parse_number(last, &header->period) && is_period(line.data, last);
    parse_task(line.data, header->has_period ? last.start : last.end, has_ids, header);
}

bool script_header_parse(struct bytes line, bool has_ids, struct script_header *header)
{
    /* Zeroing the whole struct would compile to a string instruction, which is slow to start. */
    header->anchor = ANCHOR_NONE;
    header->comm = between(line.data, line.data);
    header->event = between(line.data, line.data);
    header->rest = between(line.data, line.data);
    header->has_pid = header->has_tid = header->has_cpu = header->has_period = false;
    header->pid = header->tid = header->cpu = 0;
    header->time = header->period = 0;
    text_trim_end(&line);
    struct word time;
    if (LIKELY(find_time(line, &time, &header->time))) {
        header->anchor = ANCHOR_TIME;
        parse_task(line.data, time.start, has_ids, header);
        parse_event(time.end, line.data + line.size, header);
    } else if (line.size) {
        header->time = 0;
        parse_without_time(line, has_ids, header);
    }
    return line.size;
}

/* The "+0x1c" that `text` ends in, or an empty range at its end. */
static struct bytes trailing_offset(struct bytes text)
{
    const uint8_t *end = text.data + text.size, *digits = end;
    while (digits > text.data && is_hex(digits[-1]))
        digits--;
    size_t prefix = strlen("+0x");
    bool is_offset =
        digits < end && (size_t)(digits - text.data) > prefix && memcmp(digits - prefix, "+0x", prefix) == 0;
    return between(is_offset ? digits - prefix : end, end);
}

/* The parenthesis that closes the one at `open`, or else the last one in the text, or NULL. */
static const uint8_t *find_closing(const uint8_t *open, const uint8_t *end)
{
    const uint8_t *closing = memchr(open, ')', (size_t)(end - open));
    if (LIKELY(!closing || closing + 1 == end))
        return closing;
    size_t depth = 0;
    for (const uint8_t *at = open; at < end; at++) {
        depth += *at == '(';
        if (*at == ')' && !--depth)
            return at;
    }
    return memrchr(open, ')', (size_t)(end - open));
}

/*
 * Finds the parenthesis before the path. Both a symbol and a path can have others, as in "f<void (int)>" and
 * "/app (deleted)", and registers or branches may follow.
 */
static const uint8_t *find_path(struct bytes text)
{
    const uint8_t *end = text.data + text.size, *absolute = NULL, *last = NULL;
    for (const uint8_t *at = text.data; (at = memchr(at, '(', (size_t)(end - at))); at++) {
        if (at > text.data && !is_blank(at[-1]))
            continue;
        if (at > text.data && trailing_offset(between(text.data, at - 1)).size)
            return at;
        last = at;
        /* The first of two such paths is part of a JIT's name, unless it contains the second. */
        if (at + 1 < end && (at[1] == '/' || at[1] == '[') && (!absolute || at[-2] == ')'))
            absolute = at;
    }
    if (absolute || !last || end[-1] != ')')
        return absolute;
    /* What remains is "(inlined)", a relative path or the name of a BPF program, but not "(int, char)". */
    return memchr(last, ' ', (size_t)(end - last)) || memchr(last, ':', (size_t)(end - last)) ? NULL : last;
}

/* The first word of the registers, of an instruction, or of a branch such as "0x10/0x20/P/-/-/0". */
static bool begins_trailer(struct word word)
{
    struct bytes text = between(word.start, word.end);
    return (text.size > strlen("ABI:") && memcmp(text.data, "ABI:", strlen("ABI:")) == 0) ||
           bytes_equal_text(text, "insn:") || bytes_equal_text(text, "ilen:") ||
           memmem(text.data, text.size, "/-/", strlen("/-/"));
}

bool script_line_is_trailer(struct bytes line)
{
    return begins_trailer(word_after(line.data, line.data + line.size));
}

/* Without a path, a symbol ends with its offset, or where another field begins. */
static const uint8_t *find_symbol_end(struct bytes text)
{
    const uint8_t *end = text.data + text.size;
    for (struct word word = {.end = text.data}; length_of(word = word_after(word.end, end));) {
        if (begins_trailer(word))
            return word.start;
        if (trailing_offset(between(word.start, word.end)).size)
            return word.end;
    }
    return end;
}

static void parse_frame(struct word address, const uint8_t *end, struct script_frame *frame)
{
    *frame = (struct script_frame){.path.data = end};
    struct bytes digits = between(address.start, address.end), text = between(address.end, end);
    text_take_hex(&digits, &frame->address);
    text_skip_blanks(&text);
    const uint8_t *open = find_path(text), *closing = open ? find_closing(open, end) : NULL;
    struct bytes symbol = between(text.data, closing ? open : find_symbol_end(text));
    text_trim_end(&symbol);
    frame->offset = trailing_offset(symbol);
    frame->symbol = between(symbol.data, frame->offset.data);
    if (closing) {
        frame->is_inlined = bytes_equal_text(between(open, closing + 1), INLINED_MARK);
        struct bytes path = between(open + 1, frame->is_inlined ? open + 1 : closing);
        /* -F +dsoff puts an offset after the path. */
        frame->path = between(path.data, trailing_offset(path).data);
    }
    frame->is_certain = address.width >= MOST_HEX_DIGITS || frame->offset.size ||
                        (frame->path.size && (*frame->path.data == '/' || *frame->path.data == '['));
}

bool script_frame_parse(struct bytes line, struct script_frame *frame)
{
    text_trim_end(&line);
    const uint8_t *end = line.data + line.size;
    struct word address = word_after(line.data, end);
    if (!is_address(address))
        return false;
    parse_frame(address, end, frame);
    return true;
}

bool script_frame_is_as_printed(struct bytes line)
{
    if (!line.size || *line.data != '\t')
        return false;
    const uint8_t *end = line.data + line.size;
    struct word address = word_after(line.data, end);
    /* An indented header can begin like that too, but an id or a time comes next. */
    const uint8_t *next = word_after(address.end, end).start;
    return address.width == ADDRESS_WIDTH && (next == end || !is_digit(*next));
}

size_t script_leading_address(struct bytes rest)
{
    const size_t width = 1 + ADDRESS_WIDTH; /* The event ends in a blank too. */
    bool is_aligned = rest.size > width && rest.data[1] == ' ' && rest.data[width] == ' ';
    return is_aligned && is_hex(rest.data[width - 1]) ? width : 0;
}

bool script_frame_find(struct bytes rest, bool has_payload, struct script_frame *frame)
{
    /* A branch is printed as "FROM => TO". */
    const uint8_t *end =
        (has_payload ? NULL : memmem(rest.data, rest.size, " => ", strlen(" => "))) ?: rest.data + rest.size;
    /* Data addresses and weights have the same width, but they come first or have no symbol after them. */
    struct word first = word_after(rest.data, end), found = {0}, next;
    for (struct word word = first; length_of(word); word = next) {
        next = word_after(word.end, end);
        bool has_symbol = length_of(next) && *next.start != '|' && !is_wide_address(next);
        if (is_wide_address(word) && (has_symbol || !found.start))
            found = word;
    }
    if (!found.start && is_address(first))
        found = first;
    if (!found.start)
        return false;
    parse_frame(found, word_before(found.start, end).end, frame);
    return has_payload ? frame->offset.size || frame->path.size || found.width > ADDRESS_WIDTH
                       : frame->is_certain;
}

bool script_source_line_parse(struct bytes line, struct script_source_line *parsed)
{
    text_skip_blanks(&line);
    text_trim_end(&line);
    const uint8_t *end = line.data + line.size;
    struct word last = word_before(line.data, end);
    *parsed = (struct script_source_line){.is_inlined =
                                              bytes_equal_text(between(last.start, last.end), INLINED_MARK)};
    if (parsed->is_inlined)
        end = word_before(line.data, last.start).end;
    struct bytes text = between(line.data, end);
    const uint8_t *colon = memrchr(text.data, ':', text.size);
    uint64_t number;
    if (colon && take_number(colon + 1, end, MOST_ID_DIGITS, &number) == end) {
        parsed->file =
            between(line.data, bytes_equal_text(between(line.data, colon), "??") ? line.data : colon);
        parsed->line = (uint32_t)number;
        return true;
    }
    return text.size ? end[-1] == ']' || end[-1] == '?' || trailing_offset(text).size : parsed->is_inlined;
}
