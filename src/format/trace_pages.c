#include "format/trace_pages.h"

#include "base/input_limits.h"

#include <libdeflate.h>
#include <zstd.h>

/* The layout of a record's header is in the kernel's include/linux/ring_buffer.h. */
enum { TYPE_LONG = 0, TYPE_PADDING = 29, TYPE_TIME_EXTEND = 30, TYPE_TIME_STAMP = 31 };
enum { TYPE_BITS = 5, DELTA_BITS = 27, STAMP_BITS = 59 };
/* A guess: with less read-ahead than this, starting a thread costs more than it saves. */
enum { WORTH_A_THREAD = 1 << 17 };
enum { COMMIT_SIZE_MASK = (1 << 27) - 1, COMMIT_LOST_STORED = 1 << 30 };
#define COMMIT_LOST (1U << 31)

static bool inflate_exactly(struct bytes packed, void *room, size_t size)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool done = decompressor && libdeflate_zlib_decompress(decompressor, packed.data, packed.size, room, size,
                                                           NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return done;
}

bool trace_block_exceeds(struct cursor block, size_t most)
{
    uint32_t packed_size = cursor_u32(&block), size = cursor_u32(&block);
    return packed_size <= cursor_left(&block) && (size > most || !packing_is_credible(packed_size, size));
}

bool trace_decompress(enum trace_compression compression, struct cursor *cursor, size_t most,
                      struct output *out)
{
    bool exceeds = trace_block_exceeds(*cursor, most);
    uint32_t packed_size = cursor_u32(cursor), size = cursor_u32(cursor);
    struct bytes packed = cursor_bytes(cursor, packed_size);
    if (cursor->failed || exceeds || compression == TRACE_PLAIN)
        return false;
    void *room = output_room(out, size);
    bool done = compression == TRACE_ZSTD ? ZSTD_decompress(room, size, packed.data, packed.size) == size
                                          : inflate_exactly(packed, room, size);
    out->size += done ? size : 0;
    return done;
}

void trace_pages_open(struct trace_pages *reader, const struct trace_buffer *buffer, size_t read_ahead)
{
    struct cursor data = cursor_over(buffer->data, buffer->swapped);
    *reader = (struct trace_pages){.buffer = buffer, .position = data.at};
    if (buffer->compression == TRACE_PLAIN) {
        reader->pages = data;
        return;
    }
    uint32_t count = cursor_u32(&data);
    reader->ahead =
        (struct unpacker){.buffer = buffer, .chunks = data, .chunks_left = count, .wanted = read_ahead};
}

static void *unpack(void *argument)
{
    struct unpacker *unpacker = argument;
    unpacker->unpacked.size = 0;
    unpacker->failed = false;
    while (unpacker->chunks_left && !unpacker->failed && unpacker->unpacked.size <= unpacker->wanted) {
        unpacker->failed = !trace_decompress(unpacker->buffer->compression, &unpacker->chunks,
                                             unpacker->buffer->largest_chunk, &unpacker->unpacked);
        unpacker->chunks_left = unpacker->chunks.failed ? 0 : unpacker->chunks_left - 1;
    }
    return NULL;
}

/* Waits for the unpacker's thread. Returns whether there was one. */
static bool unpacker_wait(struct unpacker *unpacker)
{
    bool was_running = unpacker->is_running;
    if (was_running)
        pthread_join(unpacker->thread, NULL);
    unpacker->is_running = false;
    return was_running;
}

static bool next_chunks(struct trace_pages *reader)
{
    struct unpacker *ahead = &reader->ahead;
    while (!cursor_left(&reader->pages) && (ahead->is_running || ahead->chunks_left)) {
        if (!unpacker_wait(ahead))
            unpack(ahead);
        SWAP(reader->unpacked, ahead->unpacked);
        reader->pages = cursor_over(output_contents(&reader->unpacked), reader->buffer->swapped);
        reader->position = ahead->chunks.at;
        reader->damaged |= ahead->failed;
        reader->follows_loss |= reader->skips_chunk;
        reader->skips_chunk = ahead->failed;
        if (ahead->chunks_left && !ahead->failed && ahead->wanted >= WORTH_A_THREAD &&
            workers_available() > 1)
            ahead->is_running = thread_start(&ahead->thread, unpack, ahead);
    }
    return cursor_left(&reader->pages);
}

static uint64_t take_long(struct cursor *cursor, uint32_t size)
{
    return size == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

static bool next_page(struct trace_pages *reader)
{
    if (reader->events.failed)
        reader->damaged = reader->follows_loss = true;
    if (!next_chunks(reader))
        return false;
    struct cursor page =
        cursor_narrow(&reader->pages, MIN(reader->buffer->page_size, cursor_left(&reader->pages)));
    reader->time = cursor_u64(&page);
    uint64_t commit = take_long(&page, reader->buffer->commit_size);
    reader->events = cursor_narrow(&page, commit & COMMIT_SIZE_MASK);
    if (commit & COMMIT_LOST) {
        reader->follows_loss = true;
        reader->lost += commit & COMMIT_LOST_STORED ? take_long(&page, reader->buffer->commit_size) : 0;
    }
    return true;
}

/*
 * Takes padding, a time stamp, or a record whose length follows its header. Returns whether it was a
 * record.
 */
static bool take_special(struct trace_pages *reader, uint32_t type, uint32_t delta)
{
    if (type == TYPE_PADDING && !delta) {
        cursor_rest(&reader->events);
        return false;
    }
    uint64_t word = cursor_u32(&reader->events);
    if (type == TYPE_TIME_STAMP) {
        reader->time = (reader->time >> STAMP_BITS << STAMP_BITS) | word << DELTA_BITS | delta;
    } else if (type == TYPE_TIME_EXTEND) {
        reader->time += word << DELTA_BITS | delta;
    } else {
        reader->time += delta;
        reader->record = cursor_bytes(&reader->events, round_up(subtract_saturating(word, 4), 4));
    }
    return type == TYPE_LONG && !reader->events.failed;
}

bool trace_pages_next(struct trace_pages *reader)
{
    bool big_endian = reader->buffer->swapped != (BYTE_ORDER == BIG_ENDIAN);
    for (;;) {
        while (UNLIKELY(!cursor_left(&reader->events)))
            if (!next_page(reader))
                return false;
        uint32_t header = cursor_u32(&reader->events);
        uint32_t type = UNLIKELY(big_endian) ? header >> DELTA_BITS : header & ((1 << TYPE_BITS) - 1);
        uint32_t delta = UNLIKELY(big_endian) ? header & ((1 << DELTA_BITS) - 1) : header >> TYPE_BITS;
        if (UNLIKELY(type == TYPE_LONG || type >= TYPE_PADDING)) {
            if (take_special(reader, type, delta))
                return true;
            continue;
        }
        reader->time += delta;
        reader->record = cursor_bytes(&reader->events, type * 4);
        if (LIKELY(!reader->events.failed))
            return true;
    }
}

const uint8_t *trace_pages_position(const struct trace_pages *reader)
{
    return reader->buffer->compression == TRACE_PLAIN ? reader->pages.at : reader->position;
}

void trace_pages_close(struct trace_pages *reader)
{
    unpacker_wait(&reader->ahead);
    output_free(&reader->ahead.unpacked);
    output_free(&reader->unpacked);
}
