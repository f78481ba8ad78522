/*
 * The records in one CPU's ring buffer pages, as trace.dat stores them: plain, or in compressed chunks. No
 * length in a page is trusted, which is why this is not libtraceevent's kbuffer.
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

/* Decompresses the next chunks on another core while the reader is busy with the last. */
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
    /* The present record. Its bytes last until the next step. */
    uint64_t time;
    struct bytes record;
    /* Set when events were lost before it, for the caller to clear. The count may be unknown, and 0. */
    bool follows_loss;
    uint64_t lost;
    bool damaged;

    const struct trace_buffer *buffer;
    struct cursor events, pages;
    const uint8_t *position; /* in the compressed data */
    struct output unpacked;
    struct unpacker ahead;
    bool skips_chunk; /* a damaged one follows these pages */
};

/* Compressed pages are unpacked `read_ahead` bytes at a time. The reader must not move until it is closed. */
void trace_pages_open(struct trace_pages *reader, const struct trace_buffer *buffer, size_t read_ahead);
/* Steps to the next record; false at the end. */
bool trace_pages_next(struct trace_pages *reader);
/* How far into the buffer's data the reader has come. */
const uint8_t *trace_pages_position(const struct trace_pages *reader);
void trace_pages_close(struct trace_pages *reader);

/* Takes a block of "compressed size, size, data" and appends its contents, of at most `most` bytes. */
bool trace_decompress(enum trace_compression compression, struct cursor *cursor, size_t most,
                      struct output *out);
/* Whether such a block claims more than that, or more than can be packed into it. */
bool trace_block_exceeds(struct cursor block, size_t most);
