#include "cli/inputs/jitter_input.h"

#include "analysis/jitter/detector_text.h"
#include "analysis/jitter/journal.h"
#include "base/clock.h"
#include "base/input.h"
#include "base/text.h"
#include "cli/console.h"
#include "kernel/events/event_open.h"
#include "live/this_system.h"
#include "view/jitter/jump_view.h"
#include "view/script/script.h"

/* The gap's time is converted to the trace's clock only roughly, so search this far on either side of it. */
#define TRACE_SLACK (2 * MILLISECOND)
/* The recording stops at the gap, so we show this much time before the gap, and none after it. */
#define TIME_BEFORE_GAP MILLISECOND
/*
 * A gap in the user's thread begins at an event, of which the recorder has its own copy. That copy was up to
 * 10 us earlier in an emulated guest.
 */
#define COPY_SLACK (20 * MICROSECOND)
enum { MOST_LINES = 200 };

static bool read_trace(struct jitter *jitter, struct recording *recording, struct gap_length threshold,
                       const struct sample_filter *filter, struct error *error)
{
    CLEANUP(pt_trace_release) struct pt_trace *trace = pt_trace_open(recording, error);
    return trace && jitter_add_trace(jitter, trace, threshold, filter, error);
}

static bool read_recording(struct jitter *jitter, struct recording *recording, struct gap_length threshold,
                           struct error *error)
{
    if (recording_has_pt(recording))
        return read_trace(jitter, recording, threshold, NULL, error);
    if (recording_has_journal(recording))
        return journal_replay(jitter, recording, error);
    error_set(error, "%s is a recording, but not of a jitter run", recording->file.path);
    return REMEDY(error, "perfglass jitter -o FILE saves a run; perfglass report reads other recordings.");
}

static bool read_perf_data(const struct input_settings *input, const char *path, struct bytes contents,
                           struct gap_length threshold, struct jitter *jitter, struct error *error)
{
    struct perf_file file;
    if (!perf_file_open_memory(&file, contents, error))
        return false;
    free(file.path);
    file.path = text_copy(path);
    struct naming_options naming = input->naming;
    naming.system = &this_system;
    CLEANUP(recording_release) struct recording *recording = recording_index(&file, &naming, error);
    return recording && read_recording(jitter, recording, threshold, error);
}

static bool read_text(const char *path, struct bytes contents, struct jitter *jitter, struct error *error)
{
    if (!input_check_text(contents, path, error))
        return false;
    bool has_zeroes = contents.size && memchr(contents.data, 0, MIN(contents.size, 256));
    if (!has_zeroes && detector_read_text(jitter, contents))
        return true;
    return FAIL(error, "%s is %s", path,
                contents.size ? "neither a saved run nor the text of the hwlat, osnoise or timerlat tracer"
                              : "empty");
}

bool jitter_read_input(struct input_settings *input, struct gap_length threshold, struct jitter *jitter,
                       struct error *error)
{
    const char *path = input_single_path(input, NULL, error);
    CLEANUP(file_unmap) struct bytes contents = {0};
    if (path && input_needs_own_opening(input, path)) {
        CLEANUP(recording_release) struct recording *recording = input_open_recording(input, path, error);
        if (!recording || !read_recording(jitter, recording, threshold, error))
            return false;
        jitter_finish(jitter);
        return true;
    }
    if (!path || !input_map(path, &contents, &(struct stat){0}, error))
        return false;
    progress_begin("Reading");
    bool read = perf_file_has_magic(contents)
                    ? read_perf_data(input, path, contents, threshold, jitter, error)
                    : read_text(input_name(path), contents, jitter, error);
    health_note_shrinking(&jitter->health);
    if (read)
        jitter_finish(jitter);
    return read;
}

/* Appends what `script` prints for the gap's CPU in a range of time. Each line begins with `prefix`. */
static void add_lines(struct recording *recording, const struct gap *gap, struct time_range times,
                      const char *prefix, text_list *lines)
{
    CLEANUP(sample_filter_free) struct sample_filter filter = {0};
    vector_push(&filter.times, times);
    vector_push(&filter.cpus, (int)gap->cpu);
    struct script_options options = {.filter = &filter,
                                     .nanoseconds = true,
                                     .shown_records =
                                         1U << PERF_RECORD_SWITCH | 1U << PERF_RECORD_SWITCH_CPU_WIDE};
    AUTO_CLOSE int spool = spool_create(&(struct error){0});
    struct sink sink = {.descriptor = spool};
    struct health health = script_print(recording, &options, &sink);
    health_free(&health);
    sink_flush(&sink);
    output_free(&sink.out);
    CLEANUP(file_unmap) struct bytes text = {0};
    spool_map(spool, &text, &(struct error){0});
    size_t count = 0;
    for (struct bytes rest = text, line; text_next_line(&rest, &line);)
        if (count++ < MOST_LINES)
            vector_push(lines, text_format("%s%.*s", prefix, (int)line.size, (const char *)line.data));
    if (count > MOST_LINES)
        vector_push(lines, text_format("%s... and %zu more line%s", prefix, count - MOST_LINES,
                                       PLURAL(count - MOST_LINES)));
}

/*
 * Finds the gap in an Intel PT trace. The gap was timed with CLOCK_MONOTONIC and the trace with the kernel's
 * perf clock, so its time is converted first.
 */
static bool add_jumps(struct recording *recording, const struct gap *gap, text_list *lines,
                      struct error *error)
{
    uint64_t start = gap->time + event_clock_read();
    start -= clock_read(CLOCK_MONOTONIC);
    CLEANUP(sample_filter_free) struct sample_filter filter = {0};
    struct time_range around =
        *vector_push(&filter.times, (struct time_range){.first = start - TRACE_SLACK,
                                                        .last = start + gap->ns + TRACE_SLACK});
    CLEANUP(jitter_free) struct jitter found = {0};
    if (!read_trace(&found, recording, (struct gap_length){.ns = gap->ns / 2}, &filter, error))
        return false;
    vector_each(jump, &found.jumps)
        if (!lines->count && jump->cpu == (int32_t)gap->cpu && jump->time <= around.last &&
            jump->time + jump->ns >= around.first)
            jump_lines(&found, jump, lines);
    return true;
}

bool jitter_read_snapshot(const struct input_settings *input, const char *path, const struct gap *gap,
                          text_list *lines, struct error *error)
{
    AUTO_OUTPUT struct output symbols = {0};
    CLEANUP(recording_release) struct recording *recording = input_open_recording(input, path, error);
    uint64_t start = gap->time - (gap->tid ? COPY_SLACK : 0), end = gap->time + gap->ns;
    if (!recording)
        return false;
    if (recording_has_pt(recording))
        return add_jumps(recording, gap, lines, error);
    /*
     * The file was recorded just now, so the running kernel's symbols are right for the addresses in its
     * tracepoints.
     */
    if (recording->tracepoints && file_read("/proc/kallsyms", &symbols))
        tracepoints_read_symbols(recording->tracepoints, output_contents(&symbols));
    add_lines(recording, gap, (struct time_range){.first = start - TIME_BEFORE_GAP, .last = start - 1}, "  ",
              lines);
    size_t before = lines->count;
    add_lines(recording, gap, (struct time_range){.first = start, .last = end}, "> ", lines);
    if (lines->count == before)
        vector_push(lines, text_copy("> None of the recorded events lies in the gap."));
    return true;
}
