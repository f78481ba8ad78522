#include "live/pt/trace_rings.h"

#include "kernel/events/intel_pt.h"
#include "kernel/events/pmu.h"
#include "kernel/events/refusal.h"
#include "live/pt/address_filter.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* These sizes were chosen by judgement. */
enum {
    USUAL_SNAPSHOT = 4 << 20,        /* The default size of one AUX buffer with --snapshot. */
    USUAL_BUFFER = 32 << 20,         /* The default size otherwise. */
    SMALLEST_CHOSEN = 64 << 10,      /* A limit on locked memory shrinks them no further than this. */
    ALL_CHOSEN = 1 << 30,            /* The most for the buffers of all CPUs together. */
    LARGEST_RECORD_RING = 256 << 10, /* The most for the ordinary ring beside each buffer. */
};

static size_t choose_size(bool snapshot)
{
    size_t size = snapshot ? USUAL_SNAPSHOT : USUAL_BUFFER;
    size_t share = MIN(ring_budget() / 2, ALL_CHOSEN) / (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    while (size > share && size > SMALLEST_CHOSEN)
        size /= 2;
    return size;
}

static bool resolve_filter(struct event_spec *spec, struct error *error)
{
    uint64_t clauses = 1, most = intel_pt_number("nr_addr_filters");
    char *filter = address_filter_resolve(spec->filter, error);
    if (!filter)
        return false;
    free(spec->filter);
    spec->filter = filter;
    for (const char *at = filter; (at = strchr(at, ',')); at++)
        clauses++;
    return clauses <= most || FAIL(error, "--filter: this CPU has %s address filter%s, not %s", GROUPED(most),
                                   PLURAL(most), GROUPED(clauses));
}

bool trace_rings_plan(struct sampling_options *options, struct error *error)
{
    struct event_spec *traced = NULL;
    vector_each(spec, &options->events) {
        if (spec->has_own_ring && traced)
            return FAIL_USAGE(error, "a CPU makes one Intel PT trace at a time: give one intel_pt event");
        traced = spec->has_own_ring ? spec : traced;
    }
    if (!traced)
        return (!options->trace_snapshots && !options->trace_per_thread) ||
               FAIL_USAGE(
                   error,
                   options->trace_snapshots
                       ? "--snapshot needs -e intel_pt//; for samples, the flight recorder is --overwrite"
                       : "--per-thread needs -e intel_pt//");
    if (options->has_clock)
        return FAIL_USAGE(error,
                          "-k cannot be combined with Intel PT, whose times are on the kernel's own clock");
    const struct target_options *target = &options->target;
    if (options->trace_per_thread && (target->all_cpus || target->cpus.count || target->cgroup))
        return FAIL_USAGE(error, "--per-thread cannot be combined with -a, -C or -G");
    traced->per_thread = options->trace_per_thread;
    options->target.no_inherit |= traced->per_thread;
    options->switch_events |= !traced->per_thread;
    options->trace_snapshots |= options->overwrite;
    options->aux_size = options->aux_size ?: choose_size(options->trace_snapshots);
    return !traced->filter || resolve_filter(traced, error);
}

static bool add_ring(struct trace_rings *trace, int descriptor, int32_t tid, int32_t cpu, struct error *error)
{
    struct session *session = trace->session;
    size_t size = session->options->aux_size;
    struct trace_ring *ring = vector_push(
        &trace->rings,
        (struct trace_ring){
            .aux = {.records = {.descriptor = descriptor}}, .tid = tid, .cpu = cpu, .watched = descriptor});
    size_t record_size = MIN(MAX(size / 8, (size_t)sysconf(_SC_PAGESIZE)), LARGEST_RECORD_RING);
    if (ring_map(&ring->aux.records, record_size, false) &&
        aux_ring_map(&ring->aux, size, session->options->trace_snapshots))
        return true;
    return ring_explain_failure("the trace buffers (-m ,SIZE sets their size)", size + record_size,
                                cpu == NO_CPU ? session->target.threads.count : session->target.cpus.count,
                                errno, error);
}

/* On each CPU, the first thread's event owns the buffer and the others write into it. */
static bool map_rings(struct trace_rings *trace, bool per_thread, struct error *error)
{
    const struct target *target = &trace->session->target;
    const int *descriptors = trace->session->set.descriptors.items[trace->event].items;
    for (size_t column = 0; column < target->cpus.count; column++) {
        int owner = -1;
        for (size_t i = 0; i < target->threads.count; i++) {
            int descriptor = descriptors[i * target->cpus.count + column];
            if (descriptor >= 0 && owner >= 0 && ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, owner) != 0)
                return FAIL(error, "cannot join the threads' traces on CPU %d: %m",
                            target->cpus.items[column]);
            if (descriptor < 0 || owner >= 0)
                continue;
            if (!add_ring(trace, descriptor, target->threads.items[i].tid,
                          per_thread ? NO_CPU : target->cpus.items[column], error))
                return false;
            owner = per_thread ? -1 : descriptor;
        }
    }
    return true;
}

