#include "trace/pt/clock.h"

enum { TSC_BITS = 56, TMA_BITS = 16, MTC_BITS = 8 };

static uint64_t crystal_ticks(const struct pt_clock *clock, uint64_t cycles)
{
    return (uint64_t)((unsigned __int128)cycles * clock->rates.crystal_numerator /
                      clock->rates.crystal_denominator);
}

static void count_cycles_from(struct pt_clock *clock, uint64_t ticks)
{
    clock->cycle_origin = ticks;
    clock->cycles = 0;
}

static uint64_t cycle_ticks(const struct pt_clock *clock, uint64_t cycles)
{
    return clock->ratio ? cycles * clock->rates.nominal_ratio / clock->ratio : 0;
}

static void apply_tsc(struct pt_clock *clock, uint64_t low_bits)
{
    /* The nearest value to the reference that has these low bits. */
    int64_t distance = (int64_t)((low_bits - clock->reference) << (64 - TSC_BITS)) >> (64 - TSC_BITS);
    clock->last_tsc = clock->reference >> TSC_BITS ? clock->reference + (uint64_t)distance : low_bits;
    clock->ticks = MAX(clock->ticks, clock->last_tsc);
    clock->known_mtc_bits = 0;
    count_cycles_from(clock, clock->last_tsc);
}

static void apply_tma(struct pt_clock *clock, uint64_t crystal, uint64_t ticks_since)
{
    unsigned shift = clock->rates.mtc_shift;
    if (!clock->rates.crystal_denominator || !clock->last_tsc)
        return;
    clock->crystal_origin =
        clock->last_tsc - ticks_since - crystal_ticks(clock, crystal & ((1U << shift) - 1));
    clock->crystal_cycles = 0;
    clock->last_mtc = (unsigned)(crystal >> shift);
    clock->known_mtc_bits = MIN(MTC_BITS, TMA_BITS - shift);
}

static void apply_mtc(struct pt_clock *clock, unsigned mtc, bool after_cyc)
{
    if (!clock->known_mtc_bits)
        return;
    uint64_t periods = ((mtc - clock->last_mtc - 1) & ((1U << clock->known_mtc_bits) - 1)) + 1;
    clock->crystal_cycles += periods << clock->rates.mtc_shift;
    clock->last_mtc = mtc;
    clock->known_mtc_bits = MTC_BITS;
    uint64_t ticks = clock->crystal_origin + crystal_ticks(clock, clock->crystal_cycles);
    clock->ticks = MAX(clock->ticks, ticks);
    /*
     * If no CYC packet came with this MTC, the next one counts from at most one threshold earlier. If the
     * cycle count lags further behind than that, the core was halted, so counting restarts.
     */
    uint64_t earliest = subtract_saturating(ticks, cycle_ticks(clock, clock->rates.cycle_threshold));
    if (after_cyc || clock->cycle_origin + cycle_ticks(clock, clock->cycles) < earliest)
        count_cycles_from(clock, after_cyc ? ticks : earliest);
}

void pt_clock_apply(struct pt_clock *clock, const struct packet *packet, bool after_cyc)
{
    if (packet->type == PACKET_CYC) {
        clock->cycles += packet->value;
        if (clock->ratio && clock->cycle_origin)
            clock->ticks = MAX(clock->ticks, clock->cycle_origin + cycle_ticks(clock, clock->cycles));
    } else if (packet->type == PACKET_MTC) {
        apply_mtc(clock, (unsigned)packet->value, after_cyc);
    } else if (packet->type == PACKET_TSC) {
        apply_tsc(clock, packet->value);
    } else if (packet->type == PACKET_TMA) {
        apply_tma(clock, packet->value, packet->count);
    } else if (packet->value != clock->ratio) {
        clock->ratio = (unsigned)packet->value;
        count_cycles_from(clock, clock->ticks);
    }
}
