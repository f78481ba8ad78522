#include "view/file/file_summary.h"

#include "base/text.h"
#include "view/file/record_text.h"

#include <inttypes.h>

static void put_hex_line(struct output *out, const char *label, size_t index, uint64_t value)
{
    output_text(out, label);
    output_decimal(out, index, 3, ' ');
    output_text(out, ": ");
    size_t start = out->size;
    output_hex(out, value, 16);
    for (; out->data[start] == ' '; start++)
        out->data[start] = '0';
}

static void dump_sample(const struct recording *recording, const struct record *record,
                        const struct sample *sample, struct output *out)
{
    output_format(out,
                  "PERF_RECORD_SAMPLE(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64 " addr: %#" PRIx64
                  "\n... event: ",
                  record->misc, sample->pid, sample->tid, sample->ip, sample->period, sample->address);
    output_printable(out, sample->event->name);
    if (sample->callchain.count)
        output_format(out, "\n... FP chain: nr:%u", sample->callchain.count);
    for (size_t i = 0; i < sample->callchain.count; i++)
        put_hex_line(out, "\n.....", i, words_at(sample->callchain, i));
    if (sample->branches.count)
        output_format(out, "\n... branch stack: nr:%zu", sample_branch_count(sample));
    for (size_t i = 0; i < sample_branch_count(sample); i++) {
        put_hex_line(out, "\n.....", i, sample_branch(sample, i).from);
        output_format(out, " -> %016" PRIx64, sample_branch(sample, i).to);
    }
    for (size_t i = 0; i < sample->counters.count; i++)
        output_format(out, "\n..... id %016" PRIx64 ", value %016" PRIx64, counter_id(&sample->counters, i),
                      counter_value(&sample->counters, i));
    if (sample->user_registers.mask) {
        output_text(out, "\n... user regs:");
        record_text_registers(&sample->user_registers, recording->file.features.arch, out);
    }
    if (sample->stack.size)
        output_format(out, "\n... ustack: size %zu", sample->stack.size);
    if (sample->raw.size)
        output_format(out, "\n... raw: size %zu", sample->raw.size);
    if (sample->data_source)
        output_format(out, "\n... data_src: 0x%" PRIx64 ", weight: %" PRIu64, sample->data_source,
                      sample->weight);
}

static void dump_start(struct output *out, int32_t cpu, uint64_t time, const struct record *record,
                       uint64_t position)
{
    if (cpu != NO_CPU) {
        output_signed(out, cpu, 0);
        output_char(out, ' ');
    }
    output_decimal(out, time, 0, ' ');
    output_text(out, " 0x");
    output_hex(out, position, 0);
    output_text(out, " [0x");
    output_hex(out, record->size, 0);
    output_text(out, "]: ");
}

struct dumping {
    const struct recording *recording;
    run_batches batches;
    struct ordered_writer writer;
    struct output texts[MOST_WORKERS];
    _Atomic uint64_t malformed;
};

static void dump_record(struct dumping *dumping, const struct record *raw, uint64_t position,
                        const struct typed_record *record, struct output *out)
{
    if (record->kind == KIND_SAMPLE) {
        dump_start(out, record->sample.cpu, record->sample.time, raw, position);
        dump_sample(dumping->recording, raw, &record->sample, out);
    } else if (record->kind == KIND_DAMAGED_SAMPLE) {
        dumping->malformed++;
        dump_start(out, NO_CPU, 0, raw, position);
        output_text(out, "PERF_RECORD_SAMPLE, damaged");
    } else {
        dump_start(out, record->side_band.cpu, record->side_band.time, raw, position);
        record_text_side_band(record, out);
        if (!record_type_name(record->side_band.type))
            output_format(out, " type %u", raw->type);
    }
    output_text(out, "\n\n");
}

static void dump_batch(void *context, unsigned worker, size_t index)
{
    struct dumping *dumping = context;
    struct run_batch batch = dumping->batches.items[index];
    struct output out = dumping->texts[worker];
    struct typed_record record = {0};
    for (const struct record_run *run = batch.first; run < batch.end && !dumping->writer.failure; run++) {
        for (struct run_reader reader = run_reader_for(dumping->recording, run);
             run_reader_next(&reader, &record);)
            dump_record(dumping, &reader.raw, run_position(run, &reader.raw), &record, &out);
        ordered_spill(&dumping->writer, index, &out);
    }
    recording_release_batch(dumping->recording, batch);
    ordered_write(&dumping->writer, index, &out, true);
    dumping->texts[worker] = out;
}

