/* Decodes the raw records of a trace.dat, by the formats, symbols and task names that it carries. */
#pragma once

#include "format/code_lists.h"
#include "format/trace_dat.h"
#include "trace/ftrace/kernel_calls.h"

struct record_layout;

struct dat_symbol {
    uint64_t address;
    struct bytes name, module;
};

enum { RECENT_BITS = 12 };

struct recent_address {
    uint64_t address;
    uint32_t name;
};

struct dat_decoder {
    struct trace_dat file;
    struct call_source *source;
    VECTOR(struct record_layout *) layouts; /* by event id */
    VECTOR(struct dat_symbol) symbols;      /* sorted when first needed */
    struct map names;                       /* by address */
    struct map comms;                       /* by tid */
    struct output text, fields;
    int32_t last_tid;
    uint32_t last_thread;
    uint64_t unnamed; /* addresses */
    struct recent_address
        recent[1 << RECENT_BITS]; /* in front of `names`: no probing, so no guessed branch */
};

/* What kernel_record lacks of a function graph's record. */
struct dat_record {
    struct kernel_record record;
    uint64_t call_time; /* of an exit, on the kernel's local clock */
};

/* Call it once the file is open. */
void dat_decoder_prepare(struct dat_decoder *decoder, struct call_source *source);
/* Decodes the reader's present record; false if it is too short. Its texts last until the next call. */
bool dat_decode(struct dat_decoder *decoder, const struct trace_pages *reader, bool wants_text,
                struct dat_record *decoded);
/* If the reader's present record is the exit of this entry, which was decoded last, makes a leaf of the two.
 */
bool dat_join_leaf(struct dat_decoder *decoder, const struct trace_pages *reader, bool wants_text,
                   struct dat_record *entry);
void dat_decoder_free(struct dat_decoder *decoder);
