#include "format/perf_writer.h"

#include "format/appendix.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>

enum { HEADER_SIZE = 104, SECTION_SIZE = 16 };

static bool failed(const struct perf_writer *writer, struct error *error)
{
    return FAIL(error, "cannot write %s: %m", writer->path);
}

static void append_header(const struct perf_writer *writer, uint64_t feature_bits, struct output *out)
{
    uint64_t attr_size = writer->events->list.items[0]->attr.size + SECTION_SIZE;
    uint64_t fields[] = {
        HEADER_SIZE,         attr_size,         writer->attrs_offset, attr_size * writer->events->list.count,
        writer->data_offset, writer->data_size, [8] = feature_bits,   [11] = 0};
    output_text(out, "PERFILE2");
    output_bytes(out, fields, sizeof fields);
}

static bool update_header(const struct perf_writer *writer, uint64_t feature_bits, struct error *error)
{
    AUTO_OUTPUT struct output header = {0};
    append_header(writer, feature_bits, &header);
    return writer->piped || pwrite(writer->descriptor, header.data, header.size, 0) == (ssize_t)header.size ||
           failed(writer, error);
}

static void append_file_start(struct perf_writer *writer, struct output *out)
{
    const struct events *events = writer->events;
    writer->attrs_offset = HEADER_SIZE + events->by_id.count * sizeof(uint64_t);
    writer->data_offset = writer->attrs_offset + APPENDIX_MAGIC_SIZE +
                          events->list.count * (events->list.items[0]->attr.size + SECTION_SIZE);
    append_header(writer, 0, out);
    vector_each(event, &events->list)
        output_bytes(out, (*event)->ids.items, (*event)->ids.count * sizeof(uint64_t));
    uint64_t ids_offset = HEADER_SIZE;
    vector_each(event, &events->list) {
        output_bytes(out, &(*event)->attr, (*event)->attr.size);
        output_u64(out, ids_offset);
        output_u64(out, (*event)->ids.count * sizeof(uint64_t));
        ids_offset += (*event)->ids.count * sizeof(uint64_t);
    }
    /* This makes our reader expect an appendix, so that it notices when the appendix is missing. */
    output_bytes(out, APPENDIX_MAGIC, APPENDIX_MAGIC_SIZE);
}

static void append_pipe_feature(const struct perf_writer *writer, enum feature feature, struct output *out)
{
    size_t begin = record_begin(out, RECORD_FEATURE, 0);
    output_u64(out, feature);
    bool present = features_write(writer->features, writer->events, feature, out);
    output_repeat(out, 0, -(out->size - begin) % 8);
    if (present && out->size - begin <= RECORD_LARGEST)
        record_end(out, begin);
    else
        out->size = begin;
}

static bool append_pipe_start(const struct perf_writer *writer, struct output *out, struct error *error)
{
    output_text(out, "PERFILE2");
    output_u64(out, 16);
    vector_each(event, &writer->events->list) {
        size_t begin = record_begin(out, RECORD_ATTR, 0);
        output_bytes(out, &(*event)->attr, (*event)->attr.size);
        output_bytes(out, (*event)->ids.items, (*event)->ids.count * sizeof(uint64_t));
        if (out->size - begin > RECORD_LARGEST && writer->events->list.count > 1)
            return FAIL(error, "a pipe cannot describe several events on this many threads; write to a file");
        out->size = MIN(out->size, begin + RECORD_LARGEST);
        record_end(out, begin);
    }
    for (enum feature feature = FEATURE_HOSTNAME; feature <= FEATURE_CLOCK_DATA; feature++)
        append_pipe_feature(writer, feature, out);
    struct bytes tracing = writer->features->tracing_data;
    if (tracing.size) {
        size_t begin = record_begin(out, RECORD_TRACING_DATA, 0);
        output_u32(out, (uint32_t)round_up(tracing.size, 8));
        output_u32(out, 0);
        record_end(out, begin);
        output_bytes(out, tracing.data, tracing.size);
        output_repeat(out, 0, -tracing.size % 8);
    }
    return true;
}

/* The names are written as records too, so that a file that is never finished still has them. */
static void append_event_names(const struct events *events, struct output *out)
{
    vector_each(event, &events->list) {
        size_t begin = record_begin(out, RECORD_EVENT_UPDATE, 0);
        output_u64(out, EVENT_UPDATE_NAME);
        output_u64(out, (*event)->ids.items[0]);
        record_add_text(out, (*event)->name);
        record_end(out, begin);
    }
}

/* The size of the whole records at the start of `written`. Notes whether there is a sample among them. */
static size_t measure_whole_records(struct perf_writer *writer, struct bytes written)
{
    size_t size = 0;
    struct cursor cursor = cursor_over(written, false);
    for (struct record record; record_next(&cursor, &record) && record.type != RECORD_AUXTRACE;
         size += record.size)
        writer->holds_samples |= record.type == PERF_RECORD_SAMPLE || record.type == RECORD_COMPRESSED;
    return size;
}

/* When the disk fills up, the records that still fitted become part of the file. Preserves errno. */
static void keep_what_fitted(struct perf_writer *writer, struct bytes records)
{
    int cause = errno;
    off_t end = writer->piped ? -1 : lseek(writer->descriptor, 0, SEEK_CUR);
    if (end >= 0) {
        records.size =
            MIN(records.size, subtract_saturating((uint64_t)end, writer->data_offset + writer->data_size));
        writer->data_size += measure_whole_records(writer, records);
        update_header(writer, 0, &(struct error){0});
    }
    errno = cause;
}

