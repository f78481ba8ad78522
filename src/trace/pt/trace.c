#include "trace/pt/trace.h"

#include "base/sort.h"
#include "binary/instruction.h"
#include "model/event_stream.h"

enum {
    /*
     * The three sizes were chosen by judgement, not measured. A piece ends at the first PSB packet after
     * PIECE_SIZE        bytes.
     */
    PIECE_SIZE = 8 << 10,
    LARGEST_PIECE = 1 << 30,
    RELEASED_AT_ONCE = 4 << 20,
    CONFIG_EXPLICIT = 1 << 0, /* without it, the kernel traces branches whatever the next bit says */
    CONFIG_BRANCHES = 1 << 13,
    CONFIG_CYC_THRESHOLD = 0xf << 19,
};

struct indexing {
    struct pt_trace *trace;
    struct map queues; /* from a CPU or thread to its queue's index plus one */
    struct map pids;   /* from a tid to its pid plus one */
    struct map cpus;   /* from an event id to its CPU plus one */
    struct output bytes;
};

bool pt_is_decodable(void)
{
    return packets_available() && instructions_available();
}

static unsigned config_term(const struct pt_trace *trace, uint64_t mask)
{
    return mask ? (trace->event->attr.config & mask) >> __builtin_ctzll(mask) & 15 : 0;
}

static void read_settings(struct pt_trace *trace)
{
    const struct pt_info *info = &trace->info;
    uint64_t config = trace->event->attr.config;
    trace->has_branches = !(config & CONFIG_EXPLICIT) || config & CONFIG_BRANCHES;
    trace->rates =
        (struct pt_clock_rates){.crystal_numerator = info->tsc_per_crystal_numerator,
                                .crystal_denominator = info->tsc_per_crystal_denominator,
                                .mtc_shift = config_term(trace, info->mtc_period_mask),
                                .nominal_ratio = info->nominal_ratio,
                                .cycle_threshold = (1ULL << config_term(trace, CONFIG_CYC_THRESHOLD)) / 2};
    if (!info->has_time_zero || !(config & info->tsc_mask))
        trace->timing = TIMING_NONE;
    else if (config & info->cyc_mask && info->nominal_ratio)
        trace->timing = TIMING_CYC;
    else if (config & info->mtc_mask && trace->rates.crystal_denominator)
        trace->timing = TIMING_MTC;
    else
        trace->timing = TIMING_TSC;
}

double pt_trace_ns_per_tick(const struct pt_trace *trace)
{
    /* Converting many ticks at once keeps the fraction. */
    return (double)pt_info_duration(&trace->info, UINT32_MAX) / UINT32_MAX;
}

uint64_t pt_trace_mtc_period(const struct pt_trace *trace)
{
    const struct pt_clock_rates *rates = &trace->rates;
    bool has_mtc = trace->event->attr.config & trace->info.mtc_mask && rates->crystal_denominator;
    return has_mtc ? pt_info_duration(&trace->info, (rates->crystal_numerator << rates->mtc_shift) /
                                                        rates->crystal_denominator)
                   : 0;
}

uint64_t pt_trace_resolution(const struct pt_trace *trace)
{
    if (trace->timing == TIMING_MTC)
        return pt_trace_mtc_period(trace);
    return trace->timing == TIMING_CYC ? MAX(pt_info_duration(&trace->info, trace->rates.cycle_threshold), 1)
                                       : 0;
}

static struct pt_queue *queue_of(struct indexing *indexing, int32_t cpu, int32_t tid)
{
    struct pt_trace *trace = indexing->trace;
    cpu = cpu < 0 || cpu > INT16_MAX ? NO_CPU : cpu;
    struct map_entry *entry = map_put(&indexing->queues, (uint32_t)cpu, cpu == NO_CPU ? (uint32_t)tid : 0);
    if (!entry->value) {
        vector_push(&trace->queues, (struct pt_queue){.cpu = cpu});
        entry->value = trace->queues.count;
    }
    return &trace->queues.items[entry->value - 1];
}

