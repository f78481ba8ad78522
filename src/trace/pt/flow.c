#include "trace/pt/walk.h"

/*
 * The first three were chosen by judgement, not measured. WHOLE_ADDRESS is the number of bits in an
 * uncompressed address.
 */
enum { PACKETS_AT_ONCE = 256, EVENTS_BEFORE_PAUSE = 1 << 17, PACKETS_OF_LOOKAHEAD = 32, WHOLE_ADDRESS = 64 };

void pt_flow_start(struct pt_flow *flow)
{
    *flow =
        (struct pt_flow){.trace = flow->trace,
                         .piece = flow->piece,
                         .detail = flow->detail,
                         .least_tick = flow->least_tick,
                         .restarts = flow->restarts,
                         .events = flow->events,
                         .time = flow->piece->time,
                         .bytes = flow->bytes,
                         .clock = {.rates = flow->trace->rates, .reference = flow->piece->stream->reference},
                         .returns = flow->returns};
    flow->events.count = flow->returns.count = 0;
}

void pt_flow_free(struct pt_flow *flow)
{
    vector_free(&flow->events);
    vector_free(&flow->returns);
    output_free(&flow->bytes);
}

/* Returns the packet's address, decompressed, or 0 if it has none. */
ALWAYS_INLINE uint64_t take_address(struct pt_flow *flow, const struct packet *packet)
{
    if (!packet->count)
        return 0;
    uint64_t mask = UINT64_MAX >> (64 - packet->count);
    return flow->last_ip = (flow->last_ip & ~mask) | (packet->value & mask);
}

ALWAYS_INLINE void take_bits(struct pt_flow *flow, const struct packet *packet)
{
    if (UNLIKELY(!flow->block || flow->bit_count || flow->leaving))
        return walk_fail(flow, PT_ERROR_MISMATCH);
    flow->bits = packet->value;
    flow->bit_count = packet->count;
    walk_bits(flow);
}

static void take_tip(struct pt_flow *flow, uint64_t target, bool ends)
{
    if (!flow->block) {
        if (!ends && flow->trace->has_branches)
            walk_fail(flow, PT_ERROR_MISMATCH);
        return;
    }
    if (flow->leaving)
        walk_transfer(flow, flow->leaving, target, ends ? PT_ENDS : 0);
    else
        walk_to_tip(flow, target, ends);
    flow->leaving = BRANCH_NONE;
    flow->narrow = flow->next_narrow;
    if (flow->bit_count && !flow->block)
        walk_fail(flow, PT_ERROR_MISMATCH);
    else if (flow->bit_count)
        walk_bits(flow);
}

/*
 * Tracing begins at `address`. Some CPUs put an address into the PSB header just before that, so the flow
 * may already have a block.
 */
static void begin_at(struct pt_flow *flow, uint64_t address)
{
    walk_flush(flow);
    flow->block = NULL;
    flow->bit_count = 0;
    flow->overflowed = false;
    flow->leaving = BRANCH_NONE;
    flow->narrow = flow->next_narrow;
    if (address && flow->trace->has_branches)
        walk_transfer(flow, BRANCH_NONE, address, PT_BEGINS);
}

static void note_write(struct pt_flow *flow, uint64_t address)
{
    bool was_following = flow->block;
    walk_update_time(flow);
    if (!was_following)
        walk_resume_at(flow, address);
    walk_note(flow, PT_WRITE, flow->written, address ? PT_EXACT_IP : 0);
    if (!was_following)
        flow->block = NULL;
}

static void note_transaction(struct pt_flow *flow, bool aborts)
{
    enum pt_transaction change = flow->flags & PT_IN_TRANSACTION ? TRANSACTION_BEGIN : TRANSACTION_COMMIT;
    walk_note(flow, PT_TRANSACTION, aborts ? TRANSACTION_ABORT : change, flow->flags);
}

static void take_fup(struct pt_flow *flow, uint64_t address)
{
    enum pt_fup_use use = flow->fup_use;
    flow->fup_use = FUP_INTERRUPT;
    if (flow->in_header) {
        flow->header_ip = address;
        return;
    }
    if (flow->block && address && flow->bit_count)
        walk_fail(flow, PT_ERROR_MISMATCH);
    else if (flow->block && address)
        walk_to_address(flow, address);
    if ((use == FUP_TRANSACTION || use == FUP_ABORT) && flow->block && address)
        note_transaction(flow, use == FUP_ABORT);
    if (use == FUP_WRITE && !flow->failed)
        note_write(flow, address);
    else if (use != FUP_ALONE && use != FUP_TRANSACTION && flow->block && address)
        flow->leaving = use == FUP_ABORT ? BRANCH_ABORT : BRANCH_INTERRUPT;
}

