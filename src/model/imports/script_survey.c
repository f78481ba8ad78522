#include "model/imports/script_survey.h"

#include "base/generic_events.h"
#include "base/text.h"
#include "format/imports/folded_text.h"
#include "model/imports/pasted_text.h"

#include <ctype.h>

/*
 * The survey ends when it reaches either limit. They were chosen by judgement, and leave room for the long
 * header that perf prints for a large machine.
 */
enum { SAMPLES_SURVEYED = 100, LINES_SURVEYED = 20000 };

/* Takes off the "> " of a quoted mail, and turns the no-break spaces of a web page back into blanks. */
static struct bytes clean(struct bytes text, struct output *cleaned)
{
    while (UNLIKELY(text.size && *text.data == '>' && (text.size == 1 || strchr("> \t", text.data[1]))))
        text = (struct bytes){.data = text.data + 1, .size = text.size - 1};
    if (LIKELY(!memchr(text.data, *NO_BREAK_SPACE, text.size)))
        return text;
    size_t length = strlen(NO_BREAK_SPACE);
    cleaned->size = 0;
    for (size_t i = 0; i < text.size; i++) {
        bool is_space = text.size - i >= length && memcmp(text.data + i, NO_BREAK_SPACE, length) == 0;
        output_char(cleaned, (char)(is_space ? ' ' : text.data[i]));
        i += is_space ? length - 1 : 0;
    }
    return output_contents(cleaned);
}

/*
 * Decides about a line without a time that parses both ways. A command such as "cc1" or "dd" looks like an
 * address, and a function such as "Stub: f" like an event.
 */
static bool is_rather_a_header(const struct script_line *line)
{
    const struct script_header *header = &line->header;
    const struct script_frame *frame = &line->frame;
    int numbers = header->has_tid + header->has_cpu + header->has_period;
    bool has_fields = header->comm.size || header->event.size || numbers;
    if (has_fields && header->rest.size && script_frame_find(header->rest, false, &(struct script_frame){0}))
        return true;
    if (frame->path.size || frame->offset.size)
        return false;
    if (header->anchor == ANCHOR_EVENT && !header->rest.size)
        return true;
    /* A tid or a period alone is narrower than an address, and perf prints a blank after it. */
    bool is_lone_field = !frame->is_certain && line->text.data[line->text.size - 1] == ' ';
    return numbers > 1 || (numbers && (header->comm.size || is_lone_field));
}

enum script_line_kind script_line_classify(struct bytes text, bool has_ids, struct script_line *line)
{
    text = line->text = clean(text, &line->cleaned);
    if (script_frame_is_as_printed(text) && script_frame_parse(text, &line->frame))
        return LINE_FRAME;
    if (!script_header_parse(text, has_ids, &line->header))
        return LINE_BLANK;
    const struct bytes comm = line->header.comm;
    if (LIKELY(line->header.anchor == ANCHOR_TIME) && (comm.size < 2 || memcmp(comm.data, "# ", 2) != 0))
        return LINE_HEADER;
    /* A line of registers, branches or an instruction takes the place of the blank line that ends a stack. */
    if (script_line_is_trailer(text))
        return LINE_BLANK;
    if (pasted_line_is_decoration(text))
        return LINE_DECORATION;
    return script_frame_parse(text, &line->frame) && !is_rather_a_header(line) ? LINE_FRAME : LINE_HEADER;
}

bool script_event_is_tracepoint(struct bytes name)
{
    AUTO_FREE char *text = text_copy_part((const char *)name.data, name.size);
    const char *colon = strchr(text, ':');
    return colon && !strchr(text, '/') && !text_after(text, "mem:") && !event_name_is_modifiers(colon + 1);
}

/*
 * Whether the line is clearly a frame. The folded stack "add 12" also parses as an address and a symbol, so a
 * symbol that ends in a digit is not enough.
 */
static bool is_evident(const struct script_frame *frame)
{
    return frame->is_certain &&
           (frame->path.size || frame->offset.size ||
            (frame->symbol.size && !isdigit(frame->symbol.data[frame->symbol.size - 1])));
}

struct tally {
    size_t samples, with_ids;
};

static void count_sample(struct tally *tallies, const struct script_header *header)
{
    tallies[header->anchor].samples++;
    tallies[header->anchor].with_ids += header->has_tid;
}

struct script_survey script_survey_of(struct bytes text)
{
    struct script_survey survey = {0};
    struct tally tallies[ANCHOR_TIME + 1] = {0};
    struct script_line line = {0};
    struct script_header waiting = {0}; /* a header without a time, which counts only if a frame follows */
    size_t stacks = 0, frames = 0, others = 0;
    bool in_stack = false, follows_blank = false;
    struct bytes each;
    for (size_t lines = 0;
         lines < LINES_SURVEYED && stacks + tallies[ANCHOR_TIME].samples < SAMPLES_SURVEYED &&
         text_next_line(&text, &each);
         lines++) {
        enum script_line_kind kind = script_line_classify(each, true, &line);
        const struct script_header *header = &line.header;
        if (kind == LINE_FRAME && (is_evident(&line.frame) || script_frame_is_as_printed(line.text))) {
            survey.has_stacks |= (follows_blank && frames) || *line.text.data == '\t';
            stacks += !in_stack;
            frames++;
            if (waiting.anchor)
                count_sample(tallies, &waiting);
            waiting.anchor = ANCHOR_NONE;
            in_stack = true;
        } else if (kind == LINE_HEADER && (header->anchor > ANCHOR_LINE_END || !in_stack)) {
            bool is_tracepoint = script_event_is_tracepoint(header->event);
            bool has_frame = script_frame_find(header->rest, is_tracepoint, &line.frame) &&
                             (header->anchor == ANCHOR_TIME || is_evident(&line.frame));
            bool is_sample = has_frame || header->anchor == ANCHOR_TIME;
            frames += has_frame;
            others += !is_sample;
            survey.has_tracepoints |= header->anchor == ANCHOR_TIME && header->has_tid && header->event.size;
            if (is_sample)
                count_sample(tallies, header);
            waiting = is_sample ? (struct script_header){0} : *header;
        }
        follows_blank = kind == LINE_BLANK;
        in_stack &= !follows_blank;
    }
    output_free(&line.cleaned);
    /* A single header-like line above many stacks is a title, so it does not set the anchor. */
    for (enum script_anchor anchor = ANCHOR_LINE_END; anchor <= ANCHOR_TIME; anchor++)
        if (tallies[anchor].samples &&
            (anchor == ANCHOR_TIME || tallies[anchor].with_ids || 2 * tallies[anchor].samples > stacks))
            survey.anchor = anchor;
    survey.has_ids = tallies[survey.anchor].with_ids == tallies[survey.anchor].samples;
    survey.has_frames = frames && (survey.anchor == ANCHOR_TIME || 2 * frames >= others);
    return survey;
}
