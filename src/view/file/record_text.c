#include "view/file/record_text.h"

#include "base/text.h"

#include <inttypes.h>
#include <sys/mman.h>

static void describe_mmap(const struct side_band *record, struct output *out)
{
    const struct mmap_record *mmap = &record->mmap;
    output_format(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, record->pid, record->tid,
                  mmap->start, mmap->size, mmap->offset);
    if (record->type == PERF_RECORD_MMAP) {
        output_format(out, "]: %c ", mmap->protection & PROT_EXEC ? 'x' : 'r');
        return;
    }
    if (mmap->build_id.size)
        output_format(out, " <%s>", build_id_text(&mmap->build_id).text);
    else
        output_format(out, " %02x:%02x %" PRIu64 " %" PRIu64, mmap->inode.major, mmap->inode.minor,
                      mmap->inode.number, mmap->inode.generation);
    output_format(out, "]: %c%c%c%c ", mmap->protection & PROT_READ ? 'r' : '-',
                  mmap->protection & PROT_WRITE ? 'w' : '-', mmap->protection & PROT_EXEC ? 'x' : '-',
                  mmap->flags & MAP_SHARED ? 's' : 'p');
}

static void describe_switch(const struct context_switch *change, struct output *out)
{
    if (change->is_switch_out)
        output_text(out, change->is_preemption ? " OUT preempt" : " OUT        ");
    else
        output_text(out, " IN         ");
    struct switched_task other = change->is_switch_out ? change->next : change->previous;
    if (change->names_both)
        output_format(out, "  %s pid/tid: %5d/%-5d", change->is_switch_out ? "next" : "prev", other.pid,
                      other.tid);
}

static void describe_namespaces(const struct side_band *record, struct output *out)
{
    static const char *const names[] = {"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"};
    size_t count = record->namespaces.count / 2;
    output_format(out, " %d/%d - nr_namespaces: %zu [", record->pid, record->tid, count);
    for (size_t i = 0; i < count; i++)
        output_format(out, "%s%zu/%s: %" PRIu64 "/%#" PRIx64, i ? ", " : "", i,
                      i < COUNT_OF(names) ? names[i] : "unknown", words_at(record->namespaces, 2 * i),
                      words_at(record->namespaces, 2 * i + 1));
    output_char(out, ']');
}

static void describe_details(const struct side_band *record, struct output *out)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return describe_mmap(record, out);
    case PERF_RECORD_COMM:
        return output_text(out, record->misc & PERF_RECORD_MISC_COMM_EXEC ? " exec: " : ": ");
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return output_format(out, "(%d:%d):(%d:%d)", record->pid, record->tid, record->other.pid,
                             record->other.tid);
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        return output_format(out, " lost %" PRIu64, record->lost);
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        return output_format(out, ": id %" PRIu64 " stream_id %" PRIu64, record->id, record->stream_id);
    case PERF_RECORD_READ:
        return output_format(out, ": %d %d %" PRIu64 " enabled %" PRIu64 " running %" PRIu64, record->pid,
                             record->tid, record->counters.count ? counter_value(&record->counters, 0) : 0,
                             record->counters.enabled, record->counters.running);
    case PERF_RECORD_NAMESPACES:
        return describe_namespaces(record, out);
    case PERF_RECORD_KSYMBOL:
        return output_format(out, " addr %" PRIx64 " len %" PRIu64 " flags 0x%x name ", record->mmap.start,
                             record->mmap.size, record->mmap.flags);
    case PERF_RECORD_CGROUP:
        return output_format(out, " cgroup: %" PRIu64 " ", record->cgroup);
    case PERF_RECORD_AUX:
        return output_format(out, " offset: %#" PRIx64 " size: %#" PRIx64 " flags: %#" PRIx64,
                             record->aux.offset, record->aux.size, record->aux.flags);
    case PERF_RECORD_ITRACE_START:
        return output_format(out, " pid: %d tid: %d", record->pid, record->tid);
    case RECORD_CALLCHAIN_DEFERRED:
        return output_format(out, " cookie: %#" PRIx64 " nr: %u", record->deferred.cookie,
                             record->deferred.callchain.count);
    default:
        break;
    }
}

void record_text_side_band(const struct typed_record *typed, struct output *out)
{
    const struct side_band *record = &typed->side_band;
    output_text(out, "PERF_RECORD_");
    output_text(out, record_type_name(record->type) ?: "UNKNOWN");
    if (typed->kind == KIND_SWITCH)
        describe_switch(&typed->context_switch, out);
    else
        describe_details(record, out);
    output_printable(out, record->text ?: "");
    if (record->type == PERF_RECORD_COMM)
        output_format(out, ":%d/%d", record->pid, record->tid);
}

void record_text_bits(uint64_t bits, const char *const *names, size_t count, const char *separator,
                      struct output *out)
{
    size_t start = out->size;
    for (size_t bit = 0; bit < count; bit++)
        if (bits >> bit & 1 && names[bit])
            output_format(out, "%s%s", out->size > start ? separator : "", names[bit]);
    if (out->size == start)
        output_text(out, "N/A");
}

/* Cache levels and TLB levels use the same two bits for hit and miss. */
static void describe_level(uint64_t bits, const char *const *names, size_t count, struct output *out)
{
    record_text_bits(bits, names, count, " or ", out);
    if (bits & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS))
        output_text(out, bits & PERF_MEM_LVL_HIT ? " hit" : " miss");
}

void record_text_data_source(uint64_t source, struct output *out)
{
    static const char *const operations[] = {NULL, "LOAD", "STORE", "PFETCH", "EXEC"};
    static const char *const levels[] = {[3] = "L1",
                                         "LFB/MAB",
                                         "L2",
                                         "L3",
                                         "Local RAM",
                                         "Remote RAM (1 hop)",
                                         "Remote RAM (2 hops)",
                                         "Remote Cache (1 hop)",
                                         "Remote Cache (2 hops)",
                                         "I/O",
                                         "Uncached"};
    static const char *const snoops[] = {NULL, "None", "Hit", "Miss", "HitM"};
    static const char *const tlbs[] = {[3] = "L1", "L2", "Walker", "Fault"};
    union perf_mem_data_src fields = {.val = source};
    output_text(out, "|OP ");
    record_text_bits(fields.mem_op, operations, COUNT_OF(operations), " or ", out);
    output_text(out, "|LVL ");
    describe_level(fields.mem_lvl, levels, COUNT_OF(levels), out);
    output_text(out, "|SNP ");
    record_text_bits(fields.mem_snoop, snoops, COUNT_OF(snoops), " or ", out);
    output_text(out, "|TLB ");
    describe_level(fields.mem_dtlb, tlbs, COUNT_OF(tlbs), out);
    if (fields.mem_lock & PERF_MEM_LOCK_NA)
        output_text(out, "|LCK N/A");
    else
        output_text(out, fields.mem_lock ? "|LCK Yes" : "|LCK No");
}

void record_text_registers(const struct sample_registers *registers, const char *arch, struct output *out)
{
    bool is_arm = arch && text_after(arch, "a");
    if (registers->mask)
        output_format(out, " ABI:%" PRIu64 " ", registers->abi);
    uint64_t value;
    for (unsigned number = 0; number < 64; number++)
        if (sample_register(registers, number, &value))
            output_format(out, "%5s:0x%" PRIx64 " ", register_name(number, is_arm).text, value);
}
