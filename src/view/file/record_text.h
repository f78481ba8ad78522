/* Prints single records in perf's wording, for `script --show-*-events` and `report -D`. */
#pragma once

#include "base/output.h"
#include "model/event_stream.h"

/*
 * Prints a record other than a sample, such as "PERF_RECORD_COMM exec: sh:169/169", without a line end.
 */
void record_text_side_band(const struct typed_record *typed, struct output *out);
/* Prints a sample's data source, such as "|OP LOAD|LVL L1 hit|...". */
void record_text_data_source(uint64_t source, struct output *out);
/* Prints the sampled registers, such as " ABI:2    AX:0x1 ...". */
void record_text_registers(const struct sample_registers *registers, const char *arch, struct output *out);
/* Prints the names of the bits that are set, such as "IP|TID|TIME", or "N/A" if there are none. */
void record_text_bits(uint64_t bits, const char *const *names, size_t count, const char *separator,
                      struct output *out);
