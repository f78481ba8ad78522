#include "trace/pt/packets.h"

#include <intel-pt.h>

enum { UNINTERESTING = PACKET_BAD + 1 };

bool packets_available(void)
{
    return true;
}

ALWAYS_INLINE struct packet with_address(enum packet_type type, const struct pt_packet_ip *ip)
{
    static const uint8_t widths[8] = {[pt_ipc_update_16] = 16,
                                      [pt_ipc_update_32] = 32,
                                      [pt_ipc_sext_48] = 64,
                                      [pt_ipc_update_48] = 48,
                                      [pt_ipc_full] = 64};
    uint64_t address = ip->ipc == pt_ipc_sext_48 ? (uint64_t)((int64_t)(ip->ip << 16) >> 16) : ip->ip;
    return (struct packet){.value = address, .count = widths[ip->ipc & 7], .type = type};
}

static struct packet from_mode(const struct pt_packet_mode *mode)
{
    if (mode->leaf == pt_mol_exec)
        return (struct packet){.value = !mode->bits.exec.csl, .type = PACKET_WIDTH};
    return (struct packet){
        .value = mode->bits.tsx.intx, .count = mode->bits.tsx.abrt, .type = PACKET_TRANSACTION};
}

ALWAYS_INLINE struct packet convert(const struct pt_packet *packet)
{
    const __typeof__(packet->payload) *body = &packet->payload;
    switch (packet->type) {
    case ppt_tnt_8:
    case ppt_tnt_64:
        return (struct packet){.value = body->tnt.payload, .count = body->tnt.bit_size, .type = PACKET_TNT};
    case ppt_tip:
        return with_address(PACKET_TIP, &body->ip);
    case ppt_tip_pge:
        return with_address(PACKET_TIP_ENABLE, &body->ip);
    case ppt_tip_pgd:
        return with_address(PACKET_TIP_DISABLE, &body->ip);
    case ppt_fup:
        return with_address(PACKET_FUP, &body->ip);
    case ppt_psb:
        return (struct packet){.type = PACKET_PSB};
    case ppt_psbend:
        return (struct packet){.type = PACKET_PSB_END};
    case ppt_ovf:
        return (struct packet){.type = PACKET_OVERFLOW};
    case ppt_stop:
        return (struct packet){.type = PACKET_STOP};
    case ppt_mode:
        return from_mode(&body->mode);
    case ppt_ptw:
        return (struct packet){.value = body->ptw.payload, .count = body->ptw.ip, .type = PACKET_WRITE};
    case ppt_exstop:
        return (struct packet){.count = body->exstop.ip, .type = PACKET_SLEEP};
    case ppt_tsc:
        return (struct packet){.value = body->tsc.tsc, .type = PACKET_TSC};
    case ppt_tma:
        return (struct packet){.value = body->tma.ctc, .count = body->tma.fc, .type = PACKET_TMA};
    case ppt_mtc:
        return (struct packet){.value = body->mtc.ctc, .type = PACKET_MTC};
    case ppt_cyc:
        return (struct packet){.value = body->cyc.value, .type = PACKET_CYC};
    case ppt_cbr:
        return (struct packet){.value = body->cbr.ratio, .type = PACKET_CBR};
    default:
        return (struct packet){.type = UNINTERESTING};
    }
}

/*
 * Erratum SKD007 of Skylake to Comet Lake: an OVF packet can replace all but the first byte of a CYC packet.
 * The three bytes then read as two CYC packets, which a CPU emits in a row only when its counter wraps
 * around.
 */
ALWAYS_INLINE bool hides_overflow(const struct pt_packet *packet, struct bytes trace, size_t end)
{
    static const uint8_t overflow[] = {0x02, 0xf3};
    return packet->type == ppt_cyc && packet->size == 2 && end < trace.size &&
           memcmp(trace.data + end - 1, overflow, sizeof overflow) == 0;
}

size_t packets_decode(struct bytes trace, size_t offset, struct packet *packets, size_t room)
{
    if (offset >= trace.size)
        return 0;
    struct pt_config config = {.size = sizeof config,
                               .begin = (uint8_t *)trace.data + offset,
                               .end = (uint8_t *)trace.data + trace.size};
    struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
    size_t count = 0;
    int size = decoder ? pt_pkt_sync_set(decoder, 0) : -pte_nomem;
    for (struct pt_packet packet;
         size >= 0 && count < room && (size = pt_pkt_next(decoder, &packet, sizeof packet)) > 0;) {
        offset += (size_t)size;
        if (UNLIKELY(hides_overflow(&packet, trace, offset))) {
            packets[count++] = (struct packet){.end = (uint32_t)offset + 1, .type = PACKET_OVERFLOW};
            break;
        }
        packets[count] = convert(&packet);
        packets[count].end = (uint32_t)offset;
        count += packets[count].type != UNINTERESTING;
    }
    if (size < 0 && size != -pte_eos)
        packets[count++] = (struct packet){.end = (uint32_t)offset + 1, .type = PACKET_BAD};
    pt_pkt_free_decoder(decoder);
    return count;
}
