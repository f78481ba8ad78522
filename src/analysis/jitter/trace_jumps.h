/*
 * Finds gaps in an Intel PT trace. Such a gap is called a jump: a place where much time passed between two
 * consecutive instructions of a thread, and the trace often shows why. Time in system calls, or outside an
 * address filter, is not a gap.
 */
#pragma once

#include "analysis/jitter/jitter.h"
#include "trace/pt/reader.h"

/* How many instructions are kept on each side of a jump, and how many jumps are kept in detail. */
enum { JUMP_CONTEXT = 8, MOST_JUMPS = 1000 };

/*
 * A stall is a jump in which no instruction retired. A jump is unresolved if the trace's timing is too coarse
 * to place it.
 */
enum jump_verdict { JUMP_INTERRUPT, JUMP_SWITCH, JUMP_FREQUENCY, JUMP_STALL, JUMP_UNRESOLVED, JUMP_VERDICTS };

struct jump_instruction {
    uint64_t address, time;
    const struct pt_block *block; /* valid only while the trace is read */
    unsigned index;               /* the position of the instruction in its block */
    const char *symbol, *text;
};

struct trace_jump {
    uint64_t time, ns;
    uint64_t resolution; /* the distance between the trace's timestamps there */
    /* The instructions inside it, which are a handler's or those around an unresolved jump. */
    uint64_t retired;
    int32_t cpu, tid;
    enum jump_verdict verdict;
    uint32_t cause;
    unsigned old_mhz, new_mhz; /* 0 unless the core's frequency changed */
    unsigned before_count, after_count;
    struct jump_instruction before[JUMP_CONTEXT], after[JUMP_CONTEXT];
};

/*
 * Calls jitter_begin and adds every gap of at least `threshold`. The longest are also kept in the run's
 * `jumps`.
 */
bool jitter_add_trace(struct jitter *jitter, struct pt_trace *trace, struct gap_length threshold,
                      const struct sample_filter *filter, struct error *error);
