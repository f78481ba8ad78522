#include "view/jitter/jump_view.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>

enum { SHOWN_JUMPS = 5, SYMBOL_WIDTH = 28 };

static void add_instructions(const struct jump_instruction *instructions, size_t count, text_list *lines)
{
    for (const struct jump_instruction *each = instructions; each < instructions + count; each++) {
        AUTO_OUTPUT struct output time = {0}, symbol = {0};
        output_seconds(&time, each->time, 0, 9);
        output_printable(&symbol, each->symbol);
        vector_push(lines, text_format("  %s: %16" PRIx64 " %-*s %s", output_string(&time), each->address,
                                       SYMBOL_WIDTH, output_string(&symbol), each->text));
    }
}

static void explain(const struct jitter *jitter, const struct trace_jump *jump, struct output *out)
{
    static const char *const verdicts[JUMP_VERDICTS] = {
        "an interrupt ran: ", "the thread was switched out", "no interrupt ran",
        "no instruction retired; no interrupt ran and the frequency did not change",
        "no interrupt ran, but the timing is too coarse to say more"};
    output_text(out, verdicts[jump->verdict]);
    if (jump->verdict == JUMP_INTERRUPT)
        output_printable(out, jitter->causes.items[jump->cause].name);
    if (jump->retired)
        output_format(out,
                      jump->resolution >= jump->ns ? "; it lies among the last %s instruction%s"
                                                   : " (%s instruction%s)",
                      GROUPED(jump->retired), PLURAL(jump->retired));
    if (jump->new_mhz)
        output_format(out, "; the core's frequency changed from %u to %u MHz", jump->old_mhz, jump->new_mhz);
}

void jump_lines(const struct jitter *jitter, const struct trace_jump *jump, text_list *lines)
{
    AUTO_OUTPUT struct output cause = {0};
    explain(jitter, jump, &cause);
    add_instructions(jump->before, jump->before_count, lines);
    vector_push(lines, text_format("> %s (resolution %s): %s", DURATION(jump->ns),
                                   jump->resolution ? DURATION(jump->resolution) : "unknown",
                                   output_string(&cause)));
    add_instructions(jump->after, jump->after_count, lines);
}

void jumps_print(const struct jitter *jitter, bool all, struct sink *sink)
{
    size_t count = all ? jitter->jumps.count : MIN(jitter->jumps.count, SHOWN_JUMPS);
    for (const struct trace_jump *jump = jitter->jumps.items; count && jump < jitter->jumps.items + count;
         jump++) {
        CLEANUP(text_list_free) text_list lines = {0};
        jump_lines(jitter, jump, &lines);
        sink_style(sink, STYLE_HEADING);
        output_format(&sink->out, "\nJump of %s in thread %d", DURATION(jump->ns), jump->tid);
        if (jump->cpu != NO_CPU)
            output_format(&sink->out, " on CPU %d", jump->cpu);
        sink_style(sink, STYLE_PLAIN);
        vector_each(line, &lines)
            output_format(&sink->out, "\n%s", *line);
        output_char(&sink->out, '\n');
        sink_spill(sink);
    }
    if (count < jitter->jumps.count)
        output_format(&sink->out, "\n--gaps shows the instructions around the %s longest jumps.\n",
                      GROUPED(jitter->jumps.count));
}

static void instructions_to_json(const struct jump_instruction *instructions, size_t count, struct json *json,
                                 const char *key)
{
    json_open_array(json, key);
    for (const struct jump_instruction *each = instructions; each < instructions + count; each++) {
        json_open_object(json, NULL);
        json_number(json, "time", each->time);
        json_address(json, "address", each->address);
        json_text(json, "symbol", each->symbol);
        json_text(json, "instruction", each->text);
        json_close_object(json);
    }
    json_close_array(json);
}

void jumps_to_json(const struct jitter *jitter, struct json *json, const char *key)
{
    static const char *const verdicts[JUMP_VERDICTS] = {"interrupt", "switch", "frequency", "stall",
                                                        "unresolved"};
    json_open_array(json, key);
    vector_each(jump, &jitter->jumps) {
        json_open_object(json, NULL);
        json_number(json, "time", jump->time);
        json_number(json, "ns", jump->ns);
        json_number(json, "resolution_ns", jump->resolution);
        if (jump->cpu != NO_CPU)
            json_signed(json, "cpu", jump->cpu);
        json_signed(json, "tid", jump->tid);
        json_text(json, "verdict", verdicts[jump->verdict]);
        json_text(json, "name", jitter->causes.items[jump->cause].name);
        json_number(json, "instructions", jump->retired);
        if (jump->new_mhz) {
            json_number(json, "old_mhz", jump->old_mhz);
            json_number(json, "new_mhz", jump->new_mhz);
        }
        instructions_to_json(jump->before, jump->before_count, json, "before");
        instructions_to_json(jump->after, jump->after_count, json, "after");
        json_close_object(json);
    }
    json_close_array(json);
}