void file_dump_records(const struct recording *recording, uint64_t *malformed, struct sink *sink)
{
    struct dumping dumping = {.recording = recording, .writer = {.descriptor = sink->descriptor}};
    sink_flush(sink);
    recording_batches(recording, &dumping.batches);
    workers_run(dumping.batches.count, dump_batch, &dumping);
    for (size_t i = 0; i < MOST_WORKERS; i++)
        output_free(&dumping.texts[i]);
    vector_free(&dumping.batches);
    sink->failure = sink->failure ?: dumping.writer.failure;
    *malformed = dumping.malformed;
}

struct sample_tally file_tally(const struct perf_file *file)
{
    struct sample_tally tally = {0};
    uint64_t about_waits = 0;
    vector_each(event, &file->events.list) {
        uint64_t samples = perf_file_samples_of(file, (*event)->index);
        about_waits += (*event)->describes_waits ? samples : 0;
        if ((*event)->describes_waits)
            continue;
        /* The samples are not read, so only a timer's periods are known. */
        sample_tally_count_many(
            &tally, *event, NO_TASK,
            (struct event_samples){.samples = samples, .period = samples * (*event)->timer_period});
    }
    tally.malformed = file->record_counts[PERF_RECORD_SAMPLE] - tally.samples - about_waits;
    return tally;
}

static uint64_t total_records(const struct perf_file *file)
{
    uint64_t total = file->unknown_records;
    for (size_t type = 0; type < RECORD_TYPE_LIMIT; type++)
        total += file->record_counts[type];
    return total;
}

static void print_count(struct sink *sink, const char *name, uint64_t count, uint64_t total)
{
    if (!count)
        return;
    output_format(&sink->out, "%16s events: %10" PRIu64, name, count);
    if (total)
        output_format(&sink->out, "  (%4.1f%%)", percent_of((double)count, (double)total));
    output_char(&sink->out, '\n');
}

void file_stats_print(const struct recording *recording, struct sink *sink)
{
    const struct perf_file *file = &recording->file;
    uint64_t total = total_records(file);
    output_format(&sink->out, "\nAggregated stats:\n%16s events: %10" PRIu64 "\n", "TOTAL", total);
    for (uint32_t type = 0; type < RECORD_TYPE_LIMIT; type++)
        print_count(sink, record_type_name(type), file->record_counts[type], total);
    print_count(sink, "UNKNOWN", file->unknown_records, total);
    for (size_t i = 0; i < file->events.list.count; i++) {
        size_t start = sink->out.size;
        output_printable(&sink->out, file->events.list.items[i]->name);
        output_text(&sink->out, " stats:\n");
        size_t heading_end = sink->out.size;
        print_count(sink, "SAMPLE", perf_file_samples_of(file, i), 0);
        print_count(sink, "LOST_SAMPLES", record_tally_of_event(&recording->tally, i).lost_samples, 0);
        if (sink->out.size == heading_end)
            sink->out.size = start;
    }
}

void file_stats_to_json(const struct recording *recording, struct json *json)
{
    const struct perf_file *file = &recording->file;
    json_open_object(json, "records");
    json_number(json, "TOTAL", total_records(file));
    for (uint32_t type = 0; type < RECORD_TYPE_LIMIT; type++)
        if (file->record_counts[type])
            json_number(json, record_type_name(type), file->record_counts[type]);
    json_number(json, "UNKNOWN", file->unknown_records);
    json_close_object(json);
    json_open_array(json, "events");
    for (size_t i = 0; i < file->events.list.count; i++) {
        json_open_object(json, NULL);
        json_text(json, "name", file->events.list.items[i]->name);
        json_number(json, "samples", perf_file_samples_of(file, i));
        json_number(json, "lost_samples", record_tally_of_event(&recording->tally, i).lost_samples);
        json_number(json, "throttles", record_tally_of_event(&recording->tally, i).throttles);
        json_number(json, "unthrottles", record_tally_of_event(&recording->tally, i).unthrottles);
        json_close_object(json);
    }
    json_close_array(json);
}