static bool write_records(struct perf_writer *writer, struct output *records, struct error *error)
{
    struct bytes contents = output_contents(records);
    if (!output_drain(records, writer->descriptor)) {
        keep_what_fitted(writer, contents);
        return failed(writer, error);
    }
    if (!writer->holds_samples)
        measure_whole_records(writer, contents);
    writer->data_size += contents.size;
    return update_header(writer, 0, error);
}

bool perf_writer_begin(struct perf_writer *writer, int descriptor, const char *path, bool piped,
                       struct events *events, const struct features *features, struct error *error)
{
    *writer = (struct perf_writer){
        .descriptor = descriptor, .path = path, .piped = piped, .events = events, .features = features};
    uint32_t attr_size = 0;
    vector_each(event, &events->list)
        attr_size = MAX(attr_size, attr_smallest_size(&(*event)->attr));
    vector_each(event, &events->list)
        (*event)->attr.size = attr_size;
    if (features->compression_level) {
        writer->zstd = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, features->compression_level);
    }
    AUTO_OUTPUT struct output start = {0};
    if (!piped)
        append_file_start(writer, &start);
    else if (!append_pipe_start(writer, &start, error))
        return false;
    if (!output_drain(&start, descriptor))
        return failed(writer, error);
    append_event_names(events, &start);
    return write_records(writer, &start, error);
}

static void pack_records(struct perf_writer *writer)
{
    for (size_t done = 0; done < writer->records.size; done += COMPRESSED_BLOCK) {
        size_t begin = record_begin(&writer->packed, RECORD_COMPRESSED, 0);
        size_t room = RECORD_LARGEST - RECORD_HEADER_SIZE;
        ZSTD_inBuffer input = {.src = writer->records.data + done,
                               .size = MIN(writer->records.size - done, COMPRESSED_BLOCK),
                               .pos = 0};
        ZSTD_outBuffer output = {.dst = output_room(&writer->packed, room), .size = room, .pos = 0};
        ZSTD_compressStream2(writer->zstd, &output, &input, ZSTD_e_flush);
        writer->packed.size += output.pos;
        record_end(&writer->packed, begin);
    }
    writer->records.size = 0;
}

bool perf_writer_flush(struct perf_writer *writer, struct error *error)
{
    if (!writer->records.size)
        return true;
    if (writer->zstd)
        pack_records(writer);
    struct output *ready = writer->zstd ? &writer->packed : &writer->records;
    record_end(ready, record_begin(ready, RECORD_FINISHED_ROUND, 0));
    return write_records(writer, ready, error);
}

bool perf_writer_add_payload(struct perf_writer *writer, struct bytes record, struct bytes payload,
                             struct error *error)
{
    if (!perf_writer_flush(writer, error))
        return false;
    vector_push(&writer->payloads, writer->data_offset + writer->data_size);
    vector_push(&writer->payloads, record.size);
    output_bytes(&writer->packed, record.data, record.size);
    output_bytes(&writer->packed, payload.data, payload.size);
    return write_records(writer, &writer->packed, error);
}

/*
 * The AUXTRACE section is an index of the trace data. With it, perf finds the whole trace before it reads
 * the first context switch.
 */
static bool append_section(const struct perf_writer *writer, enum feature feature, struct output *out)
{
    if (feature != FEATURE_AUXTRACE || !writer->payloads.count)
        return features_write(writer->features, writer->events, feature, out);
    output_u64(out, writer->payloads.count / 2);
    output_bytes(out, writer->payloads.items, writer->payloads.count * sizeof(uint64_t));
    return true;
}

/*
 * The pipe format allows nothing after the records. So the appendix is divided among the bodies of
 * FINISHED_ROUND records, which perf ignores.
 */
static bool write_appendix_records(struct perf_writer *writer, struct bytes blocks, struct error *error)
{
    const size_t largest_body = (RECORD_LARGEST - RECORD_HEADER_SIZE) / 8 * 8;
    AUTO_OUTPUT struct output appendix = {0};
    AUTO_OUTPUT struct output records = {0};
    appendix_write(&appendix, blocks);
    output_repeat(&appendix, 0, -appendix.size % 8);
    for (size_t done = 0; done < appendix.size; done += largest_body) {
        size_t begin = record_begin(&records, RECORD_FINISHED_ROUND, 0);
        output_bytes(&records, appendix.data + done, MIN(appendix.size - done, largest_body));
        record_end(&records, begin);
    }
    return write_records(writer, &records, error);
}

bool perf_writer_finish(struct perf_writer *writer, struct bytes blocks, struct error *error)
{
    if (!perf_writer_flush(writer, error))
        return false;
    if (writer->piped)
        return write_appendix_records(writer, blocks, error);
    AUTO_OUTPUT struct output sections = {0};
    AUTO_VECTOR u64_vector table = {0};
    uint64_t bits = 0;
    for (enum feature feature = FEATURE_TRACING_DATA; feature <= FEATURE_CLOCK_DATA; feature++) {
        size_t start = sections.size;
        if (!append_section(writer, feature, &sections))
            continue;
        bits |= 1ULL << feature;
        vector_push(&table, start);
        vector_push(&table, sections.size - start);
    }
    size_t table_size = table.count * sizeof(uint64_t);
    for (size_t i = 0; i < table.count; i += 2)
        table.items[i] += writer->data_offset + writer->data_size + table_size;
    appendix_write(&sections, blocks);
    if (!write_all(writer->descriptor, table.items, table_size) ||
        !output_drain(&sections, writer->descriptor))
        return failed(writer, error);
    return update_header(writer, bits, error);
}

void perf_writer_free(struct perf_writer *writer)
{
    ZSTD_freeCCtx(writer->zstd);
    output_free(&writer->records);
    output_free(&writer->packed);
    vector_free(&writer->payloads);
    *writer = (struct perf_writer){0};
}
