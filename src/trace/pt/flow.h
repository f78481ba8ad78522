/*
 * Decodes one piece of trace by following its packets through the code. It can pause between packets and
 * continue in another thread. An instruction gets the time of the last packet that was consumed, so a
 * branch gets the time of its own packet.
 */
#pragma once

#include "trace/pt/event.h"
#include "trace/pt/trace.h"

/* An entry of the stack of return addresses, which compressed returns rely on. */
struct pt_return {
    uint64_t address;
    struct pt_block *call; /* NULL if it belongs to another thread's cache */
};

/* What the next FUP packet gives the address of. FUP_ALONE is one that no branch follows. */
enum pt_fup_use { FUP_INTERRUPT, FUP_ABORT, FUP_TRANSACTION, FUP_WRITE, FUP_ALONE };

/*
 * After an overflow, a FUP packet should say where tracing goes on. With erratum SKD010 the CPU can drop that
 * packet, and later addresses may be compressed against the one that it held.
 */
enum pt_recovery {
    RECOVERY_AWAITS_FUP,
    RECOVERY_AWAITS_ADDRESS, /* the FUP was dropped, and no whole address has come since */
    RECOVERY_AWAITS_TARGET,  /* the FUP was dropped, and the next branch target will do */
};

struct pt_flow {
    /* Set these, then call pt_flow_start. */
    const struct pt_trace *trace;
    const struct pt_piece *piece;
    enum pt_detail detail;
    uint64_t least_tick; /* A jump in time of at least this many nanoseconds gets a PT_TICK; 0 for none. */
    bool restarts;       /* The piece does not continue the one that its queue decoded before. */

    pt_events events;
    bool finished;
    uint64_t time;

    /* The rest is private to flow.c, which reads packets, and walk.c, which moves through blocks. */
    struct output bytes;
    size_t offset;
    struct block_cache *cache;
    struct pt_clock clock;
    uint64_t applied_ticks; /* the clock at the last control flow packet */
    uint64_t first_ticks;   /* the clock at the first timing packet after that one, or 0 */
    struct pt_switch task;
    uint64_t next_switch; /* the time of the queue's next context switch */

    uint64_t ip;
    uint64_t last_ip;        /* the address against which packets are compressed */
    struct pt_block *block;  /* starts at `ip`; NULL while nothing is being followed */
    struct pt_event pending; /* the instructions that have run but are in no event yet */
    VECTOR(struct pt_return) returns;
    uint64_t bits; /* the bits of a TNT packet, which wait for a deferred TIP */
    unsigned bit_count;
    enum pt_fup_use fup_use;
    enum pt_recovery recovery; /* while `overflowed` */
    enum pt_branch leaving;    /* the transfer whose source a FUP packet gave, or BRANCH_NONE */
    uint64_t header_ip;        /* the address in the PSB header, or 0 */
    uint64_t written;          /* the payload of the latest PTWRITE */
    uint8_t flags;             /* PT_IN_TRANSACTION or 0 */
    bool in_header;            /* It is between a PSB and its PSBEND. */
    bool after_cyc;            /* The previous packet was a CYC. */
    bool overflowed;           /* Tracing has not resumed since an overflow. */
    bool narrow;               /* The code is not 64-bit. */
    bool next_narrow;          /* the value of `narrow` after the next transfer */
    bool failed;               /* Decoding must skip to the next PSB. */
};

/* A flow that has finished may be started again, on another piece. */
void pt_flow_start(struct pt_flow *flow);
/* Replaces `events` by the next ones, of which the first is a PT_TASK. */
void pt_flow_advance(struct pt_flow *flow, struct block_cache *cache);
void pt_flow_free(struct pt_flow *flow);
