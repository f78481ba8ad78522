/* Reads a trace.dat as a source of calls, by merging the records of all CPUs in time order. */
#include "base/file.h"
#include "base/workers.h"
#include "trace/ftrace/function_graph.h"
#include "trace/ftrace/start_order.h"

/* These values were chosen by judgement, not measured. */
enum {
    PROBED_RECORDS = 1 << 16, /* how many records of each CPU are searched for an entry */
    RELEASE_EVERY = 1 << 16,  /* the number of records after which memory is given back */
    READ_AHEAD = 16 << 20,    /* the bytes that are decompressed ahead, for all CPUs together */
};

struct graph_dat {
    struct call_source source;
    struct dat_decoder decoder;
    bool are_mapped, has_only_exits;
};

struct cpu_reader {
    struct trace_pages pages;
    const uint8_t *released;
};

struct dat_run {
    struct graph_dat *dat;
    struct kernel_calls calls;
    VECTOR(struct cpu_reader) readers;
    VECTOR(struct trace_pages *) heap; /* those that have a record, earliest first */
    struct start_order by_start;       /* if there are only exits */
    bool wants_text, damaged;
};

ALWAYS_INLINE bool comes_before(const struct trace_pages *a, const struct trace_pages *b)
{
    return a->time < b->time || (a->time == b->time && a < b);
}

ALWAYS_INLINE void sift_down(struct dat_run *run, size_t at)
{
    struct trace_pages **heap = run->heap.items;
    for (size_t child; (child = 2 * at + 1) < run->heap.count; at = child) {
        child += child + 1 < run->heap.count && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], heap[at]))
            return;
        SWAP(heap[child], heap[at]);
    }
}

ALWAYS_INLINE bool step(struct dat_run *run, struct trace_pages *reader)
{
    bool has_record = trace_pages_next(reader);
    run->calls.cpus_losing += has_record && reader->follows_loss;
    return has_record;
}

static void open_readers(struct dat_run *run)
{
    const struct trace_dat *file = &run->dat->decoder.file;
    vector_extend(&run->readers, file->buffers.count);
    for (size_t i = 0; i < file->buffers.count; i++) {
        struct cpu_reader *reader = &run->readers.items[i];
        trace_pages_open(&reader->pages, &file->buffers.items[i],
                         MIN(READ_AHEAD / file->buffers.count, READ_AHEAD / 16));
        reader->released = file->buffers.items[i].data.data;
        if (step(run, &reader->pages))
            vector_push(&run->heap, &reader->pages);
    }
    for (size_t i = run->heap.count / 2; i--;)
        sift_down(run, i);
}

static void release_behind(struct dat_run *run)
{
    size_t done = 0, total = 0;
    vector_each(reader, &run->readers) {
        const uint8_t *position = trace_pages_position(&reader->pages);
        done += (size_t)(position - reader->pages.buffer->data.data);
        total += reader->pages.buffer->data.size;
        if (run->dat->are_mapped &&
            (size_t)(position - reader->released) > RELEASE_STEP / run->readers.count) {
            file_release(reader->released, position);
            reader->released = position;
        }
    }
    progress_set(done, total);
}

static void report_loss(struct dat_run *run, struct trace_pages *reader)
{
    int cpu = (int16_t)reader->buffer->cpu;
    if (run->dat->has_only_exits)
        start_order_add_loss(&run->by_start, reader->time, cpu, reader->lost);
    else
        kernel_calls_lost(&run->calls, cpu, reader->lost);
    run->calls.cpus_losing--;
    reader->follows_loss = false;
    reader->lost = 0;
}

/* Takes the reader's record, and the next too if the two make a leaf. False if it has no more. */
ALWAYS_INLINE bool take_record(struct dat_run *run, struct trace_pages *reader)
{
    struct dat_decoder *decoder = &run->dat->decoder;
    struct dat_record decoded;
    uint64_t order = reader->time;
    if (UNLIKELY(reader->follows_loss))
        report_loss(run, reader);
    bool is_whole = dat_decode(decoder, reader, run->wants_text, &decoded), has_more = step(run, reader);
    if (is_whole && has_more && decoded.record.kind == RECORD_ENTER &&
        dat_join_leaf(decoder, reader, run->wants_text, &decoded))
        has_more = step(run, reader);
    if (UNLIKELY(!is_whole))
        run->damaged = true;
    else if (UNLIKELY(run->dat->has_only_exits))
        start_order_add(&run->by_start, order, &decoded);
    else
        kernel_calls_add(&run->calls, &decoded.record);
    return has_more;
}

