/* Records that arrive in any order, kept until they can be taken in order of time. All zeroes is empty. */
#pragma once

#include "base/output.h"
#include "base/sort.h"
#include "format/record.h"

struct timed_record {
    uint64_t time;
    size_t offset;
};

struct timed_records {
    VECTOR(struct timed_record) order; /* for the owner to sort by its key */
    struct output bytes;
};

/* Where to append one record of this time. */
static inline struct output *timed_records_room(struct timed_records *records, uint64_t time)
{
    vector_push(&records->order, (struct timed_record){.time = time, .offset = records->bytes.size});
    return &records->bytes;
}

static inline struct record timed_records_at(const struct timed_records *records, size_t index)
{
    return record_at((const uint8_t *)records->bytes.data + records->order.items[index].offset, false);
}

/* Call this after removing items from `order`. It gives up their bytes. */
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
