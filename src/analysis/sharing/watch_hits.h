/*
 * The hits of hardware watchpoints, and how they are stored (BLOCK_WATCH in docs/formats.md). The recorder
 * watches one cache line at a time, for a short round.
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
    bool vague; /* The address is known only to within the watched bytes. */
    /*
     * The thread hit the line almost as soon as it got a CPU. So if this hit came long after the previous
     * one, the cause was the scheduler and not the program.
     */
    bool delayed;
};

/* The hits of one round, in time order. */
typedef VECTOR(struct watch_hit) watch_round;

enum round_outcome {
    ROUND_QUIET,       /* one thread, no write, or threads that the scheduler kept apart */
    ROUND_APART,       /* several threads, one after the other */
    ROUND_INTERLEAVED, /* The line went back and forth between CPUs. */
};

/* Classifies a round by how its hits alternate between threads. */
enum round_outcome watch_round_judge(const watch_round *round);
void watch_round_write(const watch_round *round, struct output *block);
/* Replaces `round` by the next one. False at the end of the block. */
bool watch_round_read(watch_round *round, struct cursor *block);

/* How often the watchpoints of a thread could not all be set (BLOCK_WATCH_FAILURES). */
struct watch_failures {
    uint64_t failed, attempts;
    char *cause; /* sentences on the first failure and its remedy; the struct owns them */
};

void watch_failures_write(const struct watch_failures *failures, struct output *block);
/* An empty block means that none failed. Free `cause` in any case. */
struct watch_failures watch_failures_read(struct cursor block);
