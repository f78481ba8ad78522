#include "trace/pt/stream.h"

#include "base/sort.h"
#include "format/sample.h"
#include "trace/pt/packets.h"

/* Records are padded with zeroes to a multiple of 8 bytes. */
enum { MOST_PADDING = 7, OVERLAP_COMPARED = 4096 };

static void begin_stream(pt_streams *streams, const struct auxtrace *record, bool after_loss)
{
    vector_push(streams, (struct pt_stream){.reference = record->reference,
                                            .after_loss = after_loss,
                                            .pid = NO_TASK,
                                            .tid = record->tid});
}

static void append(struct pt_stream *stream, const uint8_t *data, size_t size)
{
    if (size)
        vector_push(&stream->parts,
                    (struct pt_part){.start = stream->size, .data = {.data = data, .size = size}});
    stream->size += size;
}

static void drop_end(struct pt_stream *stream, uint64_t size)
{
    if (!stream->parts.count)
        return;
    size = MIN(size, vector_last(&stream->parts)->data.size);
    vector_last(&stream->parts)->data.size -= size;
    stream->size -= size;
}

void pt_streams_continue(pt_streams *streams, const struct auxtrace *record, const u64_vector *losses)
{
    struct pt_stream *last = streams->count ? vector_last(streams) : NULL;
    if (last && last->aux_end - record->offset <= MOST_PADDING)
        drop_end(last, last->aux_end - record->offset);
    else if (!last || record->offset > last->aux_end)
        begin_stream(streams, record, last != NULL);
    uint64_t done = 0;
    for (size_t i = numbers_count_up_to(losses->items, losses->count, record->offset);
         i < losses->count && losses->items[i] - record->offset <= record->data.size; i++) {
        uint64_t end = losses->items[i] - record->offset;
        append(vector_last(streams), record->data.data + done, end - done);
        begin_stream(streams, record, true);
        done = end;
    }
    append(vector_last(streams), record->data.data + done, record->data.size - done);
    vector_last(streams)->aux_end = record->offset + record->data.size;
}

/* The part from its last PSB packet on, without padding; empty if it has none. */
static struct bytes last_segment(struct bytes data)
{
    size_t last = data.size;
    for (size_t at = 0; (at = packets_find_psb(data, at)) < data.size; at += PSB_SIZE)
        last = at;
    for (int i = 0; i < MOST_PADDING && data.size > last && !data.data[data.size - 1]; i++)
        data.size--;
    return (struct bytes){.data = data.data + last, .size = data.size - last};
}

/*
 * A timestamp follows each PSB packet. So if both snapshots have a segment with the same bytes, it is the
 * same segment.
 */
void pt_streams_add_snapshot(pt_streams *streams, const struct auxtrace *record)
{
    struct pt_stream *last = streams->count ? vector_last(streams) : NULL;
    struct bytes older = last && last->parts.count ? vector_last(&last->parts)->data : (struct bytes){0};
    struct bytes shared = older.size ? last_segment(older) : older, newer = record->data;
    const uint8_t *start = shared.size && newer.size ? memmem(newer.data, newer.size, shared.data,
                                                              MIN(shared.size, OVERLAP_COMPARED))
                                                     : NULL;
    if (start && (record->cpu != NO_CPU || last->tid == record->tid)) {
        drop_end(last, (size_t)(older.data + older.size - shared.data));
    } else {
        begin_stream(streams, record, false);
        start = start ? MIN(start + shared.size, newer.data + newer.size) : newer.data;
    }
    append(vector_last(streams), start, newer.size - (size_t)(start - newer.data));
}

/* The bytes from `offset` to the end of their part, or to `end`. */
static struct bytes bytes_at(const struct pt_stream *stream, uint64_t offset, uint64_t end)
{
    const struct pt_part *part = vector_floor(&stream->parts, start, offset);
    size_t skipped = offset - part->start;
    return (struct bytes){.data = part->data.data + skipped,
                          .size = MIN(part->data.size - skipped, end - offset)};
}

void pt_stream_copy(const struct pt_stream *stream, uint64_t start, uint64_t end, struct output *out)
{
    for (out->size = 0; start + out->size < MIN(end, stream->size);) {
        struct bytes bytes = bytes_at(stream, start + out->size, end);
        output_bytes(out, bytes.data, bytes.size);
    }
}

uint64_t pt_stream_find_psb(const struct pt_stream *stream, uint64_t offset)
{
    while (offset < stream->size) {
        struct bytes bytes = bytes_at(stream, offset, stream->size);
        size_t found = packets_find_psb(bytes, 0);
        offset += found;
        if (found < bytes.size)
            return offset;
    }
    return stream->size;
}

void pt_stream_release(const struct pt_stream *stream, uint64_t start, uint64_t end)
{
    for (struct bytes bytes; start < MIN(end, stream->size); start += bytes.size) {
        bytes = bytes_at(stream, start, end);
        file_release(bytes.data, bytes.data + bytes.size);
    }
}
