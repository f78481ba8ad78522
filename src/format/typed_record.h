/*
 * Decodes any perf record into one typed value, whether it comes from a file or from a live ring. For a
 * recording's records in file order or time order, see model/event_stream.h.
 */
#pragma once

#include "format/context_switch.h"

enum record_kind {
    KIND_SAMPLE,
    KIND_SWITCH,    /* `context_switch` and `side_band` are both set. */
    KIND_SIDE_BAND, /* any other record of the kernel's, such as a mapping */
    KIND_OTHER,     /* a tool's own record, or a type that we do not know. `side_band` has only its type. */
    KIND_DAMAGED_SAMPLE,
    KIND_DAMAGED_SIDE_BAND, /* `side_band` is empty. */
};

/*
 * A typed record points into the raw record's bytes. Start with a zeroed one and reuse it, as sample_parse
 * requires.
 */
struct typed_record {
    enum record_kind kind;
    struct sample sample;
    struct side_band side_band;
    struct context_switch context_switch;
};

/* The part of typed_record_decode that is too rare to inline. */
enum record_kind typed_record_decode_other(const struct events *events, struct record record,
                                           struct typed_record *typed);

ALWAYS_INLINE void typed_record_decode(const struct events *events, struct record record,
                                       struct typed_record *typed)
{
    if (LIKELY(record.type == PERF_RECORD_SAMPLE)) {
        typed->kind =
            LIKELY(sample_parse(events, &record, &typed->sample)) ? KIND_SAMPLE : KIND_DAMAGED_SAMPLE;
    } else {
        typed->kind = typed_record_decode_other(events, record, typed);
    }
}

static inline bool typed_record_has_side_band(const struct typed_record *typed)
{
    return typed->kind == KIND_SWITCH || typed->kind == KIND_SIDE_BAND;
}
