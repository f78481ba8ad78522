/*
 * Decodes the raw records of a trace.dat, using the formats, symbols and task names that the file holds.
 */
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
    struct output text, fields;             /* those of the latest record */
    int32_t last_tid;
    uint32_t last_thread;
    uint64_t unnamed; /* the number of addresses without a symbol */
    /* A direct-mapped cache in front of `names`. It needs no probing, so its branch is predictable. */
    struct recent_address recent[1 << RECENT_BITS];
};

/* A kernel_record, and the one field that only a binary function graph has. */
struct dat_record {
    struct kernel_record record;
    uint64_t call_time; /* when the call of an exit record began, on the kernel's local clock */
};

/* Call it once the file is open. */
void dat_decoder_prepare(struct dat_decoder *decoder, struct call_source *source);
/*
 * Decodes the reader's current record. Returns false if it is too short. Its texts are valid until the
 * next call.
 */
bool dat_decode(struct dat_decoder *decoder, const struct trace_pages *reader, bool wants_text,
                struct dat_record *decoded);
/*
 * `entry` must be the record that was decoded last. If the reader's current record is its exit, this
 * joins the two into a leaf and returns true.
 */
bool dat_join_leaf(struct dat_decoder *decoder, const struct trace_pages *reader, bool wants_text,
                   struct dat_record *entry);
void dat_decoder_free(struct dat_decoder *decoder);