static void note_frequency(struct pt_flow *flow)
{
    if (flow->clock.ratio)
        walk_note(flow, PT_FREQUENCY, flow->clock.ratio, 0);
}

/* The instructions up to the header's address belong to the piece that ends there. */
static void end_header(struct pt_flow *flow, bool ends_piece)
{
    if (flow->block && flow->header_ip && !flow->bit_count)
        walk_to_address(flow, flow->header_ip);
    walk_flush(flow);
    walk_update_time(flow);
    flow->in_header = flow->failed = false;
    flow->finished = ends_piece;
    if (ends_piece)
        return;
    flow->returns.count = flow->bit_count = 0;
    flow->narrow = flow->next_narrow;
    flow->overflowed &= !flow->header_ip;
    flow->recovery = RECOVERY_AWAITS_FUP;
    walk_resume_at(flow, flow->trace->has_branches ? flow->header_ip : 0);
    note_frequency(flow);
}

/*
 * The packet after an overflow says where tracing resumes, so there is no need to skip to the next PSB.
 */
static void take_overflow(struct pt_flow *flow, bool ends_piece)
{
    walk_flush(flow);
    walk_update_time(flow);
    if (ends_piece) {
        flow->finished = true;
        return;
    }
    walk_fail(flow, PT_ERROR_OVERFLOW);
    flow->failed = flow->in_header = false;
    flow->overflowed = true;
    flow->recovery = RECOVERY_AWAITS_FUP;
    flow->flags = 0;
}

static void take_time(struct pt_flow *flow, const struct packet *packet)
{
    unsigned ratio = flow->clock.ratio;
    pt_clock_apply(&flow->clock, packet, flow->after_cyc);
    if (!flow->first_ticks && flow->clock.ticks != flow->applied_ticks)
        flow->first_ticks = flow->clock.ticks;
    if (flow->clock.ratio != ratio && !flow->in_header) {
        walk_flush(flow);
        walk_update_time(flow);
        note_frequency(flow);
    }
}

static void take_mode(struct pt_flow *flow, const struct packet *packet)
{
    if (packet->type == PACKET_WIDTH) {
        flow->next_narrow = packet->value;
    } else if (packet->type == PACKET_TRANSACTION) {
        flow->flags = packet->value ? PT_IN_TRANSACTION : 0;
        if (flow->block && !flow->in_header)
            flow->fup_use = packet->count ? FUP_ABORT : FUP_TRANSACTION;
    } else if (packet->type == PACKET_WRITE) {
        flow->written = packet->value;
        if (packet->count)
            flow->fup_use = FUP_WRITE;
        else
            note_write(flow, 0);
    } else if (packet->count) {
        flow->fup_use = FUP_ALONE;
    }
}

/*
 * Erratum APL12 of Goldmont: a FUP packet can follow an overflow although tracing is off. The next packet of
 * control flow then turns tracing on, which cannot happen while it is on.
 */
static bool tracing_is_off_after(const struct pt_flow *flow, const struct packet *fup)
{
    struct packet packets[PACKETS_OF_LOOKAHEAD];
    size_t count = packets_decode(output_contents(&flow->bytes), fup->end, packets, COUNT_OF(packets));
    for (size_t i = 0; i < count; i++)
        if (packets[i].type <= PACKET_FUP || packets[i].type == PACKET_OVERFLOW)
            return packets[i].type == PACKET_TIP_ENABLE;
    return false;
}

/*
 * Takes a packet of control flow between an overflow and the place where tracing goes on. A TIP.PGD packet
 * here (erratum APL11) ends what was never resumed, so only its address is kept.
 */
