#include "trace/pt/walk.h"

#include "base/sort.h"

enum { MOST_RETURNS = 1 << 14 }; /* arbitrary; a deeper stack of return addresses loses its older half */

ALWAYS_INLINE struct pt_event *next_event(struct pt_flow *flow)
{
    vector_reserve(&flow->events, flow->events.count + 1);
    return &flow->events.items[flow->events.count++];
}

void walk_flush(struct pt_flow *flow)
{
    const struct pt_event *pending = &flow->pending;
    if (pending->count)
        *next_event(flow) = (struct pt_event){.time = flow->time,
                                              .ip = pending->ip + pending->block->starts[pending->last],
                                              .block = pending->block,
                                              .count = pending->count,
                                              .kind = PT_RUN,
                                              .flags = flow->flags,
                                              .last = pending->last};
    flow->pending.count = 0;
}

void walk_note(struct pt_flow *flow, enum pt_event_kind kind, uint64_t value, unsigned flags)
{
    walk_flush(flow);
    *next_event(flow) = (struct pt_event){.time = flow->time,
                                          .ip = flow->block ? flow->ip : 0,
                                          .to = value,
                                          .block = flow->block,
                                          .kind = kind,
                                          .flags = (uint8_t)flags};
}

void walk_fail(struct pt_flow *flow, enum pt_error error)
{
    walk_note(flow, PT_ERROR, error, 0);
    flow->block = NULL;
    flow->bit_count = 0;
    flow->leaving = BRANCH_NONE;
    flow->fup_use = FUP_INTERRUPT;
    flow->returns.count = 0;
    flow->failed = true;
}

static void enter_current_time(struct pt_flow *flow)
{
    resolver_enter(flow->cache->resolver, flow->task.pid, flow->task.tid,
                   pt_trace_order_time(flow->trace, flow->time));
}

void walk_enter_task(struct pt_flow *flow, unsigned flags)
{
    const struct pt_queue *queue = &flow->trace->queues.items[flow->piece->queue];
    size_t passed = MAX(vector_count_up_to(&queue->switches, time, flow->time), 1);
    flow->task =
        queue->switches.count
            ? queue->switches.items[passed - 1]
            : (struct pt_switch){.time = 0, .pid = flow->piece->stream->pid, .tid = flow->piece->stream->tid};
    flow->next_switch = passed < queue->switches.count ? queue->switches.items[passed].time : UINT64_MAX;
    walk_note(flow, PT_TASK, (uint64_t)(uint32_t)flow->task.pid << 32 | (uint32_t)flow->task.tid, flags);
    enter_current_time(flow);
}

static void note_tick(struct pt_flow *flow, uint64_t time)
{
    uint64_t quiet = subtract_saturating(time, pt_trace_time(flow->trace, flow->first_ticks));
    walk_flush(flow);
    *next_event(flow) = (struct pt_event){.time = time, .ip = flow->time, .to = quiet, .kind = PT_TICK};
}

void walk_update_time(struct pt_flow *flow)
{
    if (flow->clock.ticks == flow->applied_ticks)
        return;
    uint64_t time =
        MAX(flow->time, MIN(pt_trace_time(flow->trace, flow->clock.ticks), flow->piece->end_time));
    if (UNLIKELY(flow->least_tick) && flow->applied_ticks && time - flow->time >= flow->least_tick)
        note_tick(flow, time);
    flow->time = time;
    flow->applied_ticks = flow->clock.ticks;
    flow->first_ticks = 0;
    if (UNLIKELY(time >= flow->next_switch))
        walk_enter_task(flow, 0);
    else
        enter_current_time(flow);
}

void walk_resume_at(struct pt_flow *flow, uint64_t address)
{
    flow->ip = address;
    flow->block = address ? block_cache_find(flow->cache, address) : NULL;
}

/* Counts the block's instructions from `first` to `last`. */
ALWAYS_INLINE void count_run(struct pt_flow *flow, unsigned first, unsigned last)
{
    flow->pending.count += last + 1 - first;
    flow->pending.ip = flow->ip;
    flow->pending.block = flow->block;
    flow->pending.last = (uint8_t)last;
}

