#include "live/graph/graph_recorder.h"

#include "base/clock.h"
#include "base/destination.h"
#include "base/file.h"
#include "base/input.h"
#include "base/text.h"
#include "format/code_lists.h"
#include "format/ftrace_text.h"
#include "format/trace_dat.h"
#include "live/graph/graph_setup.h"
#include "live/run/run.h"
#include "live/session/host_features.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/utsname.h>
#include <unistd.h>

/* This is the default of fs.pipe-max-size. */
enum { PIPE_SIZE = 1 << 20 };
/*
 * How soon the trace buffers are read again, after a read that found full pages or none. These values were
 * chosen by judgement, not measured.
 */
#define BUSY_INTERVAL MILLISECOND
#define IDLE_INTERVAL (10 * MILLISECOND)

/* A trace.dat holds each CPU's pages contiguously, so they wait in a temporary file until the end. */
struct cpu_pages {
    int cpu;
    int ring;  /* Its trace_pipe_raw. */
    int spool; /* The temporary file. */
};

struct graph_recorder {
    const struct graph_options *options;
    struct run run;
    struct target target;
    struct tracer *tracer;
    struct destination destination;
    text_list tracepoints;
    VECTOR(struct cpu_pages) pages;
    VECTOR(struct trace_dat_cpu) cpus; /* They are indexed by the CPU's number. */
    bool is_idle;                      /* The last read found no full page. */
    int pipe[2];                       /* splice needs a pipe between two files. */
};

static void remark(const struct graph_recorder *recorder, const char *text)
{
    if (recorder->options->on_remark)
        recorder->options->on_remark(text);
}

static bool open_rings(struct graph_recorder *recorder, struct error *error)
{
    if (pipe2(recorder->pipe, O_CLOEXEC) != 0)
        return FAIL(error, "cannot create a pipe: %m");
    fcntl(recorder->pipe[0], F_SETPIPE_SZ, PIPE_SIZE);
    vector_each(cpu, &recorder->target.cpus) {
        AUTO_FREE char *file = text_format("per_cpu/cpu%d/trace_pipe_raw", *cpu);
        int ring = tracer_open(recorder->tracer, file);
        if (ring < 0)
            return FAIL(error, "cannot open the trace buffer of CPU %d: %m", *cpu);
        vector_extend(&recorder->cpus, (size_t)*cpu + 1);
        if (vector_push(&recorder->pages,
                        (struct cpu_pages){.cpu = *cpu, .ring = ring, .spool = spool_create(error)})
                ->spool < 0)
            return false;
    }
    return true;
}

/* Moves one pipeful of each CPU's full pages, without copying them through this process. */
static bool move_full_pages(struct graph_recorder *recorder, bool *moved_any, struct error *error)
{
    *moved_any = false;
    vector_each(pages, &recorder->pages) {
        ssize_t left =
            splice(pages->ring, NULL, recorder->pipe[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK | SPLICE_F_MOVE);
        for (ssize_t moved; left > 0; left -= moved) {
            if ((moved = splice(recorder->pipe[0], NULL, pages->spool, NULL, (size_t)left, SPLICE_F_MOVE)) <=
                0) {
                error_set(error, "cannot keep the trace in a temporary file: %m");
                return REMEDY(error, "Trace less, or set TMPDIR to a directory with more room.");
            }
            recorder->cpus.items[pages->cpu].size += (uint64_t)moved;
            *moved_any = true;
        }
    }
    return true;
}

static bool move_last_pages(struct graph_recorder *recorder, struct error *error)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    AUTO_FREE void *page = memory_new(1, page_size);
    for (bool moved_any = true; moved_any;)
        if (!move_full_pages(recorder, &moved_any, error))
            return false;
    vector_each(pages, &recorder->pages) {
        struct trace_dat_cpu *cpu = &recorder->cpus.items[pages->cpu];
        for (; read(pages->ring, page, page_size) > 0; cpu->size += page_size)
            if (!spool_write(pages->spool, page, page_size, error))
                return false;
        AUTO_FREE char *file = text_format("per_cpu/cpu%d/stats", pages->cpu);
        cpu->stats = tracer_read(recorder->tracer, file);
    }
    return true;
}

