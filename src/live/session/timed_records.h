/* Holds records that arrive in any order, until they can be taken in time order. A zeroed struct is empty. */
#pragma once

#include "base/output.h"
#include "base/sort.h"
#include "format/record.h"

struct timed_record {
    uint64_t time;
    size_t offset;
};

struct timed_records {
    VECTOR(struct timed_record) order; /* The owner sorts it by time before reading. */
    struct output bytes;
};

/* Returns the buffer to which the caller must append exactly one record with this time. */
static inline struct output *timed_records_room(struct timed_records *records, uint64_t time)
{
    vector_push(&records->order, (struct timed_record){.time = time, .offset = records->bytes.size});
    return &records->bytes;
}

static inline struct record timed_records_at(const struct timed_records *records, size_t index)
{
    return record_at((const uint8_t *)records->bytes.data + records->order.items[index].offset, false);
}

/* Frees the bytes of the records that the owner has removed from `order`. */
static inline void timed_records_compact(struct timed_records *records)
{
    struct output kept = {0};
    if (!records->order.count) {
        records->bytes.size = 0;
        return;
    }
    for (size_t i = 0; i < records->order.count; i++) {
        struct record record = timed_records_at(records, i);
        records->order.items[i].offset = kept.size;
        output_bytes(&kept, record.start, record.size);
    }
    output_free(&records->bytes);
    records->bytes = kept;
}

static inline void timed_records_free(struct timed_records *records)
{
    vector_free(&records->order);
    output_free(&records->bytes);
}