/* Runs the block from its instruction `first` on, and moves to `to`. */
ALWAYS_INLINE void leave_block(struct pt_flow *flow, unsigned first, bool taken, uint64_t to,
                               struct pt_block *target, unsigned flags)
{
    const struct pt_block *block = flow->block;
    unsigned last = block->count - 1U;
    bool is_local = !taken || block->branch == BRANCH_CONDITIONAL || block->branch == BRANCH_JUMP ||
                    block->branch == BRANCH_INDIRECT_JUMP;
    if (flags || !is_local || flow->detail + taken >= DETAIL_BLOCKS || target->routine != block->routine) {
        *next_event(flow) = (struct pt_event){.time = flow->time,
                                              .ip = flow->ip + block->starts[last],
                                              .to = to,
                                              .block = block,
                                              .target = target,
                                              .count = flow->pending.count + block->count - first,
                                              .kind = taken ? PT_BRANCH : PT_RUN,
                                              .branch = block->branch,
                                              .flags = (uint8_t)(flow->flags | flags),
                                              .last = (uint8_t)last};
        flow->pending.count = 0;
    } else {
        count_run(flow, first, last);
    }
    flow->ip = to;
    flow->block = target;
}

ALWAYS_INLINE uint64_t successor_address(const struct pt_flow *flow, bool taken)
{
    return flow->ip + flow->block->size + (taken ? (uint64_t)flow->block->displacement : 0);
}

ALWAYS_INLINE void leave_directly(struct pt_flow *flow, unsigned first, bool taken)
{
    struct pt_block *block = flow->block;
    struct pt_block *next =
        block->next[taken] ?: block_cache_link(flow->cache, block, flow->ip + block->size, taken);
    leave_block(flow, first, taken, successor_address(flow, taken), next, 0);
}

/*
 * Call this before a branch that consumes a packet, so that the instructions before the branch keep the
 * earlier time. Returns the index of the first instruction that has not run yet.
 */
ALWAYS_INLINE unsigned use_packet(struct pt_flow *flow)
{
    if (LIKELY(flow->clock.ticks == flow->applied_ticks))
        return 0;
    unsigned ahead = flow->block->count - 1U;
    if (ahead)
        count_run(flow, 0, ahead - 1);
    if (flow->detail == DETAIL_BLOCKS)
        walk_flush(flow);
    walk_update_time(flow);
    return ahead;
}

/*
 * Pushes the return address, as the CPU does for return compression. A call to the next instruction only
 * reads its own address, so it is left out.
 */
ALWAYS_INLINE void remember_call(struct pt_flow *flow)
{
    struct pt_block *block = flow->block;
    if (block->branch != BRANCH_INDIRECT_CALL && (block->branch != BRANCH_CALL || !block->displacement))
        return;
    if (UNLIKELY(flow->returns.count == MOST_RETURNS))
        vector_splice(&flow->returns, 0, MOST_RETURNS / 2, 0);
    vector_push(&flow->returns, (struct pt_return){.address = flow->ip + block->size, .call = block});
}

/* Whether the walk must stop in this block: it holds the address `inside`, or jumps to `outside`. */
ALWAYS_INLINE bool reaches(const struct pt_flow *flow, uint64_t inside, uint64_t outside)
{
    return (inside && inside - flow->ip < MAX(flow->block->size, 1U)) ||
           (outside && flow->block->branch && successor_address(flow, true) == outside);
}

/*
 * Follows the branches that need no packet. If such a path repeats an address, it never ends. Brent's
 * algorithm detects that.
 */
ALWAYS_INLINE bool follow_direct(struct pt_flow *flow, uint64_t inside, uint64_t outside)
{
    uint64_t mark = 0;
    for (uint64_t steps = 1;
         flow->block->branch <= BRANCH_CALL && !flow->narrow && !reaches(flow, inside, outside); steps++) {
        if (UNLIKELY(flow->ip == mark)) {
            walk_fail(flow, PT_ERROR_LOOP);
            return false;
        }
        mark = steps & (steps - 1) ? mark : flow->ip;
        remember_call(flow);
        leave_directly(flow, 0, flow->block->branch);
    }
    if (LIKELY(flow->block->count && !flow->narrow) || flow->ip == inside)
        return true;
    walk_fail(flow, flow->narrow ? PT_ERROR_WIDTH : PT_ERROR_NO_CODE);
    return false;
}

