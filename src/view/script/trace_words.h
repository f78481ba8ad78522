/* The parts of perf's lines that only a trace has. */
#pragma once

#include "analysis/listing/listing.h"

/* "call", "tr end  syscall" and so on, for the last instruction of an event. */
void trace_words_branch(const struct pt_event *event, struct output *out);
/* What a PT_WRITE or PT_FREQUENCY event holds, in a column of its own. */
void trace_words_payload(const struct pt_trace *trace, const struct pt_event *event, struct output *out);
void trace_words_error(const struct pt_slice *slice, const struct pt_event *event, uint64_t time,
                       struct output *out);
/* Whichever of FIELD_INSNLEN, FIELD_INSN and FIELD_DISASM are in `fields`. */
void trace_words_instruction(unsigned fields, struct bytes code, uint64_t address, struct output *out);