static void read_time_conversion(const volatile struct perf_event_mmap_page *page, struct pt_info *info)
{
    uint32_t sequence;
    do {
        sequence = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
        info->time_shift = page->time_shift;
        info->time_multiplier = page->time_mult;
        info->time_zero = page->time_zero;
        info->has_time_zero = page->cap_user_time_zero;
    } while (sequence != page->lock || sequence & 1);
}

static uint64_t switches_of(const struct event_spec *spec, const struct target *target)
{
    if (spec->per_thread)
        return SWITCHES_NONE;
    return target->system_wide ? SWITCHES_OF_CPUS : SWITCHES_OF_TASKS;
}

static struct pt_info describe(const struct trace_rings *trace, const struct event_spec *spec)
{
    const struct session *session = trace->session;
    AUTO_FREE char *ratio = pmu_text(INTEL_PT, "tsc_art_ratio");
    const char *colon = ratio ? strchr(ratio, ':') : NULL;
    struct pt_info info = {.pmu_type = spec->attr.type,
                           .tsc_mask = pmu_term_mask(INTEL_PT, "tsc"),
                           .noretcomp_mask = pmu_term_mask(INTEL_PT, "noretcomp"),
                           .switches = switches_of(spec, &session->target),
                           .snapshot = session->options->trace_snapshots,
                           .per_cpu = !spec->per_thread,
                           .mtc_mask = pmu_term_mask(INTEL_PT, "mtc"),
                           .mtc_period_mask = pmu_term_mask(INTEL_PT, "mtc_period"),
                           .tsc_per_crystal_numerator = colon ? strtoull(ratio, NULL, 10) : 0,
                           .tsc_per_crystal_denominator = colon ? strtoull(colon + 1, NULL, 10) : 0,
                           .cyc_mask = pmu_term_mask(INTEL_PT, "cyc"),
                           .nominal_ratio = intel_pt_number("max_nonturbo_ratio")};
    read_time_conversion(trace->rings.items[0].aux.records.control, &info);
    return info;
}

/* The event of a thread that has exited would wake the loop for ever. */
static enum loop_action unwatch_if_exited(void *context, const struct run_wakeup *wakeup)
{
    struct trace_ring *ring = context;
    if (wakeup->is_hung_up)
        ring->watched = -1;
    return LOOP_CONTINUE;
}

bool trace_rings_open(struct trace_rings *trace, struct session *session, struct error *error)
{
    vector_each(spec, &session->options->events) {
        if (!spec->has_own_ring)
            continue;
        *trace = (struct trace_rings){.session = session,
                                      .event = (size_t)(spec - session->options->events.items)};
        if (!map_rings(trace, spec->per_thread, error))
            return false;
        vector_each(ring, &trace->rings)
            run_add_source(&session->run, (struct run_source){.context = ring,
                                                              .service = unwatch_if_exited,
                                                              .descriptor = &ring->watched});
        trace->info = describe(trace, spec);
        if (!trace->info.has_time_zero || !(spec->attr.config & trace->info.tsc_mask))
            vector_push(
                &session->notes,
                text_format(
                    "The trace will have no times, as %s.%s",
                    trace->info.has_time_zero ? "tsc=0 was given" : "this kernel's clock is not the TSC",
                    spec->per_thread
                        ? ""
                        : " Tasks that share a CPU cannot then be reported apart: use --per-thread."));
    }
    return true;
}

void trace_rings_close(struct trace_rings *trace)
{
    vector_each(ring, &trace->rings) {
        aux_ring_unmap(&ring->aux);
        ring_unmap(&ring->aux.records);
        output_free(&ring->aux.records.joined);
    }
    vector_free(&trace->rings);
    output_free(&trace->bytes);
}

