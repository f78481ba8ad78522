#include "live/jitter/jitter_file.h"

#include "live/session/host_features.h"

enum { GAP_ID = 1, FACT_ID = 2, FLUSH_SIZE = 1 << 20 };

static void write_entry(void *context, const struct gap *gap, struct bytes entry)
{
    struct jitter_file *file = context;
    struct output *out = &file->writer.records;
    size_t begin = record_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    size_t padded = round_up(entry.size + sizeof(uint32_t), 8) - sizeof(uint32_t);
    file->newest_time = MAX(file->newest_time, gap ? gap->time + gap->ns : 0);
    output_u64(out, gap ? GAP_ID : FACT_ID);
    output_u64(out, 0); /* ip */
    output_u32(out, gap ? (uint32_t)gap->pid : 0);
    output_u32(out, gap ? (uint32_t)gap->tid : 0);
    output_u64(out, gap ? gap->time + gap->ns : file->newest_time);
    output_u32(out, gap ? gap->cpu : 0);
    output_u32(out, 0);
    output_u64(out, gap ? gap->ns : 0);
    output_u32(out, (uint32_t)padded);
    output_bytes(out, entry.data, entry.size);
    output_repeat(out, 0, padded - entry.size);
    record_end(out, begin);
    if (out->size >= FLUSH_SIZE)
        jitter_file_flush(file);
}

static void add_event(struct events *events, const char *name, uint64_t id)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .sample_period = 1,
                                   .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                  PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                                                  PERF_SAMPLE_RAW,
                                   .sample_id_all = true,
                                   .use_clockid = true,
                                   .clockid = CLOCK_MONOTONIC};
    struct event *event = events_add(events, &attr);
    event_set_name(event, name, strlen(name));
    events_add_id(events, event, id);
}

bool jitter_file_open(struct jitter_file *file, const char *path, struct error *error)
{
    struct destination *destination = &file->destination;
    file->journal = (struct journal){.write = write_entry, .context = file};
    add_event(&file->events, GAP_EVENT_NAME, GAP_ID);
    add_event(&file->events, FACT_EVENT_NAME, FACT_ID);
    host_features_describe(&file->features,
                           &(struct sampling_options){.has_clock = true, .clock = CLOCK_MONOTONIC});
    return destination_open(destination, path, DESTINATION_RECORDING, error) &&
           perf_writer_begin(&file->writer, destination->descriptor, destination->wanted_path,
                             destination->is_stream, &file->events, &file->features, error);
}

void jitter_file_flush(struct jitter_file *file)
{
    if (file->destination.path && !*file->failure.message && perf_writer_flush(&file->writer, &file->failure))
        destination_publish(&file->destination, &file->failure);
    file->writer.records.size = 0;
}

bool jitter_file_finish(struct jitter_file *file, text_list *remarks)
{
    if (!file->destination.path)
        return true;
    jitter_file_flush(file);
    bool finished =
        !*file->failure.message && perf_writer_finish(&file->writer, (struct bytes){0}, &file->failure);
    enum run_outcome failure = file->destination.is_published ? RUN_FAILED : RUN_SAVED_NOTHING;
    return destination_settle(&file->destination, finished ? RUN_SUCCEEDED : failure, remarks,
                              &file->failure) &&
           finished;
}

void jitter_file_close(struct jitter_file *file)
{
    output_free(&file->journal.entry);
    perf_writer_free(&file->writer);
    destination_close(&file->destination);
    events_free(&file->events);
    features_free(&file->features);
}
