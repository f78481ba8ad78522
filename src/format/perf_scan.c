/* Implements perf_file_scan, the one pass over all records of a file. */
#include "format/perf_file.h"

#include "base/file.h"
#include "base/input_limits.h"
#include "base/workers.h"
#include "format/sample.h"

#include <zstd.h>

/* These sizes were chosen by judgement, not measured. */
enum {
    /* A run ends after this many samples or bytes. */
    RUN_SAMPLES = 512,
    RUN_BYTES = 1 << 20,
    /* Smaller inputs stay mapped, which saves the next pass its page faults. */
    LARGE_INPUT = 96 << 20,
    RELEASE_STEP = 8 << 20, /* Pages are given back in steps of this size. */
    SWEEP_STEP = 64 << 20,  /* See perf_file_release. */
    UNPACK_BUFFER = 1 << 20,
};
#define LARGEST_UNPACKED (1ULL << 40)

struct scan {
    struct perf_file *file;
    const struct perf_visitor *visitor;
    struct error *error;
    struct bytes segment;
    uint64_t segment_position;
    const uint8_t *released; /* The pages before this have been given back. */
    struct record_run run;
    bool unpacked; /* the segment came out of compressed records */
    ZSTD_DStream *zstd;
    int spool;
    char *unpack_buffer;
    uint64_t packed_size, unpacked_size;
    struct output *appendix; /* A pipe has it in parts. */
};

static uint64_t position_of(const struct scan *scan, const uint8_t *at)
{
    return scan->segment_position + (uint64_t)(at - scan->segment.data);
}

/*
 * A page fault also maps the neighbouring pages, even those that were given back. So after each
 * SWEEP_STEP, earlier pages are given back again.
 */
void perf_file_release(const struct perf_file *file, const uint8_t *start, const uint8_t *end)
{
    if ((uintptr_t)start / SWEEP_STEP != (uintptr_t)end / SWEEP_STEP)
        vector_each(mapping, &file->mappings)
            if ((size_t)(start - mapping->data) < mapping->size)
                start -= MIN((size_t)(start - mapping->data), 4 * SWEEP_STEP);
    file_release(start, end);
}

/* Ends the current run at `end`, and begins the next at `next`. */
static void end_run(struct scan *scan, const uint8_t *end, const uint8_t *next)
{
    scan->run.end = end;
    scan->file->record_counts[PERF_RECORD_SAMPLE] += scan->run.samples;
    if (end > scan->run.start && scan->visitor->run)
        scan->visitor->run(scan->visitor->context, &scan->run);
    scan->run =
        (struct record_run){.start = next, .position = position_of(scan, next), .first_time = UINT64_MAX};
    if (scan->file->large && next - scan->released >= RELEASE_STEP) {
        perf_file_release(scan->file, scan->released, next);
        scan->released = next;
        progress_set((size_t)(next - scan->segment.data), scan->segment.size);
    }
}

static bool unpack(struct scan *scan, struct bytes block)
{
    if (!scan->zstd) {
        scan->file->compressed = true;
        scan->zstd = ZSTD_createDStream();
        scan->unpack_buffer = memory_new(1, UNPACK_BUFFER);
        scan->spool = spool_create(scan->error);
    }
    ZSTD_inBuffer input = {.src = block.data, .size = block.size, .pos = 0};
    for (bool more = scan->spool >= 0; more;) {
        ZSTD_outBuffer output = {.dst = scan->unpack_buffer, .size = UNPACK_BUFFER, .pos = 0};
        size_t before = input.pos, result = ZSTD_decompressStream(scan->zstd, &output, &input);
        scan->packed_size += input.pos - before;
        if (ZSTD_isError(result)) {
            perf_file_note_damage(scan->file, "its compressed records are damaged (%s)",
                                  ZSTD_getErrorName(result));
            break;
        }
        scan->unpacked_size += output.pos;
        if (scan->unpacked_size > LARGEST_UNPACKED ||
            !packing_is_credible(scan->packed_size, scan->unpacked_size))
            return FAIL(scan->error, "%s unpacks to more than 1 TB or %s times its size, which is the limit",
                        scan->file->path, GROUPED(LARGEST_PACKING_RATIO));
        if (!spool_write(scan->spool, output.dst, output.pos, scan->error))
            return false;
        more = input.pos < input.size || output.pos == output.size;
    }
    return scan->spool >= 0;
}

static struct bytes compressed_block(const struct record *record, struct cursor body)
{
    if (record->type == RECORD_COMPRESSED)
        return cursor_rest(&body);
    uint64_t size = cursor_u64(&body);
    return cursor_bytes(&body, MIN(size, cursor_left(&body)));
}

