#include "live/jitter/jitter_tracer.h"

#include "analysis/jitter/detector_text.h"
#include "base/clock.h"
#include "kernel/ftrace/tracer.h"
#include "live/jitter/jitter_advice.h"

#include <unistd.h>

/*
 * How often trace_pipe is read, and for how long at most before the signals are checked. These values were
 * chosen by judgement, not measured.
 */
#define LONGEST_READ SECOND
#define READ_INTERVAL (100 * MILLISECOND)
/* These values were chosen by judgement, not measured. */
enum {
    WINDOW_US = 250000, /* The tracer's period. It samples for half of it (hwlat) or all of it (osnoise). */
    BUFFER_KB = 4096,   /* The trace buffer of each CPU. */
    CHUNK = 1 << 16,    /* The size of one read. */
};

/*
 * Sets the tracer's period (the window) and how long it samples in each period (the width). The kernel
 * refuses any write that would make the width exceed the window. The right order depends on the old values,
 * so the width is written both before and after the window.
 */
static bool set_window(struct tracer *tracer, const char *width_file, uint64_t width, const char *window_file,
                       struct error *error)
{
    tracer_set_number(tracer, width_file, width, &(struct error){0});
    return tracer_set_number(tracer, window_file, WINDOW_US, error) &&
           tracer_set_number(tracer, width_file, width, error);
}

static bool set_up_hwlat(struct tracer *tracer, const int_vector *cpus, struct error *error)
{
    return tracer_set_cpus(tracer, cpus->items, cpus->count, error) &&
           set_window(tracer, "hwlat_detector/width", WINDOW_US / 2, "hwlat_detector/window", error);
}

static bool set_up_osnoise(struct tracer *tracer, const int_vector *cpus, struct error *error)
{
    AUTO_OUTPUT struct output list = {0};
    vector_each(cpu, cpus)
        output_format(&list, "%s%d", list.size ? "," : "", *cpu);
    return tracer_set(tracer, "osnoise/cpus", output_string(&list), error) &&
           tracer_set_number(tracer, "osnoise/stop_tracing_us", 0, error) &&
           tracer_set_number(tracer, "osnoise/stop_tracing_total_us", 0, error) &&
           tracer_set_number(tracer, "buffer_size_kb", BUFFER_KB, error) &&
           tracer_enable_event(tracer, "osnoise:*", error);
}

static bool set_up(struct tracer *tracer, enum jitter_source source, const struct jitter_options *options,
                   struct error *error)
{
    if (source != SOURCE_TIMERLAT &&
        !tracer_set_number(tracer, "tracing_thresh", options->plan.threshold / MICROSECOND, error))
        return false;
    if (source == SOURCE_HWLAT)
        return set_up_hwlat(tracer, &options->cpus, error);
    return set_up_osnoise(tracer, &options->cpus, error) &&
           (source == SOURCE_TIMERLAT ||
            set_window(tracer, "osnoise/runtime_us", WINDOW_US, "osnoise/period_us", error));
}

/* The tracer's trace_pipe, as a source of the run loop. */
struct trace_pipe {
    int descriptor;
    struct output text; /* What has been read of the current line. */
    struct detector_reader reader;
    struct jitter_file *file;
    uint64_t end; /* When the run ends, or UINT64_MAX. */
};

/* Reads until nothing is left, or until `deadline`. */
static void drain(struct trace_pipe *pipe, uint64_t deadline)
{
    struct output *text = &pipe->text;
    for (ssize_t size;
         clock_now() < deadline && (size = read(pipe->descriptor, output_room(text, CHUNK), CHUNK)) > 0;) {
        text->size += (size_t)size;
        const char *end = memrchr(text->data, '\n', text->size);
        size_t whole = end ? (size_t)(end + 1 - text->data) : 0;
        detector_read_lines(&pipe->reader,
                            (struct bytes){.data = (const uint8_t *)text->data, .size = whole});
        memmove(text->data, text->data + whole, text->size - whole);
        text->size -= whole;
    }
}

static enum loop_action service_pipe(void *context, const struct run_wakeup *wakeup)
{
    struct trace_pipe *pipe = context;
    if (!wakeup->is_last)
        drain(pipe, MIN(pipe->end, clock_now() + LONGEST_READ));
    jitter_file_flush(pipe->file);
    return LOOP_CONTINUE;
}

static void read_until_end(struct run *run, struct tracer *tracer, struct trace_pipe *pipe, uint64_t duration)
{
    pipe->end = run->deadline = add_saturating(clock_now(), duration ?: UINT64_MAX);
    run_add_source(run,
                   (struct run_source){.context = pipe, .service = service_pipe, .interval = READ_INTERVAL});
    run_loop(run, NULL);
    tracer_stop(tracer);
    drain(pipe, UINT64_MAX);
    detector_read_end(&pipe->reader);
    output_free(&pipe->text);
}

/* hwlat prints nothing for a window without a gap. It measures the CPUs in turn, for one window each. */
static void count_hwlat_windows(struct jitter *jitter, const int_vector *cpus, uint64_t elapsed)
{
    uint64_t windows = elapsed / (WINDOW_US * MICROSECOND) / cpus->count;
    vector_each(cpu, cpus)
        jitter_end_interval(jitter, (uint32_t)*cpu, (struct jitter_interval){.turns = windows});
}

bool jitter_run_tracer(enum jitter_source source, struct jitter_options *options, struct jitter *jitter,
                       struct error *error)
{
    CLEANUP(run_close) struct run run = run_open();
    CLEANUP(tracer_release) struct tracer *tracer = tracer_claim(jitter_source_names[source], error);
    jitter_keep_off(&options->cpus);
    if (!tracer || !set_up(tracer, source, options, error) || !tracer_start(tracer, error))
        return false;
    struct trace_pipe pipe = {.descriptor = tracer_open(tracer, "trace_pipe"),
                              .reader = {.jitter = jitter, .lists_gaps = true},
                              .file = options->file};
    if (pipe.descriptor < 0)
        return FAIL(error, "cannot read the tracer's trace_pipe: %m");
    jitter_begin(jitter, (struct jitter_setup){.source = source, .threshold = options->plan.threshold});
    vector_each(cpu, &options->cpus)
        jitter_end_interval(jitter, (uint32_t)*cpu, (struct jitter_interval){0});
    if (options->on_start)
        options->on_start(options);
    uint64_t began = clock_now();
    read_until_end(&run, tracer, &pipe, options->plan.duration);
    if (source == SOURCE_HWLAT)
        count_hwlat_windows(jitter, &options->cpus, clock_now() - began);
    jitter_finish(jitter);
    jitter_advise(jitter, options->idle_limit);
    return true;
}
