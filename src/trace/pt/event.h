/*
 * The events that decoding yields. Those of one queue are in the order of execution, and their times
 * never decrease.
 */
#pragma once

#include "trace/pt/blocks.h"

enum pt_event_kind {
    PT_RUN,    /* instructions, the last of which does not branch to `to` */
    PT_BRANCH, /* instructions, perhaps none, and then a transfer to `to` */
    PT_TASK,   /* Another task runs from here on. `to` has its pid in the upper half and its tid in the lower.
                */
    PT_ERROR,  /* `to` is an enum pt_error; what follows does not continue what came before */
    PT_WRITE,  /* PTWRITE of `to` */
    PT_FREQUENCY,   /* `to` is the core's clock ratio; it may repeat the last */
    PT_TRANSACTION, /* A TSX transaction begins or ends at `ip`. `to` is an enum pt_transaction. */
    PT_TICK, /* Time jumps from `ip` to `time`. For `to` nanoseconds of that, no branch was reported. */
};

enum pt_transaction { TRANSACTION_BEGIN, TRANSACTION_COMMIT, TRANSACTION_ABORT };

enum pt_event_flag {
    PT_BEGINS = 1, /* tracing begins at `to` */
    PT_ENDS = 2,   /* tracing ends; `to` may be 0 */
    PT_IN_TRANSACTION = 4,
    PT_EXACT_IP = 8,  /* a flag of a PTWRITE */
    PT_RESTARTS = 16, /* on PT_TASK: what the queue ran just before is unknown */
};

/* The numbers are perf's error codes. */
enum pt_error {
    PT_ERROR_PACKET = 3,
    PT_ERROR_NO_CODE = 5,
    PT_ERROR_MISMATCH = 6,
    PT_ERROR_OVERFLOW = 7,
    PT_ERROR_LOST = 8,
    PT_ERROR_WIDTH = 9,
    PT_ERROR_LOOP = 10,
    PT_ERROR_LIMIT
};

/* Which runs and branches get an event. The others' instructions are counted in the next event. */
enum pt_detail {
    DETAIL_CALLS,    /* calls, returns, interrupts, and whatever else leaves a function */
    DETAIL_BRANCHES, /* also all other taken branches */
    DETAIL_BLOCKS,   /* all: an event's instructions are those of `block` that end with `last` */
};

struct pt_event {
    uint64_t time, ip, to;
    const struct pt_block *block;  /* holds `ip`, as its instruction `last`; NULL if the ip is unknown */
    const struct pt_block *target; /* starts at `to`, or NULL */
    uint32_t count;                /* instructions since the event before, all in the routine of `block` */
    uint8_t kind;                  /* enum pt_event_kind */
    uint8_t branch;                /* enum pt_branch */
    uint8_t flags;                 /* enum pt_event_flag */
    uint8_t last;                  /* the index in `block` of the instruction at `ip` */
};
typedef VECTOR(struct pt_event) pt_events;

/* The address of one of the instructions of the event's block. */
static inline uint64_t pt_event_address(const struct pt_event *event, unsigned index)
{
    return event->ip - event->block->starts[event->last] + event->block->starts[index];
}

/* The index in its block of the event's first instruction, with DETAIL_BLOCKS. */
static inline unsigned pt_event_first(const struct pt_event *event)
{
    return event->last + 1 - event->count;
}