static void return_compressed(struct pt_flow *flow, bool taken)
{
    if (!taken || !flow->returns.count)
        return walk_fail(flow, PT_ERROR_MISMATCH);
    struct pt_return to = flow->returns.items[--flow->returns.count];
    unsigned first = use_packet(flow);
    struct pt_block *target;
    if (to.call)
        target = to.call->next[0] ?: block_cache_link(flow->cache, to.call, to.address, false);
    else
        target = block_cache_find(flow->cache, to.address);
    leave_block(flow, first, true, to.address, target, 0);
}

/*
 * Consumes TNT bits for as long as they are of conditional branches that need no event. Most are, in a
 * profile. leave_directly would do the same, but it stores the flow's state after every block.
 */
ALWAYS_INLINE void skip_local_branches(struct pt_flow *flow)
{
    if (flow->detail != DETAIL_CALLS || flow->narrow || flow->clock.ticks != flow->applied_ticks)
        return;
    struct pt_block *block = flow->block, *last = NULL;
    uint64_t ip = flow->ip, last_ip = 0, instructions = 0;
    unsigned bits_left = flow->bit_count;
    for (; bits_left && block->branch == BRANCH_CONDITIONAL; bits_left--) {
        uint64_t taken = flow->bits >> (bits_left - 1) & 1;
        struct pt_block *next = block->next[taken];
        if (!next || next->routine != block->routine)
            break;
        instructions += block->count;
        last = block;
        last_ip = ip;
        ip += block->size + taken * (uint64_t)block->displacement;
        block = next;
    }
    if (!last)
        return;
    flow->pending.count += instructions;
    flow->pending.ip = last_ip;
    flow->pending.block = last;
    flow->pending.last = last->count - 1;
    flow->ip = ip;
    flow->block = block;
    flow->bit_count = bits_left;
}

void walk_bits(struct pt_flow *flow)
{
    while (flow->bit_count) {
        skip_local_branches(flow);
        if (!flow->bit_count || !follow_direct(flow, 0, 0) || flow->block->branch > BRANCH_RETURN)
            return;
        bool taken = flow->bits >> --flow->bit_count & 1;
        if (flow->block->branch == BRANCH_CONDITIONAL)
            leave_directly(flow, use_packet(flow), taken);
        else
            return_compressed(flow, taken);
    }
}

/* Any branch can end tracing, by leaving the range of an address filter. */
void walk_to_tip(struct pt_flow *flow, uint64_t target, bool ends)
{
    if (!follow_direct(flow, 0, ends ? target : 0))
        return;
    enum pt_branch branch = flow->block->branch;
    if (!ends && (branch == BRANCH_CONDITIONAL || !target))
        return walk_fail(flow, PT_ERROR_MISMATCH);
    remember_call(flow);
    flow->returns.count -= branch == BRANCH_RETURN && flow->returns.count;
    unsigned first = use_packet(flow);
    leave_block(flow, first, true, target, target ? block_cache_find(flow->cache, target) : NULL,
                ends ? PT_ENDS : 0);
    if (ends)
        flow->block = NULL;
}

void walk_to_address(struct pt_flow *flow, uint64_t address)
{
    if (!follow_direct(flow, address, 0) || flow->ip == address)
        return;
    const struct pt_block *block = flow->block;
    const uint8_t *start = address - flow->ip < block->size
                               ? memchr(block->starts, (int)(address - flow->ip), block->count)
                               : NULL;
    if (!start)
        return walk_fail(flow, PT_ERROR_MISMATCH);
    count_run(flow, 0, (unsigned)(start - block->starts) - 1);
    walk_flush(flow);
    walk_resume_at(flow, address);
}

void walk_transfer(struct pt_flow *flow, enum pt_branch branch, uint64_t target, unsigned flags)
{
    walk_flush(flow);
    walk_update_time(flow);
    walk_note(flow, PT_BRANCH, target, flags);
    walk_resume_at(flow, target);
    vector_last(&flow->events)->branch = branch;
    vector_last(&flow->events)->target = flow->block;
    if (flags & PT_ENDS)
        flow->block = NULL;
}