static uint64_t time_until_next_read(void *context)
{
    const struct graph_recorder *recorder = context;
    return recorder->is_idle ? IDLE_INTERVAL : BUSY_INTERVAL;
}

static enum loop_action service_buffers(void *context, const struct run_wakeup *wakeup)
{
    struct graph_recorder *recorder = context;
    bool moved_any = false;
    /* At the end, the tracer is stopped first, and move_last_pages reads the rest. */
    if (!wakeup->is_last && !move_full_pages(recorder, &moved_any, wakeup->error))
        return LOOP_FAIL;
    recorder->is_idle = !moved_any;
    return LOOP_CONTINUE;
}

static bool trace_until_end(struct graph_recorder *recorder, struct error *error)
{
    struct run *run = &recorder->run;
    if (recorder->options->duration)
        run->deadline = add_saturating(clock_now(), recorder->options->duration);
    else if (!run->workload.pid)
        remark(recorder, "Tracing; press Ctrl-C to stop.");
    run_watch_target(run, &recorder->target);
    run_add_source(run, (struct run_source){.context = recorder,
                                            .service = service_buffers,
                                            .longest_sleep = time_until_next_read});
    return run_loop(run, error);
}

/* Keeps only the symbols of code, which are a third of /proc/kallsyms. */
static void collect_symbols(const struct graph_recorder *recorder, struct output *kept)
{
    AUTO_OUTPUT struct output all = {0};
    file_read("/proc/kallsyms", &all);
    struct bytes rest = output_contents(&all);
    struct kallsyms_line symbol;
    for (const uint8_t *line = rest.data; kallsyms_next(&rest, &symbol); line = rest.data)
        if (symbol.address && ((symbol.type | 0x20) == 't' || (symbol.type | 0x20) == 'w') &&
            !(symbol.name.size > 6 && memcmp(symbol.name.data, "__pfx_", 6) == 0))
            output_bytes(kept, line, (size_t)(rest.data - line));
    if (!kept->size)
        remark(recorder,
               "Functions will have no names: /proc/kallsyms hides its addresses. See kernel.kptr_restrict.");
}

static void write_head(const struct graph_recorder *recorder, const char *command_names, struct output *head)
{
    CLEANUP(tracing_source_free) struct tracing_source formats = {0};
    AUTO_OUTPUT struct output symbols = {0};
    struct utsname system;
    uname(&system);
    AUTO_FREE char *described =
        text_format("%s %s %s %s", system.sysname, system.nodename, system.release, system.machine);
    host_tracing_source(&formats, &recorder->tracepoints);
    collect_symbols(recorder, &symbols);
    trace_dat_write_head(head, &(struct trace_dat_parts){.formats = &formats,
                                                         .kallsyms = output_contents(&symbols),
                                                         .command_names = command_names,
                                                         .uname = described,
                                                         .cpus = recorder->cpus.items,
                                                         .cpu_count = (uint32_t)recorder->cpus.count});
}

static bool copy_spool(int spool, uint64_t size, int destination)
{
    for (off_t offset = 0; (uint64_t)offset < size;)
        if (sendfile(destination, spool, &offset, size - (uint64_t)offset) <= 0)
            return false;
    return true;
}

