/* Prints the columns of perf script that only an Intel PT trace has. */
#pragma once

#include "analysis/listing/listing.h"

/* Prints the kind of the event's last instruction, such as "call" or "tr end  syscall". */
void trace_words_branch(const struct pt_event *event, struct output *out);
/* Prints the value of a PT_WRITE or PT_FREQUENCY event, padded to a column. */
void trace_words_payload(const struct pt_trace *trace, const struct pt_event *event, struct output *out);
void trace_words_error(const struct pt_slice *slice, const struct pt_event *event, uint64_t time,
                       struct output *out);
/* Prints whichever of FIELD_INSNLEN, FIELD_INSN and FIELD_DISASM are in `fields`. */
void trace_words_instruction(unsigned fields, struct bytes code, uint64_t address, struct output *out);
