#include "analysis/sharing/watch_hits.h"

#include "base/clock.h"

/*
 * A handover is two consecutive hits by different threads and CPUs, at most this far apart. Handling a hit
 * takes some microseconds, so threads that are busy on a line hit it at about that pace.
 */
#define LONGEST_HANDOVER (40 * MICROSECOND)
/*
 * A round is interleaved if some stretch of it has this many handovers, this close together. Threads that
 * sleep on a lock leave long stretches without any. These values are choices, not
 * measurements.
 */
enum { FEWEST_HANDOVERS = 6, MOST_HITS_PER_HANDOVER = 3 };
/* The bytes that watch_round_write stores for each hit. */
enum { STORED_HIT_SIZE = 3 * sizeof(uint64_t) + 3 * sizeof(uint32_t) + 2 };
enum { FLAG_READS = 1, FLAG_WRITES = 2, FLAG_VAGUE = 4, FLAG_DELAYED = 8 };

enum round_outcome watch_round_judge(const watch_round *round)
{
    /* The latest handovers: where each was among the hits, and whether it involved a write. */
    struct {
        size_t index;
        bool writes;
    } recent[FEWEST_HANDOVERS] = {0};
    size_t handovers = 0;
    bool written = false, ran_without_hitting = false, has_alternated = false;
    for (size_t i = 1; i < round->count; i++) {
        const struct watch_hit *before = &round->items[i - 1], *hit = &round->items[i];
        written |= before->writes || hit->writes;
        if (before->tid == hit->tid || before->cpu == hit->cpu)
            continue;
        ran_without_hitting |= !hit->delayed;
        if (hit->time - before->time > LONGEST_HANDOVER)
            continue;
        recent[handovers % FEWEST_HANDOVERS].index = i;
        recent[handovers++ % FEWEST_HANDOVERS].writes = before->writes || hit->writes;
        size_t writes = 0, span = i - recent[handovers % FEWEST_HANDOVERS].index;
        for (size_t each = 0; each < FEWEST_HANDOVERS; each++)
            writes += recent[each].writes;
        bool alternates = handovers >= FEWEST_HANDOVERS && span <= MOST_HITS_PER_HANDOVER * FEWEST_HANDOVERS;
        if (alternates && 2 * writes >= FEWEST_HANDOVERS)
            return ROUND_INTERLEAVED;
        has_alternated |= alternates;
    }
    /* Threads whose reads alternate do not take turns, and may write words that were not watched. */
    return written && ran_without_hitting && !has_alternated ? ROUND_APART : ROUND_QUIET;
}

void watch_round_write(const watch_round *round, struct output *block)
{
    output_varint(block, round->count);
    vector_each(hit, round) {
        output_u64(block, hit->time);
        output_u64(block, hit->ip);
        output_u64(block, hit->address);
        output_u32(block, (uint32_t)hit->pid);
        output_u32(block, (uint32_t)hit->tid);
        output_u32(block, (uint32_t)hit->cpu);
        output_char(block, (char)hit->size);
        output_char(block, (char)(hit->reads * FLAG_READS | hit->writes * FLAG_WRITES |
                                  hit->vague * FLAG_VAGUE | hit->delayed * FLAG_DELAYED));
    }
}

bool watch_round_read(watch_round *round, struct cursor *block)
{
    round->count = 0;
    for (size_t left = cursor_bound(block, cursor_varint(block), STORED_HIT_SIZE); left; left--) {
        struct watch_hit *hit = vector_push(round, (struct watch_hit){.time = cursor_u64(block)});
        hit->ip = cursor_u64(block);
        hit->address = cursor_u64(block);
        hit->pid = (int32_t)cursor_u32(block);
        hit->tid = (int32_t)cursor_u32(block);
        hit->cpu = (int32_t)cursor_u32(block);
        hit->size = cursor_u8(block);
        uint8_t flags = cursor_u8(block);
        hit->reads = flags & FLAG_READS;
        hit->writes = flags & FLAG_WRITES;
        hit->vague = flags & FLAG_VAGUE;
        hit->delayed = flags & FLAG_DELAYED;
    }
    return !block->failed;
}

void watch_failures_write(const struct watch_failures *failures, struct output *block)
{
    output_varint(block, failures->failed);
    output_varint(block, failures->attempts);
    output_text(block, failures->cause);
}

struct watch_failures watch_failures_read(struct cursor block)
{
    struct watch_failures failures = {.failed = cursor_varint(&block)};
    failures.attempts = cursor_varint(&block);
    struct bytes cause = cursor_rest(&block);
    failures.cause = cause.size ? text_copy_part((const char *)cause.data, cause.size) : text_copy("");
    return failures;
}
