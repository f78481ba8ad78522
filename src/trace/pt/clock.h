/*
 * Keeps the time inside a trace, in TSC ticks. A TSC packet sets it, MTC packets count the crystal clock
 * from there, and CYC packets count core cycles in between. The time never decreases.
 */
#pragma once

#include "trace/pt/packets.h"

struct pt_clock_rates {
    uint64_t crystal_numerator, crystal_denominator; /* ticks for each crystal cycle; 0 if unknown */
    unsigned mtc_shift;                              /* an MTC comes every 2^shift crystal cycles */
    uint64_t nominal_ratio;                          /* the core ratio at which a cycle is a tick; or 0 */
    uint64_t cycle_threshold;                        /* fewer cycles than this get no CYC packet */
};

/* Start with only `rates` and `reference` set. */
struct pt_clock {
    struct pt_clock_rates rates;
    uint64_t reference; /* a nearby TSC value, for the top byte that packets lack */
    uint64_t ticks;     /* 0 until the first TSC packet */
    unsigned ratio;     /* the ratio of the core clock to the bus clock; 0 until known */

    uint64_t last_tsc;       /* the value of the latest TSC packet */
    uint64_t crystal_origin; /* the time from which `crystal_cycles` counts */
    uint64_t crystal_cycles;
    uint64_t cycle_origin; /* the time from which `cycles` counts */
    uint64_t cycles;
    unsigned last_mtc;       /* the payload of the latest MTC packet, or what the TMA packet implies for it */
    unsigned known_mtc_bits; /* how many of its low bits are known; 0 until a TMA packet comes */
};

/* Takes a TSC, TMA, MTC, CYC or CBR packet. `after_cyc`: a CYC packet has counted the cycles up to it. */
void pt_clock_apply(struct pt_clock *clock, const struct packet *packet, bool after_cyc);