static void read_attr_record(struct events *events, struct cursor body)
{
    struct cursor peek = body;
    cursor_u32(&peek);
    uint32_t size = cursor_u32(&peek) ?: PERF_ATTR_SIZE_VER0;
    struct perf_event_attr attr = attr_read(cursor_narrow(&body, size));
    if (body.failed)
        return;
    struct event *event = events_add(events, &attr);
    while (cursor_left(&body) >= sizeof(uint64_t))
        events_add_id(events, event, cursor_u64(&body));
}

static void read_name_record(struct events *events, const struct record *record, struct cursor body)
{
    uint64_t key = cursor_u64(&body);
    struct event *named = NULL;
    if (record->type == RECORD_EVENT_UPDATE && key == EVENT_UPDATE_NAME)
        named = events_by_id(events, cursor_u64(&body));
    for (size_t i = 0; record->type == RECORD_EVENT_TYPE && !named && i < events->list.count; i++)
        if (!events->list.items[i]->name && events->list.items[i]->attr.config == key)
            named = events->list.items[i];
    struct bytes name = cursor_rest(&body);
    if (named)
        event_set_name(named, (const char *)name.data, name.size);
}

/* Takes the bytes that follow a record without being counted in its size. */
static struct bytes take_payload(struct scan *scan, const struct record *record, struct cursor *stream,
                                 uint64_t size)
{
    if (size > cursor_left(stream))
        perf_file_note_damage(scan->file, "it ends within the data of a %s record",
                              record_type_name(record->type));
    const uint8_t *record_end = stream->at;
    struct bytes payload = cursor_bytes(stream, MIN(size, cursor_left(stream)));
    end_run(scan, record_end, stream->at);
    return payload;
}

static void read_auxtrace(struct scan *scan, const struct record *record, struct cursor body,
                          struct cursor *stream)
{
    struct auxtrace auxtrace = {.data = take_payload(scan, record, stream, cursor_u64(&body))};
    auxtrace.offset = cursor_u64(&body);
    auxtrace.reference = cursor_u64(&body);
    auxtrace.index = (int32_t)cursor_u32(&body);
    auxtrace.tid = (int32_t)cursor_u32(&body);
    auxtrace.cpu = (int32_t)cursor_u32(&body);
    if (scan->visitor->auxtrace)
        scan->visitor->auxtrace(scan->visitor->context, &auxtrace);
}

static void read_tracing_data(struct scan *scan, const struct record *record, struct cursor body,
                              struct cursor *stream)
{
    uint64_t size = cursor_u32(&body);
    /* simpleperf puts the data inside the record, perf behind it. */
    scan->file->features.tracing_data =
        cursor_left(&body) > 8 ? cursor_rest(&body) : take_payload(scan, record, stream, size);
}

static bool read_tool_record(struct scan *scan, const struct record *record, struct cursor *stream)
{
    struct perf_file *file = scan->file;
    struct cursor body = record_body(record, stream->swapped);
    switch (record->type) {
    case RECORD_ATTR:
        if (file->piped && file->events.list.count == MOST_EVENTS)
            return perf_file_refuse_events(file, scan->error);
        if (file->piped)
            read_attr_record(&file->events, body);
        break;
    case RECORD_EVENT_TYPE:
    case RECORD_EVENT_UPDATE:
        read_name_record(&file->events, record, body);
        break;
    case RECORD_TRACING_DATA:
        read_tracing_data(scan, record, body, stream);
        break;
    case RECORD_BUILD_ID:
        features_read_build_id(&file->features, record->misc, body);
        break;
    case RECORD_AUXTRACE_INFO:
        file->auxtrace_type = cursor_u32(&body);
        cursor_u32(&body);
        file->auxtrace_info = body;
        break;
    case RECORD_AUXTRACE:
        if (record->size == AUXTRACE_RECORD_SIZE)
            read_auxtrace(scan, record, body, stream);
        break;
    case RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&body);
        features_read(&file->features, &file->events, feature, body);
        break;
    }
    case RECORD_FINISHED_ROUND:
        if (file->piped && cursor_left(&body))
            output_bytes(scan->appendix, body.at, cursor_left(&body));
        break;
    case RECORD_COMPRESSED:
    case RECORD_COMPRESSED2:
        return scan->unpacked || unpack(scan, compressed_block(record, body));
    default:
        break;
    }
    return true;
}

/*
 * Until an event is declared, a pipe can hold only header records. Some vendors use other type numbers
 * there for records of their own.
 */
static bool is_known(const struct perf_file *file, uint32_t type)
{
    bool is_header = (type >= RECORD_ATTR && type <= RECORD_BUILD_ID) || type == RECORD_FEATURE;
    return record_type_name(type) && (file->events.list.count || is_header);
}

