/* Prints single records in perf's wording, for `script --show-*-events` and `report -D`. */
#pragma once

#include "base/output.h"
#include "model/event_stream.h"

/* "PERF_RECORD_COMM exec: sh:169/169", without a line end. */
void record_text_side_band(const struct typed_record *typed, struct output *out);
/* "|OP LOAD|LVL L1 hit|..." */
void record_text_data_source(uint64_t source, struct output *out);
/* " ABI:2    AX:0x1 ..." */
void record_text_registers(const struct sample_registers *registers, const char *arch, struct output *out);
/* "IP|TID|TIME": the names of the bits that are set. */
void record_text_bits(uint64_t bits, const char *const *names, size_t count, const char *separator,
                      struct output *out);