static void recover_from_overflow(struct pt_flow *flow, const struct packet *packet)
{
    bool shows_dropped_fup = packet->type == PACKET_TNT || packet->type == PACKET_TIP;
    if (shows_dropped_fup && flow->recovery == RECOVERY_AWAITS_FUP)
        flow->recovery = RECOVERY_AWAITS_ADDRESS;
    if (packet->type == PACKET_TNT)
        return;
    uint64_t address = take_address(flow, packet);
    if (flow->recovery == RECOVERY_AWAITS_ADDRESS && packet->count == WHOLE_ADDRESS)
        flow->recovery = RECOVERY_AWAITS_TARGET;
    if (flow->recovery == RECOVERY_AWAITS_ADDRESS) {
        flow->fup_use = FUP_INTERRUPT;
    } else if (packet->type == PACKET_FUP && flow->fup_use != FUP_INTERRUPT) {
        take_fup(flow, address);
    } else if (packet->type == PACKET_FUP) {
        /* Once the first FUP was dropped, this one is the source of an interrupt, and its target follows. */
        if (flow->recovery == RECOVERY_AWAITS_FUP && !tracing_is_off_after(flow, packet))
            begin_at(flow, address);
    } else if (packet->type != PACKET_TIP_DISABLE) {
        begin_at(flow, address);
    }
}

ALWAYS_INLINE void take_packet(struct pt_flow *flow, const struct packet *packet, bool past_end)
{
    if (UNLIKELY(flow->overflowed) && !flow->in_header && packet->type <= PACKET_FUP)
        return recover_from_overflow(flow, packet);
    switch (packet->type) {
    case PACKET_TNT:
        return take_bits(flow, packet);
    case PACKET_TIP:
    case PACKET_TIP_DISABLE:
        return take_tip(flow, take_address(flow, packet), packet->type == PACKET_TIP_DISABLE);
    case PACKET_TIP_ENABLE:
        return begin_at(flow, take_address(flow, packet));
    case PACKET_FUP:
        return take_fup(flow, take_address(flow, packet));
    case PACKET_PSB:
        flow->in_header = true;
        flow->header_ip = flow->last_ip = 0;
        return;
    case PACKET_PSB_END:
        return flow->in_header ? end_header(flow, past_end) : (void)0;
    case PACKET_OVERFLOW:
        return take_overflow(flow, past_end);
    case PACKET_STOP:
        return begin_at(flow, 0);
    case PACKET_WIDTH ... PACKET_SLEEP:
        return take_mode(flow, packet);
    case PACKET_TSC ... PACKET_CBR:
        return take_time(flow, packet);
    default:
        return past_end ? (void)(flow->finished = true) : walk_fail(flow, PT_ERROR_PACKET);
    }
}

/* Returns the offset at which decoding continues. Of the next piece, it reads only the PSB header. */
static size_t take_packets(struct pt_flow *flow, const struct packet *packets, size_t count)
{
    size_t size = flow->piece->end - flow->piece->start;
    for (const struct packet *packet = packets; packet < packets + count; packet++) {
        bool past_end = packet->end > size;
        if (UNLIKELY(past_end) && (packet->type < PACKET_FUP || packet->type == PACKET_WRITE))
            flow->finished = true;
        else
            take_packet(flow, packet, past_end);
        flow->after_cyc = packet->type == PACKET_CYC;
        if (UNLIKELY(flow->failed || flow->finished)) {
            flow->failed = false;
            return packets_find_psb(output_contents(&flow->bytes), packet->end);
        }
    }
    return packets[count - 1].end;
}

static void load_piece(struct pt_flow *flow)
{
    const struct pt_piece *piece = flow->piece;
    pt_stream_copy(piece->stream, piece->start, piece->end + PSB_HEADER_ROOM, &flow->bytes);
    flow->offset = packets_find_psb(output_contents(&flow->bytes), 0);
    if (!piece->start && piece->stream->after_loss)
        walk_note(flow, PT_ERROR, PT_ERROR_LOST, 0);
}

void pt_flow_advance(struct pt_flow *flow, struct block_cache *cache)
{
    bool is_new = !flow->cache;
    flow->cache = cache;
    flow->events.count = 0;
    walk_enter_task(flow, is_new && flow->restarts ? PT_RESTARTS : 0);
    if (is_new)
        load_piece(flow);
    walk_resume_at(flow, flow->block ? flow->ip : 0);
    vector_each(each, &flow->returns)
        each->call = NULL;
    struct packet packets[PACKETS_AT_ONCE];
    while (!flow->finished && flow->events.count < EVENTS_BEFORE_PAUSE) {
        size_t count =
            packets_decode(output_contents(&flow->bytes), flow->offset, packets, COUNT_OF(packets));
        flow->finished = !count;
        if (count)
            flow->offset = take_packets(flow, packets, count);
    }
    walk_flush(flow);
}