static void fill_account(struct dat_run *run)
{
    struct call_source *source = &run->dat->source;
    const struct dat_decoder *decoder = &run->dat->decoder;
    source->account.lost = MAX(source->account.lost, decoder->file.overruns);
    source->account.damaged = run->damaged || decoder->file.truncated;
    if (source->account.damaged)
        call_source_note(source, "The file is truncated or damaged. All complete records were read.");
    if (decoder->unnamed)
        call_source_note(source,
                         "The file's symbols have no name for %s address%s. If no address has a name, the "
                         "recorder could not read /proc/kallsyms: see kernel.kptr_restrict.",
                         GROUPED(decoder->unnamed), decoder->unnamed == 1 ? "" : "es");
    if (decoder->file.clock_counts && !decoder->file.time_multiplier)
        call_source_note(source, "The trace clock does not count nanoseconds, so only durations are shown.");
}

static void read_records(struct dat_run *run)
{
    open_readers(run);
    for (size_t taken = 1; run->heap.count && !kernel_calls_stopped(&run->calls); taken++) {
        if (!take_record(run, run->heap.items[0]))
            run->heap.items[0] = run->heap.items[--run->heap.count];
        sift_down(run, 0);
        if (UNLIKELY(taken % RELEASE_EVERY == 0))
            release_behind(run);
    }
    vector_each(reader, &run->readers) {
        run->damaged |= reader->pages.damaged;
        trace_pages_close(&reader->pages);
    }
    vector_free(&run->readers);
    vector_free(&run->heap);
}

static void run_dat(struct call_source *source, const struct call_consumer *consumer)
{
    struct dat_run run = {.dat = (struct graph_dat *)source};
    kernel_calls_begin(&run.calls, source, consumer);
    if (run.dat->has_only_exits) {
        read_records(&run);
        start_order_begin_second_pass(&run.by_start, &run.calls);
    }
    run.wants_text = consumer->wants_text;
    read_records(&run);
    if (run.dat->has_only_exits)
        start_order_end(&run.by_start);
    kernel_calls_end(&run.calls);
    fill_account(&run);
}

/* With tracing_thresh set, the kernel records no entries. See start_order.h. */
static bool has_only_exits(struct dat_decoder *decoder)
{
    size_t kinds[RECORD_TRACEPOINT + 1] = {0};
    vector_each(buffer, &decoder->file.buffers) {
        struct trace_pages reader;
        struct dat_record decoded;
        trace_pages_open(&reader, buffer, 0);
        for (size_t i = 0; i < PROBED_RECORDS && !kinds[RECORD_ENTER] && trace_pages_next(&reader); i++)
            if (dat_decode(decoder, &reader, false, &decoded))
                kinds[decoded.record.kind]++;
        trace_pages_close(&reader);
    }
    return kinds[RECORD_EXIT] && !kinds[RECORD_ENTER] && !decoder->file.clock_counts;
}

static void release_dat(struct call_source *source)
{
    dat_decoder_free(&((struct graph_dat *)source)->decoder);
}

struct call_source *graph_dat_open(struct bytes contents, bool are_mapped, struct error *error)
{
    struct graph_dat *dat = call_source_new(sizeof *dat);
    struct call_source *source = &dat->source;
    source->run = run_dat;
    source->release = release_dat;
    dat->are_mapped = are_mapped;
    if (!trace_dat_open(&dat->decoder.file, contents, error)) {
        call_source_free(&source);
        return NULL;
    }
    dat_decoder_prepare(&dat->decoder, source);
    dat->has_only_exits = has_only_exits(&dat->decoder);
    return source;
}
