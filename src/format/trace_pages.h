/*
 * Reads the records in one CPU's ftrace ring buffer pages, which trace.dat stores plain or in compressed
 * chunks. Every length in a page is checked, because the file may be damaged.
 */
#pragma once

#include "base/cursor.h"
#include "base/workers.h"

enum trace_compression { TRACE_PLAIN, TRACE_ZLIB, TRACE_ZSTD };

struct trace_buffer {
    struct bytes data;
    uint32_t cpu, page_size, commit_size;
    enum trace_compression compression;
    bool swapped;
    size_t largest_chunk; /* unpacked; a larger one counts as damaged */
};

/* Decompresses the next chunks on another core while the reader works on the previous ones. */
struct unpacker {
    const struct trace_buffer *buffer;
    struct cursor chunks;
    uint32_t chunks_left;
    size_t wanted;
    struct output unpacked;
    pthread_t thread;
    bool is_running, failed;
};

struct trace_pages {
    /* The current record. Its bytes are valid until the next call of trace_pages_next. */
    uint64_t time;
    struct bytes record;
    /*
     * The reader sets these when events were lost before the record, and the caller clears them. `lost` is 0
     * if the number is unknown.
     */
    bool follows_loss;
    uint64_t lost;
    bool damaged;

    const struct trace_buffer *buffer;
    struct cursor events, pages;
    const uint8_t *position; /* in the compressed data */
    struct output unpacked;
    struct unpacker ahead;
    bool skips_chunk; /* A damaged chunk follows the current pages. */
};

/*
 * Compressed pages are unpacked `read_ahead` bytes at a time. The struct `reader` must stay at the same
 * address until it is closed.
 */
void trace_pages_open(struct trace_pages *reader, const struct trace_buffer *buffer, size_t read_ahead);
/* Steps to the next record; false at the end. */
bool trace_pages_next(struct trace_pages *reader);
/* How far into the buffer's data the reader has come. */
const uint8_t *trace_pages_position(const struct trace_pages *reader);
void trace_pages_close(struct trace_pages *reader);

/* Takes a block of "compressed size, size, data" and appends its contents, of at most `most` bytes. */
bool trace_decompress(enum trace_compression compression, struct cursor *cursor, size_t most,
                      struct output *out);
/* Whether such a block claims a size above `most`, or more than its compressed size could hold. */
bool trace_block_exceeds(struct cursor block, size_t most);
