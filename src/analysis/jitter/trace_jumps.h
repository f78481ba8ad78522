/*
 * The gaps of an Intel PT trace: where a thread's time jumped between two of its instructions, and what the
 * trace says happened there. Time in system calls and outside an address filter is no gap.
 */
#pragma once

#include "analysis/jitter/jitter.h"
#include "trace/pt/reader.h"

enum { JUMP_CONTEXT = 8, MOST_JUMPS = 1000 };

enum jump_verdict { JUMP_INTERRUPT, JUMP_SWITCH, JUMP_FREQUENCY, JUMP_STALL, JUMP_UNRESOLVED, JUMP_VERDICTS };

struct jump_instruction {
    uint64_t address, time;
    const struct pt_block *block; /* valid only while the trace is read */
    unsigned index;
    const char *symbol, *text;
};

struct trace_jump {
    uint64_t time, ns;
    uint64_t resolution; /* how far apart the trace's times lie there */
    uint64_t retired; /* instructions within it: a handler's, or those among which an unresolved one lies */
    int32_t cpu, tid;
    enum jump_verdict verdict;
    uint32_t cause;
    unsigned old_mhz, new_mhz; /* 0 unless the core's frequency changed */
    unsigned before_count, after_count;
    struct jump_instruction before[JUMP_CONTEXT], after[JUMP_CONTEXT];
};

/* Begins the run and adds all gaps of at least `threshold`; the longest also go to its `jumps`. */
bool jitter_add_trace(struct jitter *jitter, struct pt_trace *trace, uint64_t threshold,
                      const struct sample_filter *filter, struct error *error);
