/* Decodes Intel PT packets, with libipt if the build has it. Any thread may decode. */
#pragma once

#include "base/memory.h"

enum packet_type {
    PACKET_TNT, /* `count` bits of `value`, the first one highest */
    /* These four have `count` low bits of an address: 0 if it is suppressed, 64 if it is whole. */
    PACKET_TIP,
    PACKET_TIP_ENABLE,
    PACKET_TIP_DISABLE,
    PACKET_FUP,
    PACKET_PSB,
    PACKET_PSB_END,
    PACKET_OVERFLOW,
    PACKET_STOP,
    PACKET_WIDTH,       /* `value`: the code is not 64-bit */
    PACKET_TRANSACTION, /* `value`: inside one; `count`: it aborts */
    PACKET_WRITE,       /* `value` is the payload. `count` is set if a FUP follows. */
    PACKET_SLEEP,       /* `count` is set if a FUP follows. */
    PACKET_TSC,
    PACKET_TMA, /* `value` is the crystal clock, `count` the TSC ticks since it moved */
    PACKET_MTC,
    PACKET_CYC,
    PACKET_CBR,
    PACKET_BAD,
};

struct packet {
    uint64_t value;
    uint32_t end; /* the offset of the next packet */
    uint16_t count;
    uint8_t type;
};

enum { PSB_SIZE = 16 };

bool packets_available(void);
/*
 * Decodes at most `room` packets from `offset` on, and returns their number, which is 0 at the end. It
 * skips padding and the packets that affect neither control flow nor time, and stops after a bad one.
 * `trace` must be smaller than 4 GB.
 */
size_t packets_decode(struct bytes trace, size_t offset, struct packet *packets, size_t room);

/* The offset of the first PSB packet from `offset` on, or the size of the trace. */
static inline size_t packets_find_psb(struct bytes trace, size_t offset)
{
    static const char psb[] = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";
    if (offset >= trace.size)
        return trace.size;
    const uint8_t *end = trace.data + trace.size,
                  *found = memmem(trace.data + offset, trace.size - offset, psb, PSB_SIZE);
    /* The packet before it may end in the same two bytes, up to four times over. */
    for (int i = 0; i < 4 && found && end - found >= PSB_SIZE + 2 && memcmp(found + PSB_SIZE, psb, 2) == 0;
         i++)
        found += 2;
    return found ? (size_t)(found - trace.data) : trace.size;
}
