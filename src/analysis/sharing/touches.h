/* Decides whether the timer samples and watchpoint hits on one cache line show contention. */
#pragma once

#include "analysis/sharing/sharing.h"

enum touch_kind {
    TOUCH_NEARBY,          /* A timer sample fell close to the access. */
    TOUCH_STALLED,         /* A timer sample stalled on it. */
    TOUCH_HIT,             /* A watchpoint saw it. */
    TOUCH_INTERLEAVED_HIT, /* The same, in a round that was ROUND_INTERLEAVED. */
};

/* One access that a timer sample or a watchpoint saw. */
struct touch {
    uint64_t time, address, ip;
    struct location code;
    int32_t pid, tid, cpu;
    uint8_t size, kind;
    bool reads, writes, vague; /* `vague` is as in struct watch_hit */
    bool precedes_store;       /* It is a load whose word the same thread also writes. */
};

struct line_evidence {
    struct line_key key;
    VECTOR(struct touch) touches;
    /* The number of all watchpoint rounds, and of those that were ROUND_INTERLEAVED and ROUND_APART. */
    uint32_t rounds, interleaved_rounds, apart_rounds;
};

/*
 * Whether several CPUs used the line at once, at least one of them writing. If so, it keeps only the touches
 * of the instructions that took part, in time order. `period` is the time between a CPU's samples.
 */
bool evidence_shows_contention(struct line_evidence *evidence, const struct presences *presences,
                               uint64_t period);
/*
 * For a line without contention: whether its users would contend if they ran at the same time. If so, it
 * keeps only the touches that count. `all_apart` says that no threads ran together for long enough.
 */
bool evidence_shows_potential(struct line_evidence *evidence, const struct presences *presences,
                              bool all_apart);
