#include "live/recent_samples.h"

enum { BLOCK_SIZE = 16 << 10 };

struct output *recent_samples_room(struct recent_samples *recent, uint64_t time)
{
    if (!recent->blocks.count || vector_last(&recent->blocks)->records.size >= BLOCK_SIZE)
        output_grow(&vector_push(&recent->blocks, (struct sample_block){0})->records,
                    BLOCK_SIZE + BLOCK_SIZE / 4);
    struct sample_block *block = vector_last(&recent->blocks);
    block->newest_time = MAX(block->newest_time, time);
    return &block->records;
}

void recent_samples_trim(struct recent_samples *recent, uint64_t time, size_t most_bytes)
{
    size_t dropped = 0, most_blocks = MAX(most_bytes / BLOCK_SIZE, 1) + 1;
    while (dropped < recent->blocks.count &&
           (recent->blocks.items[dropped].newest_time < time || recent->blocks.count - dropped > most_blocks))
        output_free(&recent->blocks.items[dropped++].records);
    vector_splice(&recent->blocks, 0, dropped, 0);
}

void recent_samples_free(struct recent_samples *recent)
{
    recent_samples_trim(recent, UINT64_MAX, 0);
    vector_free(&recent->blocks);
}