static void index_side_band(struct indexing *indexing, const struct typed_record *typed)
{
    const struct side_band *record = &typed->side_band;
    int32_t cpu = indexing->trace->info.per_cpu ? record->cpu : NO_CPU;
    if (record->pid > 0)
        map_put(&indexing->pids, (uint32_t)record->tid, 0)->value = (uint64_t)record->pid + 1;
    if (record->type == PERF_RECORD_AUX && record->aux.flags & PERF_AUX_FLAG_TRUNCATED)
        vector_push(&queue_of(indexing, cpu, record->tid)->losses, record->aux.offset + record->aux.size);
    if (cpu == NO_CPU)
        return;
    const struct context_switch *change = &typed->context_switch;
    struct switched_task running = {.pid = record->pid, .tid = record->tid};
    if (typed->kind == KIND_SWITCH && (change->names_both || !change->is_switch_out))
        running = change->next;
    else if (record->type != PERF_RECORD_ITRACE_START)
        return;
    vector_push(&queue_of(indexing, cpu, 0)->switches,
                (struct pt_switch){.time = record->time, .pid = running.pid, .tid = running.tid});
}

/* A sample need not hold its CPU. The ID_INDEX record gives the CPU for each sample id. */
static void index_ids(struct indexing *indexing, struct cursor body)
{
    for (size_t left = cursor_bound(&body, cursor_u64(&body), 4 * sizeof(uint64_t)); left--;) {
        struct words entry = cursor_words(&body, 4);
        map_put(&indexing->cpus, words_at(entry, 0), 0)->value = (uint32_t)words_at(entry, 2) + 1ULL;
    }
}

static void index_sample(struct indexing *indexing, const struct sample *sample)
{
    if (!sample->aux.size)
        return;
    int32_t cpu =
        sample->cpu == NO_CPU ? (int32_t)(map_get(&indexing->cpus, sample->id, 0) - 1) : sample->cpu;
    struct pt_queue *queue = queue_of(indexing, cpu, sample->tid);
    map_put(&indexing->pids, (uint32_t)sample->tid, 0)->value = (uint64_t)(uint32_t)sample->pid + 1;
    pt_streams_add_snapshot(&queue->streams, &(struct auxtrace){.data = sample->aux,
                                                                .tid = sample->tid,
                                                                .cpu = queue->switches.count ? cpu : NO_CPU});
}

static void index_records(struct indexing *indexing)
{
    const struct recording *recording = indexing->trace->recording;
    struct typed_record typed = {0};
    vector_each(run, &recording->runs) {
        for (struct run_reader reader = run_reader_for(recording, run); run_reader_next(&reader, &typed);) {
            if (typed.kind == KIND_SAMPLE)
                index_sample(indexing, &typed.sample);
            else if (typed_record_has_side_band(&typed))
                index_side_band(indexing, &typed);
            else if (reader.raw.type == RECORD_ID_INDEX)
                index_ids(indexing, record_body(&reader.raw, recording->file.events.swapped));
        }
        recording_release_batch(recording, (struct run_batch){.first = run, .end = run + 1});
    }
    vector_each(queue, &indexing->trace->queues) {
        vector_sort_by_key(&queue->switches, time);
        numbers_sort(&queue->losses);
    }
    vector_each(record, &recording->auxtraces) {
        struct pt_queue *queue = queue_of(indexing, record->cpu, record->tid);
        if (indexing->trace->info.snapshot)
            pt_streams_add_snapshot(&queue->streams, record);
        else
            pt_streams_continue(&queue->streams, record, &queue->losses);
    }
}

/* The time of the first timing packet between `start` and `end` or, with `last`, of the last one. */
static uint64_t time_within(struct indexing *indexing, const struct pt_stream *stream, uint64_t start,
                            uint64_t end, bool last)
{
    struct pt_clock clock = {.rates = indexing->trace->rates, .reference = stream->reference};
    struct packet packets[PSB_HEADER_ROOM];
    pt_stream_copy(stream, start, end, &indexing->bytes);
    struct bytes bytes = output_contents(&indexing->bytes);
    for (size_t offset = packets_find_psb(bytes, 0), count;
         (count = packets_decode(bytes, offset, packets, last ? COUNT_OF(packets) : 8));) {
        for (size_t i = 0; i < count && (last || !clock.ticks); i++)
            if (packets[i].type >= PACKET_TSC && packets[i].type <= PACKET_CBR)
                pt_clock_apply(&clock, &packets[i], i && packets[i - 1].type == PACKET_CYC);
        if ((!last && clock.ticks) || packets[count - 1].type == PACKET_BAD)
            break;
        offset = packets[count - 1].end;
    }
    return pt_trace_time(indexing->trace, clock.ticks);
}