static bool write_file(struct graph_recorder *recorder, const char *command_names,
                       struct graph_result *result, struct error *error)
{
    AUTO_OUTPUT struct output head = {0};
    write_head(recorder, command_names, &head);
    result->bytes = head.size;
    bool written = output_drain(&head, recorder->destination.descriptor);
    vector_each(pages, &recorder->pages) {
        const struct trace_dat_cpu *cpu = &recorder->cpus.items[pages->cpu];
        struct bytes stats = {.data = (const uint8_t *)cpu->stats, .size = strlen(cpu->stats ?: "")};
        uint64_t events = ftrace_field_number(stats, "read events: ");
        written = written && copy_spool(pages->spool, cpu->size, recorder->destination.descriptor);
        result->bytes += cpu->size;
        result->events += events == FTRACE_UNKNOWN ? 0 : events;
        result->lost += trace_stats_lost(stats);
    }
    return written || FAIL(error, "cannot write %s: %m", recorder->destination.path);
}

/* The file is written only at the end, so a disk that is full already has to be noticed this way. */
static bool has_room(const struct destination *destination, struct error *error)
{
    return pwrite(destination->descriptor, "", 1, 0) == 1 ||
           FAIL(error, "cannot write %s: %m", destination->path);
}

static bool start(struct graph_recorder *recorder, char *const *command, struct error *error)
{
    const struct graph_options *options = recorder->options;
    if (!destination_open(&recorder->destination, options->output, DESTINATION_RECORDING, error) ||
        (recorder->destination.is_file && !has_room(&recorder->destination, error)) ||
        !run_prepare_command(&recorder->run, command, recorder->destination.is_stream ? STDERR_FILENO : -1,
                             error) ||
        !target_resolve(&recorder->target, &options->target, recorder->run.workload.pid, error) ||
        !(recorder->tracer = tracer_claim(options->tracer, error)))
        return false;
    if (tracer_cleaned_up(recorder->tracer))
        remark(recorder, "Restored the tracer settings that a killed run had changed.");
    /* An open buffer would keep the tracer from being changed. */
    return graph_set_up(recorder->tracer, options, &recorder->target, &recorder->tracepoints, error) &&
           tracer_start(recorder->tracer, error) && open_rings(recorder, error) &&
           (!run_was_stopped(&recorder->run) || FAIL(error, "stopped before the tracing began")) &&
           run_start_command(&recorder->run, error);
}

static bool record(struct graph_recorder *recorder, char *const *command, struct graph_result *result,
                   struct error *error)
{
    if (!start(recorder, command, error) || !trace_until_end(recorder, error))
        return false;
    tracer_stop(recorder->tracer);
    enum run_outcome outcome = run_judge(&recorder->run);
    AUTO_FREE char *names = tracer_read(recorder->tracer, "saved_cmdlines");
    AUTO_FREE char *command_names = text_format("%s\n", names ?: "");
    if (!move_last_pages(recorder, error))
        return false;
    tracer_release(&recorder->tracer);
    bool saved = write_file(recorder, command_names, result, error) &&
                 destination_settle(&recorder->destination, outcome, &result->remarks, error);
    result->path = text_copy(recorder->destination.path);
    workload_cut_short(&recorder->run.workload);
    return saved;
}

bool graph_record(const struct graph_options *options, char *const *command, struct graph_result *result,
                  struct error *error)
{
    struct graph_recorder recorder = {.options = options, .run = run_open(), .pipe = {-1, -1}};
    bool recorded = record(&recorder, command, result, error);
    tracer_release(&recorder.tracer);
    /* A failure of perfglass is no reason to end a command that has started. */
    if (recorder.run.workload.started_at)
        workload_finish(&recorder.run.workload);
    result->status = recorder.run.workload.status;
    run_close(&recorder.run);
    vector_each(pages, &recorder.pages)
        descriptor_close(&pages->spool);
    vector_each(cpu, &recorder.cpus)
        free(cpu->stats);
    vector_free(&recorder.pages);
    vector_free(&recorder.cpus);
    text_list_free(&recorder.tracepoints);
    target_free(&recorder.target);
    destination_close(&recorder.destination);
    descriptor_close(&recorder.pipe[0]);
    descriptor_close(&recorder.pipe[1]);
    return recorded;
}
