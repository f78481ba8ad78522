/*
 * Follows one piece of trace through the code. It can pause between packets and go on in another thread.
 * An instruction has the time of the last packet that was used up, so a branch has that of its own packet.
 */
#pragma once

#include "trace/pt/event.h"
#include "trace/pt/trace.h"

struct pt_return {
    uint64_t address;
    struct pt_block *call; /* NULL if it belongs to another thread's cache */
};

/* What the next FUP packet gives the address of. */
enum pt_fup_use { FUP_INTERRUPT, FUP_ABORT, FUP_WRITE, FUP_ALONE };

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
    uint64_t least_tick; /* steps of time this long get a PT_TICK; 0: none does */
    bool restarts;

    pt_events events;
    bool finished;
    uint64_t time;

    /* The rest is private to flow.c, which reads packets, and walk.c, which moves through blocks. */
    struct output bytes;
    size_t offset;
    struct block_cache *cache;
    struct pt_clock clock;
    uint64_t settled_ticks, first_ticks; /* at the last packet of flow, and at the first of time after it */
    struct pt_switch task;
    uint64_t next_switch;

    uint64_t ip, last_ip;
    struct pt_block *block; /* starts at `ip`; NULL while nothing is being followed */
    struct pt_event untold; /* the last run, with the instructions that no event has counted yet */
    VECTOR(struct pt_return) returns;
    uint64_t bits; /* of a TNT packet, which wait for a deferred TIP */
    unsigned bit_count;
    enum pt_fup_use fup_use;
    enum pt_recovery recovery; /* while `overflowed` */
    enum pt_branch leaving;    /* a FUP packet has said from where; BRANCH_NONE otherwise */
    uint64_t header_ip, written;
    uint8_t flags;
    bool in_header, after_cyc, overflowed, narrow, next_narrow, failed;
};

/* A flow that has finished may be started again, on another piece. */
void pt_flow_start(struct pt_flow *flow);
/* Replaces `events` by the next ones, of which the first is a PT_TASK. */
void pt_flow_advance(struct pt_flow *flow, struct block_cache *cache);
void pt_flow_free(struct pt_flow *flow);
