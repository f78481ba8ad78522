/*
 * Finds and writes the headers that delimit perf records. It also defines the constants that the system's
 * perf_event.h may lack.
 */
#pragma once

#include "base/cursor.h"
#include "base/output.h"

#include <linux/perf_event.h>

/* Each of these up to RECORD_COMPRESSED2 has the value of a PERF_RECORD_ type in the kernel or in perf. */
enum record_type {
    RECORD_CALLCHAIN_DEFERRED = 22, /* It carries the user-space part of earlier samples' call chains. */
    /* From here on, records are written by tools rather than by the kernel. */
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE = 65,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_ID_INDEX = 69,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    RECORD_TYPE_LIMIT = 88, /* This is not a type, but the size of tables that are indexed by type. */
    /* simpleperf's own records use the misc field for the upper half of their size. */
    RECORD_SIMPLEPERF_FIRST = 32768,
    RECORD_SIMPLEPERF_LAST = 32832,
};

enum {
    RECORD_HEADER_SIZE = 8, /* The size of struct perf_event_header. */
    RECORD_LARGEST = 65528, /* The largest multiple of 8 that the header's 16-bit size can hold. */
    /* The size of a RECORD_AUXTRACE, without the trace data that follows it. */
    AUXTRACE_RECORD_SIZE = 48,
    /* In the misc field of a build ID record: the record states the ID's length. */
    MISC_BUILD_ID_SIZE = 1 << 15,
    /* In the misc field of a LOST_SAMPLES record: a BPF filter dropped the samples. */
    MISC_LOST_BY_FILTER = 1 << 15,
    READ_FORMAT_LOST = 1 << 4,        /* The kernel's PERF_FORMAT_LOST. */
    BRANCH_SAMPLE_COUNTERS = 1 << 19, /* The kernel's PERF_SAMPLE_BRANCH_COUNTERS. */
    EVENT_UPDATE_NAME = 2,            /* The kind of RECORD_EVENT_UPDATE that gives an event's name. */
};

/*
 * The kernel's PERF_CONTEXT_USER_DEFERRED. In a call chain, it says that the user-space frames follow later,
 * in a RECORD_CALLCHAIN_DEFERRED.
 */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* A record in memory that someone else owns. */
struct record {
    const uint8_t *start;
    uint32_t type;
    uint32_t size; /* The size in bytes, including the header. */
    uint16_t misc;
};

/* The header of a record whose framing has been checked. */
ALWAYS_INLINE struct record record_at(const uint8_t *start, bool swapped)
{
    return (struct record){.start = start,
                           .type = load_u32(start, swapped),
                           .size = load_u16(start + 6, swapped),
                           .misc = load_u16(start + 4, swapped)};
}

/* Takes the next record. False, with the cursor unmoved, if no whole record follows. */
ALWAYS_INLINE bool record_next(struct cursor *cursor, struct record *record)
{
    if (cursor_left(cursor) < RECORD_HEADER_SIZE)
        return false;
    *record = record_at(cursor->at, cursor->swapped);
    if (UNLIKELY(record->type >= RECORD_SIMPLEPERF_FIRST) && record->type <= RECORD_SIMPLEPERF_LAST)
        record->size |= (uint32_t)record->misc << 16;
    if (UNLIKELY(record->size < RECORD_HEADER_SIZE || record->size > cursor_left(cursor)))
        return false;
    cursor->at += record->size;
    return true;
}

/*
 * Prefetches the records ahead, since each one's position depends on the header before it. Small records vary
 * in size, so every cache line ahead is fetched. Large records seldom vary, so only the likely position of a
 * later header is fetched.
 */
ALWAYS_INLINE void record_prefetch_next(const struct record *record)
{
    enum { DISTANCE = 4096, LINE = 64 };
    if (record->size > DISTANCE / 2)
        return __builtin_prefetch(record->start + 4 * (size_t)record->size);
    for (size_t offset = 0; offset < record->size; offset += LINE)
        __builtin_prefetch(record->start + DISTANCE + offset);
}

ALWAYS_INLINE struct cursor record_body(const struct record *record, bool swapped)
{
    return (struct cursor){.at = record->start + RECORD_HEADER_SIZE,
                           .end = record->start + record->size,
                           .swapped = swapped,
                           .failed = false};
}

/* perf's name for a type, such as "MMAP2"; NULL if the type is unknown. */
const char *record_type_name(uint32_t type);

/* Appends a header and returns its position, for record_end to fill in the size. */
size_t record_begin(struct output *out, uint32_t type, uint16_t misc);
void record_end(struct output *out, size_t begin);
/* Appends a terminated string, padded to a multiple of 8 bytes. */
void record_add_text(struct output *out, const char *text);
