/* The evidence about one line when there is only a timer, and what it proves. */
#pragma once

#include "analysis/sharing/sharing.h"

enum touch_kind { TOUCH_NEARBY, TOUCH_STALLED, TOUCH_HIT, TOUCH_INTERLEAVED_HIT };

/* One access that a timer sample or a watchpoint saw. */
struct touch {
    uint64_t time, address, ip;
    struct location code;
    int32_t pid, tid, cpu;
    uint8_t size, kind;
    bool reads, writes, vague;
};

struct line_evidence {
    struct line_key key;
    VECTOR(struct touch) touches;
    uint32_t rounds, interleaved_rounds, apart_rounds;
};

/*
 * Whether several CPUs used the line at once, one of them writing. If so, only the touches that had a part
 * in that are kept, in time order. `period` is the time between a CPU's samples.
 */
bool evidence_shows_contention(struct line_evidence *evidence, uint64_t period);