void trace_rings_begin_file(struct trace_rings *trace, struct recording_file *file)
{
    trace->written = 0;
    if (trace->session)
        pt_info_write(&trace->info, trace->session->options->events.items[trace->event].filter,
                      &file->writer.records);
}

static void set_tracing(const struct trace_rings *trace, bool on)
{
    if (!trace->session->paused)
        descriptors_enable(&trace->session->set.descriptors.items[trace->event], on);
}

static void add_record(struct trace_rings *trace, struct recording_file *file, struct bytes bytes,
                       const struct side_band *parsed)
{
    record_tally_add(&trace->session->tally, &trace->session->set.events, parsed);
    recording_file_add_side_band(file, bytes, parsed);
}

static bool is_truncation(const struct side_band *record)
{
    return record->type == PERF_RECORD_AUX && record->aux.flags & PERF_AUX_FLAG_TRUNCATED;
}

/* Returns whether the kernel may have stopped the event: a record says so, or records were lost. */
static bool drain_records(struct trace_rings *trace, struct trace_ring *ring, struct recording_file *file)
{
    struct session *session = trace->session;
    uint64_t head = ring_head(&ring->aux.records);
    struct side_band parsed;
    bool stopped = false;
    for (struct bytes bytes; ring_next(&ring->aux.records, head, &bytes);) {
        struct record record = record_at(bytes.data, false);
        if (!side_band_parse(&session->set.events, &record, &parsed))
            continue;
        add_record(trace, file, bytes, &parsed);
        stopped |= is_truncation(&parsed) || parsed.type == PERF_RECORD_LOST;
        if (parsed.type == PERF_RECORD_AUX)
            ring->last_aux = parsed;
    }
    ring_commit(&ring->aux.records);
    return stopped;
}

/*
 * If the buffer is exactly full when the event starts, the kernel stops it without any record (see
 * perf_aux_output_begin). This adds the record, so that decoders do not join the two sides of the gap.
 */
static void mark_silent_stop(struct trace_rings *trace, struct trace_ring *ring, struct recording_file *file)
{
    drain_records(trace, ring, file);
    struct side_band *last = &ring->last_aux;
    if (!last->event || is_truncation(last))
        return;
    last->aux.offset = ring->aux.filled_at;
    last->aux.size = 0;
    last->aux.flags = PERF_AUX_FLAG_TRUNCATED;
    AUTO_OUTPUT struct output record = {0};
    side_band_write(&record, last);
    add_record(trace, file, output_contents(&record), last);
}

static uint64_t read_tsc(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

static bool write_trace(struct trace_rings *trace, struct trace_ring *ring, struct recording_file *file,
                        struct error *error)
{
    struct output *bytes = &trace->bytes;
    bytes->size = 0;
    uint64_t offset = (trace->info.snapshot ? aux_ring_copy : aux_ring_take)(&ring->aux, bytes);
    if (!bytes->size)
        return true;
    trace->written += bytes->size;
    output_repeat(bytes, 0, -bytes->size % 8);
    AUTO_OUTPUT struct output record = {0};
    size_t begin = record_begin(&record, RECORD_AUXTRACE, 0);
    uint64_t extent[] = {bytes->size, offset, read_tsc()};
    int32_t source[] = {(int32_t)(ring - trace->rings.items), ring->tid, ring->cpu, 0};
    output_bytes(&record, extent, sizeof extent);
    output_bytes(&record, source, sizeof source);
    record_end(&record, begin);
    return perf_writer_add_payload(&file->writer, output_contents(&record), output_contents(bytes), error);
}

bool trace_rings_drain(struct trace_rings *trace, struct recording_file *file, bool snapshot,
                       struct error *error)
{
    bool stopped = snapshot && trace->info.snapshot, written = true;
    if (stopped)
        set_tracing(trace, false);
    vector_each(ring, &trace->rings) {
        stopped |= drain_records(trace, ring, file);
        if (written && (snapshot || !trace->info.snapshot))
            written = write_trace(trace, ring, file, error);
        if (written && ring->aux.filled_at) {
            mark_silent_stop(trace, ring, file);
            stopped = true;
        }
    }
    if (stopped)
        set_tracing(trace, true);
    return written;
}