static bool read_other(struct scan *scan, const struct record *record, struct cursor *stream)
{
    bool known = is_known(scan->file, record->type);
    *(known ? &scan->file->record_counts[record->type] : &scan->file->unknown_records) += 1;
    if (scan->visitor->other)
        scan->visitor->other(scan->visitor->context, record, position_of(scan, record->start));
    return !known || record->type < RECORD_ATTR || read_tool_record(scan, record, stream);
}

static void count_for_other_event(struct perf_file *file, const struct event *event)
{
    vector_extend(&file->later_samples, MAX(file->events.list.count, 1));
    file->later_samples.items[event ? event->index : 0]++;
}

uint64_t perf_file_samples_of(const struct perf_file *file, size_t event)
{
    if (event)
        return event < file->later_samples.count ? file->later_samples.items[event] : 0;
    uint64_t rest = file->record_counts[PERF_RECORD_SAMPLE];
    vector_each(count, &file->later_samples)
        rest -= *count;
    return rest;
}

ALWAYS_INLINE bool has_room(const struct record_run *run, const uint8_t *end)
{
    return run->samples < RUN_SAMPLES && end - run->start < RUN_BYTES;
}

ALWAYS_INLINE void count_sample(struct perf_file *file, struct record_run *run, const struct record *record,
                                bool swapped)
{
    const struct event *event = events_of_sample(&file->events, record);
    uint64_t time = event ? sample_peek_time(event, record, swapped) : 0;
    run->first_time = MIN(run->first_time, time);
    run->last_time = MAX(run->last_time, time);
    run->samples++;
    if (UNLIKELY(!event || event->index))
        count_for_other_event(file, event);
}

/*
 * Counts samples into the run, until the run is full or another type of record comes. The scan spends
 * most of its time in this loop.
 */
static void take_samples(struct scan *scan, struct cursor *stream)
{
    struct perf_file *file = scan->file;
    struct record_run run = scan->run;
    struct cursor cursor = *stream;
    const uint8_t *taken = cursor.at;
    for (struct record record;
         has_room(&run, taken) && record_next(&cursor, &record) && record.type == PERF_RECORD_SAMPLE;
         taken = cursor.at) {
        record_prefetch_next(&record);
        count_sample(file, &run, &record, cursor.swapped);
    }
    scan->run = run;
    stream->at = taken;
}

static bool scan_records(struct scan *scan)
{
    struct cursor stream = cursor_over(scan->segment, scan->file->events.swapped);
    scan->released = scan->run.start = stream.at;
    end_run(scan, stream.at, stream.at);
    for (;;) {
        take_samples(scan, &stream);
        if (!has_room(&scan->run, stream.at)) {
            end_run(scan, stream.at, stream.at);
            continue;
        }
        struct record record;
        if (!record_next(&stream, &record))
            break;
        scan->run.has_other_records = true;
        if (!read_other(scan, &record, &stream))
            return false;
    }
    end_run(scan, stream.at, stream.at);
    if (cursor_left(&stream))
        perf_file_note_damage(scan->file, "its records end in %s truncated or damaged byte%s",
                              GROUPED(cursor_left(&stream)), PLURAL(cursor_left(&stream)));
    return true;
}

static bool scan_segment(struct scan *scan, struct bytes segment, bool unpacked)
{
    scan->segment_position += scan->segment.size;
    scan->segment = segment;
    scan->unpacked = unpacked;
    scan->file->large |= scan->segment_position + segment.size > LARGE_INPUT;
    return !segment.size || scan_records(scan);
}

/* All compressed records of one segment form one stream, in which records span blocks. */
static bool scan_with_unpacking(struct scan *scan, struct bytes segment)
{
    bool scanned = scan_segment(scan, segment, false);
    if (!scan->zstd)
        return scanned;
    struct bytes unpacked = {0};
    scanned = scanned && spool_map(scan->spool, &unpacked, scan->error);
    vector_push(&scan->file->mappings, unpacked);
    descriptor_close(&scan->spool);
    free(scan->unpack_buffer);
    ZSTD_freeDStream(scan->zstd);
    scan->zstd = NULL;
    return scanned && scan_segment(scan, unpacked, true);
}

bool perf_file_scan(struct perf_file *file, const struct perf_visitor *visitor, struct error *error)
{
    AUTO_OUTPUT struct output appendix = {0};
    struct scan scan = {.file = file,
                        .visitor = visitor,
                        .appendix = &appendix,
                        .error = error,
                        .segment_position = file->piped ? 16 : file->data_offset};
    vector_each(segment, &file->segments)
        if (!scan_with_unpacking(&scan, *segment))
            return false;
    if (appendix.size)
        perf_file_read_appendix(file, output_contents(&appendix));
    if (!file->events.list.count)
        return FAIL(error, "%s is truncated or damaged: it declares no events", file->path);
    return true;
}
