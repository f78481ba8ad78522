/* What hardware watchpoints saw, in short rounds on one line each (BLOCK_WATCH; see docs/formats.md).
 */
#pragma once

#include "base/cursor.h"
#include "base/output.h"
#include "base/vector.h"

struct watch_hit {
    uint64_t time, ip, address; /* `ip` is that of the instruction that made the access */
    int32_t pid, tid, cpu;
    uint8_t size;
    bool reads, writes;
    bool vague;   /* the address is known only to within the watched bytes */
    bool delayed; /* the thread came almost as soon as it had a CPU, so any lateness was not its choice */
};

/* In time order. */
typedef VECTOR(struct watch_hit) watch_round;

enum round_outcome {
    ROUND_QUIET,       /* one thread, no write, or threads that the scheduler kept apart */
    ROUND_APART,       /* several threads, one after the other */
    ROUND_INTERLEAVED, /* the line went back and forth between CPUs */
};

enum round_outcome watch_round_judge(const watch_round *round);
void watch_round_write(const watch_round *round, struct output *block);
/* Replaces `round` by the next one. False at the end of the block. */
bool watch_round_read(watch_round *round, struct cursor *block);

/* How often the watchpoints of a thread could not all be set (BLOCK_WATCH_FAILURES). */
struct watch_failures {
    uint64_t failed, attempts;
    char *cause; /* of the first failure, and its remedy, as sentences; owned */
};

void watch_failures_write(const struct watch_failures *failures, struct output *block);
/* An empty block means that none failed. Free `cause` in any case. */
struct watch_failures watch_failures_read(struct cursor block);
