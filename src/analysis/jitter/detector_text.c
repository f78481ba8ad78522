#include "analysis/jitter/detector_text.h"

#include "analysis/jitter/detector_entry.h"

/* Real entries are far shorter. This bounds the prose that is joined to the last one. */
enum { LONGEST_ENTRY = 1024 };

/* Finds the CPU number, such as "[003]", in a line. */
static const char *find_cpu(const char *text)
{
    for (; (text = strchr(text, '[')); text++) {
        size_t digits = strspn(text + 1, "0123456789");
        if (digits >= 3 && text[1 + digits] == ']')
            return text;
    }
    return NULL;
}

static void end_entry(struct detector_reader *reader)
{
    struct entry entry = {.reader = reader, .at = find_cpu(output_string(&reader->entry))};
    reader->entry.size = 0;
    const char *colon = entry.at ? strchr(entry.at, ':') : NULL;
    if (!colon)
        return;
    reader->records++;
    uint64_t cpu = number(&entry, "[", 1);
    entry.cpu = (uint32_t)cpu;
    entry.at = (const char *)memrchr(entry.at, ' ', (size_t)(colon - entry.at)) ?: colon;
    entry.time =
        memchr(entry.at, '.', (size_t)(colon - entry.at)) ? seconds(&entry, "") : number(&entry, "", 1);
    if (entry.failed || !skip(&entry, ":") || !skip(&entry, ""))
        return;
    entry.failed = cpu >= MOST_JITTER_CPUS;
    if (detector_read_entry(&entry))
        *(entry.failed ? &reader->malformed : &reader->entries) += 1;
}

/* Copies a line without a mail's quoting. Control characters and no-break spaces become plain spaces. */
static void tidy(struct bytes line, struct output *out)
{
    size_t i = 0;
    while (i < line.size && strchr("> \t", line.data[i]))
        i++;
    for (; i < MIN(line.size, LONGEST_ENTRY); i++) {
        bool is_no_break = line.data[i] == 0xc2 && i + 1 < line.size && line.data[i + 1] == 0xa0;
        output_char(out, (char)(is_no_break || line.data[i] < ' ' ? ' ' : line.data[i]));
        i += is_no_break;
    }
}

static void read_losses(struct detector_reader *reader, const char *line)
{
    struct entry entry = {.reader = reader, .at = line};
    if (skip(&entry, "CPU:")) {
        uint64_t cpu = number(&entry, "", 1), lost = number(&entry, "[LOST", 1);
        if (!entry.failed && cpu < MOST_JITTER_CPUS)
            jitter_end_interval(reader->jitter, (uint32_t)cpu,
                                (struct jitter_interval){.lost_records = lost});
    } else if (skip(&entry, "# entries-in-buffer/entries-written:")) {
        uint64_t kept = number(&entry, "", 1), written = number(&entry, "/", 1);
        reader->announced = MAX(reader->announced, kept);
        if (written <= kept)
            return;
        jitter_add_note(reader->jitter, "The tracer's buffer held only the last %s of %s entries.",
                        GROUPED(kept), GROUPED(written));
        jitter_add_blind_spots(reader->jitter, (struct blind_spots){.holes = 1});
    }
}

/* A carriage return alone ends a line too. */
static bool next_line(struct bytes *text, struct bytes *rest_of_line, struct bytes *line)
{
    if (!rest_of_line->size && !text_next_line(text, rest_of_line))
        return false;
    struct cursor cursor = cursor_over(*rest_of_line, false);
    const uint8_t *end = rest_of_line->size ? memchr(cursor.at, '\r', rest_of_line->size) : NULL;
    *line = cursor_bytes(&cursor, end ? (size_t)(end + 1 - cursor.at) : rest_of_line->size);
    *rest_of_line = cursor_rest(&cursor);
    return true;
}

void detector_read_lines(struct detector_reader *reader, struct bytes text)
{
    AUTO_OUTPUT struct output tidied = {0};
    for (struct bytes raw, rest = {0}; next_line(&text, &rest, &raw); tidied.size = 0) {
        tidy(raw, &tidied);
        const char *line = output_string(&tidied);
        read_losses(reader, line);
        if (find_cpu(line))
            end_entry(reader);
        if (reader->entry.size < LONGEST_ENTRY && !text_after(line, "# ")) {
            output_bytes(&reader->entry, line, tidied.size);
            output_char(&reader->entry, ' ');
        }
    }
}

void detector_read_end(struct detector_reader *reader)
{
    struct jitter *jitter = reader->jitter;
    end_entry(reader);
    detector_end_cpus(reader);
    if (jitter->setup.source == SOURCE_HWLAT)
        jitter_add_note(jitter,
                        "hwlat gives the length of only the longest gap in each window, so the totals and "
                        "percentiles cover only those. perfglass jitter without --tracer lists every gap.");
    if (jitter->setup.source == SOURCE_OSNOISE && !reader->lists_gaps)
        jitter_add_note(jitter,
                        "Without its events, osnoise counts causes but does not time them, and each counts "
                        "as a gap here. perfglass jitter --tracer osnoise enables the events.");
    if (reader->records < reader->announced) {
        jitter_add_note(jitter, "The text has only %s of the %s entries that its heading counts.",
                        GROUPED(reader->records), GROUPED(reader->announced));
        jitter_add_blind_spots(jitter, (struct blind_spots){.holes = 1});
    }
    if (reader->malformed)
        jitter_add_note(jitter, "%s truncated or damaged %s skipped.", GROUPED(reader->malformed),
                        reader->malformed == 1 ? "line was" : "lines were");
    jitter->health.complete = !reader->malformed;

    output_free(&reader->entry);
}

static bool mentions(struct bytes text, const char *word)
{
    return text.size && memmem(text.data, text.size, word, strlen(word));
}

static enum jitter_source guess_source(struct bytes text)
{
    if (mentions(text, "inner/outer(us)") || mentions(text, "tracer: hwlat"))
        return SOURCE_HWLAT;
    if (mentions(text, "timer_latency") || mentions(text, "tracer: timerlat"))
        return SOURCE_TIMERLAT;
    /* osnoise's windows are bare numbers, with no word to recognise them by. */
    return SOURCE_OSNOISE;
}

bool detector_read_text(struct jitter *jitter, struct bytes text)
{
    enum jitter_source source = guess_source(text);
    struct detector_reader reader = {.jitter = jitter, .lists_gaps = mentions(text, "sample_threshold:")};
    jitter_begin(jitter, (struct jitter_setup){.source = source});
    detector_read_lines(&reader, text);
    detector_read_end(&reader);
    AUTO_FREE char *heading = text_format("# tracer: %s", jitter_source_names[source]);
    return jitter->cpus.count || mentions(text, heading);
}
