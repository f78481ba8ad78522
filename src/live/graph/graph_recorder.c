#include "live/graph/graph_recorder.h"

#include "base/clock.h"
#include "base/destination.h"
#include "base/file.h"
#include "base/input.h"
#include "base/text.h"
#include "format/code_lists.h"
#include "format/ftrace_text.h"
#include "format/trace_dat.h"
#include "kernel/tasks/workload.h"
#include "live/graph/graph_setup.h"
#include "live/session/host_features.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { PIPE_SIZE = 1 << 20, IDLE_MILLISECONDS = 10 };

/* One CPU's pages on their way: a trace.dat has each CPU's in a row, so they wait in a file. */
struct cpu_pages {
    int cpu, ring, spool;
};

struct graph_run {
    const struct graph_options *options;
    struct workload workload;
    struct target target;
    struct tracer *tracer;
    struct destination destination;
    text_list tracepoints;
    VECTOR(struct cpu_pages) pages;
    VECTOR(struct trace_dat_cpu) cpus; /* by number */
    struct signals signals;
    int pipe[2];
};

static void remark(const struct graph_run *run, const char *text)
{
    if (run->options->on_remark)
        run->options->on_remark(text);
}

static bool open_rings(struct graph_run *run, struct error *error)
{
    if (pipe2(run->pipe, O_CLOEXEC) != 0)
        return FAIL(error, "cannot create a pipe: %m");
    fcntl(run->pipe[0], F_SETPIPE_SZ, PIPE_SIZE);
    vector_each(cpu, &run->target.cpus) {
        AUTO_FREE char *file = text_format("per_cpu/cpu%d/trace_pipe_raw", *cpu);
        int ring = tracer_open(run->tracer, file);
        if (ring < 0)
            return FAIL(error, "cannot open the trace buffer of CPU %d: %m", *cpu);
        vector_extend(&run->cpus, (size_t)*cpu + 1);
        if (vector_push(&run->pages,
                        (struct cpu_pages){.cpu = *cpu, .ring = ring, .spool = spool_create(error)})
                ->spool < 0)
            return false;
    }
    return true;
}

/* Moves one pipeful of each CPU's full pages, without copying them through this process. */
static bool move_full_pages(struct graph_run *run, bool *moved_any, struct error *error)
{
    *moved_any = false;
    vector_each(pages, &run->pages) {
        ssize_t left =
            splice(pages->ring, NULL, run->pipe[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK | SPLICE_F_MOVE);
        for (ssize_t moved; left > 0; left -= moved) {
            if ((moved = splice(run->pipe[0], NULL, pages->spool, NULL, (size_t)left, SPLICE_F_MOVE)) <= 0) {
                error_set(error, "cannot keep the trace in a temporary file: %m");
                return REMEDY(error, "Trace less, or set TMPDIR to a directory with more room.");
            }
            run->cpus.items[pages->cpu].size += (uint64_t)moved;
            *moved_any = true;
        }
    }
    return true;
}

static bool move_last_pages(struct graph_run *run, struct error *error)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    AUTO_FREE void *page = memory_new(1, page_size);
    for (bool moved_any = true; moved_any;)
        if (!move_full_pages(run, &moved_any, error))
            return false;
    vector_each(pages, &run->pages) {
        struct trace_dat_cpu *cpu = &run->cpus.items[pages->cpu];
        for (; read(pages->ring, page, page_size) > 0; cpu->size += page_size)
            if (!spool_write(pages->spool, page, page_size, error))
                return false;
        AUTO_FREE char *file = text_format("per_cpu/cpu%d/stats", pages->cpu);
        cpu->stats = tracer_read(run->tracer, file);
    }
    return true;
}

static bool goes_on(struct graph_run *run)
{
    return run->workload.pid ? !workload_has_exited(&run->workload) : target_lives(&run->target);
}

static bool follow(struct graph_run *run, struct error *error)
{
    uint64_t deadline = add_saturating(clock_now(), run->options->duration ?: UINT64_MAX);
    if (!run->workload.pid && !run->options->duration)
        remark(run, "Tracing; press Ctrl-C to stop.");
    while (!run->signals.stop && goes_on(run) && clock_now() < deadline) {
        bool moved_any;
        if (!move_full_pages(run, &moved_any, error))
            return false;
        signals_wait(&run->signals, (moved_any ? 1 : IDLE_MILLISECONDS) * MILLISECOND);
    }
    return true;
}

/* Only code can be called, and that is a third of the symbols. */
static void collect_symbols(const struct graph_run *run, struct output *kept)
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
        remark(run,
               "Functions will have no names: /proc/kallsyms hides its addresses. See kernel.kptr_restrict.");
}

