#include "view/script/trace_words.h"

#include "base/clock.h"
#include "view/script/script_fields.h"

#include <inttypes.h>

enum { PAYLOAD_WIDTH = 34, BUS_MHZ = 100 };

void trace_words_branch(const struct pt_event *event, struct output *out)
{
    static const char *const names[BRANCH_NO_CODE + 1] = {"",     "jmp",    "call",    "jcc",    "return",
                                                          "jmp",  "call",   "syscall", "sysret", "int",
                                                          "iret", "hw int", "tx abrt", ""};
    bool is_async = event->branch == BRANCH_INTERRUPT && !event->to;
    if (event->flags & (PT_BEGINS | PT_ENDS))
        output_text(out, event->flags & PT_BEGINS ? "tr strt" : "tr end  ");
    output_text(out, is_async ? "async" : names[event->branch]);
}

/* A payload of printable characters is shown as text too. */
static void put_written(const struct pt_event *event, struct output *out)
{
    char text[sizeof event->to + 1] = "";
    size_t length = 0;
    uint64_t rest = event->to;
    for (; (uint8_t)rest >= ' ' && (uint8_t)rest <= '~'; rest >>= 8)
        text[length++] = (char)rest;
    output_text(out, event->flags & PT_EXACT_IP ? " IP: 1 payload: " : " IP: 0 payload: ");
    output_text(out, event->to ? "0x" : "");
    output_hex(out, event->to, 0);
    output_char(out, ' ');
    output_text(out, rest ? "" : text);
    output_char(out, ' ');
}

void trace_words_payload(const struct pt_trace *trace, const struct pt_event *event, struct output *out)
{
    size_t start = out->size;
    uint64_t nominal = trace->info.nominal_ratio;
    if (event->kind == PT_WRITE)
        put_written(event, out);
    else
        output_format(out, " cbr: %2" PRIu64 " freq: %4" PRIu64 " MHz ", event->to, event->to * BUS_MHZ);
    if (event->kind == PT_FREQUENCY && nominal)
        output_format(out, "(%3" PRIu64 "%%) ", (1000 * event->to / nominal + 5) / 10);
    output_repeat(out, ' ', subtract_saturating(PAYLOAD_WIDTH, out->size - start));
}

void trace_words_error(const struct pt_slice *slice, const struct pt_event *event, uint64_t time,
                       struct output *out)
{
    output_format(out, " instruction trace error type 1 time %" PRIu64, (uint64_t)(time / SECOND));
    if (time)
        output_format(out, ".%09" PRIu64, (uint64_t)(time % SECOND));
    output_format(out, " cpu %d pid %d tid %d ip %#" PRIx64 " code %" PRIu64 ": %s\n", slice->cpu, slice->pid,
                  slice->tid, event->ip, event->to, pt_error_text(event->to));
}

void trace_words_instruction(unsigned fields, struct bytes code, uint64_t address, struct output *out)
{
    if (fields & FIELD_INSNLEN)
        output_format(out, " ilen: %zu", code.size);
    for (size_t i = 0; fields & FIELD_INSN && i < code.size; i++)
        output_format(out, "%s %02x", i ? "" : " insn:", code.data[i]);
    if (fields & FIELD_DISASM && code.size) {
        output_text(out, "\t\t");
        block_disassemble(code, address, out);
    }
}
