#include "live/session/skid.h"

#include "model/stacks/unwind.h"

/* The index of the marker that begins the user's part of the chain, or the chain's length. */
static size_t find_user_part(struct words chain)
{
    size_t index = 0;
    while (index < chain.count && words_at(chain, index) != PERF_CONTEXT_USER)
        index++;
    return index;
}

static void copy_between(struct output *out, const uint8_t *from, const uint8_t *to)
{
    output_bytes(out, from, (size_t)(to - from));
}

void skid_correct(const struct events *events, struct record *record, struct sample *sample,
                  struct output *copy)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    if (!attr->exclude_kernel || sample->cpu_mode != PERF_RECORD_MISC_KERNEL ||
        !(attr->sample_type & PERF_SAMPLE_IP) || !(attr->sample_type & PERF_SAMPLE_CALLCHAIN))
        return;
    struct words chain = sample->callchain;
    size_t user_part = find_user_part(chain);
    uint64_t ip = user_part + 1 < chain.count ? words_at(chain, user_part + 1) : unwind_user_ip(sample);
    if (!ip)
        return;
    const uint8_t *body = record->start + RECORD_HEADER_SIZE, *chain_start = sample->callchain_part.data;
    const uint8_t *ip_field = body + (attr->sample_type & PERF_SAMPLE_IDENTIFIER ? sizeof(uint64_t) : 0);
    uint16_t flags = record->misc & ~(PERF_RECORD_MISC_CPUMODE_MASK | PERF_RECORD_MISC_EXACT_IP);
    copy->size = 0;
    size_t begin = record_begin(copy, PERF_RECORD_SAMPLE, flags | PERF_RECORD_MISC_USER);
    copy_between(copy, body, ip_field);
    output_u64(copy, ip);
    copy_between(copy, ip_field + sizeof ip, chain_start);
    output_u64(copy, chain.count - user_part);
    copy_between(copy, chain_start + (1 + user_part) * sizeof(uint64_t), record->start + record->size);
    record_end(copy, begin);
    *record = record_at((const uint8_t *)copy->data, false);
    sample_parse(events, record, sample);
}