/* `*time` is the latest that the queue has reached. */
static void split_stream(struct indexing *indexing, uint32_t queue, const struct pt_stream *stream,
                         uint64_t *time)
{
    struct pt_trace *trace = indexing->trace;
    uint64_t start = 0, released = 0, psb = pt_stream_find_psb(stream, 0);
    do {
        uint64_t own = time_within(indexing, stream, psb, psb + PSB_HEADER_ROOM, false);
        uint64_t end = MIN(pt_stream_find_psb(stream, psb + PIECE_SIZE), start + LARGEST_PIECE);
        if (start && own >= *time)
            vector_last(&trace->pieces)->end_time = own;
        *time = MAX(*time, own);
        vector_push(&trace->pieces, (struct pt_piece){.time = *time,
                                                      .end_time = UINT64_MAX,
                                                      .start = start,
                                                      .end = end,
                                                      .stream = stream,
                                                      .queue = queue});
        if (trace->recording->file.large && end - released >= RELEASED_AT_ONCE) {
            pt_stream_release(stream, released, end);
            released = end;
        }
        start = psb = end;
    } while (start < stream->size);
    uint64_t last = time_within(indexing, stream, vector_last(&trace->pieces)->start, stream->size, true);
    *time = MAX(*time, last);
}

static void split_into_pieces(struct indexing *indexing)
{
    struct pt_trace *trace = indexing->trace;
    struct recording *recording = trace->recording;
    for (uint32_t queue = 0; queue < trace->queues.count; queue++) {
        uint64_t time = 0;
        vector_each(stream, &trace->queues.items[queue].streams) {
            uint64_t known = map_get(&indexing->pids, (uint32_t)stream->tid, 0);
            stream->pid = known ? (int32_t)(known - 1) : stream->tid;
            trace->size += stream->size;
            recording->file.large |= trace->size > RELEASED_AT_ONCE;
            split_stream(indexing, queue, stream, &time);
        }
        recording->last_time = MAX(recording->last_time, time);
    }
    vector_sort_by_key(&trace->pieces, time);
    vector_each(piece, &trace->pieces)
        if (piece->time)
            recording->first_time = MIN(recording->first_time ?: UINT64_MAX, piece->time);
}

struct pt_trace *pt_trace_open(struct recording *recording, struct error *error)
{
    if (!recording_has_pt(recording)) {
        error_set(error, "%s holds no Intel PT trace", recording->file.path);
        error_set_remedy(error, "Record one with: perfglass record -e intel_pt// -- COMMAND");
        return NULL;
    }
    if (!pt_is_decodable()) {
        error_set(error, "this build cannot decode Intel PT: it lacks %s",
                  packets_available() ? "Zydis" : "libipt");
        error_set_remedy(error, "Build perfglass with libipt and Zydis installed, or read the file on a "
                                "machine that has such a build.");
        return NULL;
    }
    struct pt_trace *trace = NEW(struct pt_trace);
    *trace = (struct pt_trace){.recording = recording,
                               .event = recording->file.events.list.items[0],
                               .info = pt_info_read(recording->file.auxtrace_info)};
    vector_each(event, &recording->file.events.list)
        if ((*event)->attr.type == trace->info.pmu_type)
            trace->event = *event;
    read_settings(trace);
    kernel_code_init(&trace->kernel_code, recording);
    recording->decoded_aux = true;
    struct indexing indexing = {.trace = trace};
    index_records(&indexing);
    split_into_pieces(&indexing);
    map_free(&indexing.queues);
    map_free(&indexing.pids);
    map_free(&indexing.cpus);
    output_free(&indexing.bytes);
    return trace;
}

void pt_trace_close(struct pt_trace *trace)
{
    if (!trace)
        return;
    vector_each(queue, &trace->queues) {
        vector_each(stream, &queue->streams)
            vector_free(&stream->parts);
        vector_free(&queue->streams);
        vector_free(&queue->switches);
        vector_free(&queue->losses);
    }
    vector_free(&trace->queues);
    vector_free(&trace->pieces);
    kernel_code_free(&trace->kernel_code);
    free(trace);
}