static void write_head(const struct graph_run *run, const char *command_names, struct output *head)
{
    CLEANUP(tracing_source_free) struct tracing_source formats = {0};
    AUTO_OUTPUT struct output symbols = {0};
    struct utsname system;
    uname(&system);
    AUTO_FREE char *described =
        text_format("%s %s %s %s", system.sysname, system.nodename, system.release, system.machine);
    host_tracing_source(&formats, &run->tracepoints);
    collect_symbols(run, &symbols);
    trace_dat_write_head(head, &(struct trace_dat_parts){.formats = &formats,
                                                         .kallsyms = output_contents(&symbols),
                                                         .command_names = command_names,
                                                         .uname = described,
                                                         .cpus = run->cpus.items,
                                                         .cpu_count = (uint32_t)run->cpus.count});
}

static bool copy_spool(int spool, uint64_t size, int destination)
{
    for (off_t offset = 0; (uint64_t)offset < size;)
        if (sendfile(destination, spool, &offset, size - (uint64_t)offset) <= 0)
            return false;
    return true;
}

static bool write_file(struct graph_run *run, const char *command_names, struct graph_result *result,
                       struct error *error)
{
    AUTO_OUTPUT struct output head = {0};
    write_head(run, command_names, &head);
    result->bytes = head.size;
    bool written = output_drain(&head, run->destination.descriptor);
    vector_each(pages, &run->pages) {
        const struct trace_dat_cpu *cpu = &run->cpus.items[pages->cpu];
        struct bytes stats = {.data = (const uint8_t *)cpu->stats, .size = strlen(cpu->stats ?: "")};
        uint64_t events = ftrace_field_number(stats, "read events: ");
        written = written && copy_spool(pages->spool, cpu->size, run->destination.descriptor);
        result->bytes += cpu->size;
        result->events += events == FTRACE_UNKNOWN ? 0 : events;
        result->lost += trace_stats_lost(stats);
    }
    return written || FAIL(error, "cannot write %s: %m", run->destination.path);
}

/* The file is written only at the end, so a disk that is full already has to be noticed this way. */
static bool has_room(const struct destination *destination, struct error *error)
{
    return pwrite(destination->descriptor, "", 1, 0) == 1 ||
           FAIL(error, "cannot write %s: %m", destination->path);
}

static bool start(struct graph_run *run, char *const *command, struct error *error)
{
    const struct graph_options *options = run->options;
    if (!destination_open(&run->destination, options->output, DESTINATION_RECORDING, error) ||
        (run->destination.is_file && !has_room(&run->destination, error)) ||
        (command && !workload_prepare(&run->workload, command,
                                      run->destination.is_stream ? STDERR_FILENO : -1, error)) ||
        !target_resolve(&run->target, &options->target, run->workload.pid, error) ||
        !(run->tracer = tracer_claim(options->tracer, error)))
        return false;
    if (tracer_cleaned_up(run->tracer))
        remark(run, "Put back the tracer settings that a killed run had left.");
    /* An open buffer would keep the tracer from being changed. */
    return graph_set_up(run->tracer, options, &run->target, &run->tracepoints, error) &&
           tracer_start(run->tracer, error) && open_rings(run, error) &&
           (signals_wait(&run->signals, 0) || FAIL(error, "stopped before the tracing began")) &&
           workload_start(&run->workload, error);
}

static bool record(struct graph_run *run, char *const *command, struct graph_result *result,
                   struct error *error)
{
    if (!start(run, command, error) || !follow(run, error))
        return false;
    tracer_stop(run->tracer);
    signals_take(&run->signals);
    enum run_outcome outcome = workload_outcome(&run->workload);
    AUTO_FREE char *names = tracer_read(run->tracer, "saved_cmdlines");
    AUTO_FREE char *command_names = text_format("%s\n", names ?: "");
    if (!move_last_pages(run, error))
        return false;
    tracer_release(&run->tracer);
    bool saved = write_file(run, command_names, result, error) &&
                 destination_settle(&run->destination, outcome, &result->remarks, error);
    result->path = text_copy(run->destination.path);
    workload_cut_short(&run->workload);
    return saved;
}

bool graph_record(const struct graph_options *options, char *const *command, struct graph_result *result,
                  struct error *error)
{
    struct graph_run run = {.options = options, .signals = signals_capture(), .pipe = {-1, -1}};
    limits_raise();
    bool recorded = record(&run, command, result, error);
    tracer_release(&run.tracer);
    /* A failure of ours is no reason to end a command that has started. */
    if (run.workload.started_at)
        workload_finish(&run.workload);
    result->status = run.workload.status;
    workload_cut_short(&run.workload);
    vector_each(pages, &run.pages)
        descriptor_close(&pages->spool);
    vector_each(cpu, &run.cpus)
        free(cpu->stats);
    vector_free(&run.pages);
    vector_free(&run.cpus);
    text_list_free(&run.tracepoints);
    target_free(&run.target);
    destination_close(&run.destination);
    descriptor_close(&run.pipe[0]);
    descriptor_close(&run.pipe[1]);
    signals_close(&run.signals);
    return recorded;
}
