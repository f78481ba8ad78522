#include "live/graph/graph_setup.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernel/ftrace/tracing.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/*
 * The buffers of all CPUs get at most a sixteenth of the memory, within these sizes. All three were chosen by
 * judgement.
 */
enum { DEFAULT_BUFFER = 16 << 20, SMALLEST_BUFFER = 1 << 20, SHARE_OF_MEMORY = 16 };
/* The kernel gives the first PID namespace this fixed inode number (PROC_PID_INIT_INO). */
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU

static bool has_file(struct tracer *tracer, const char *file)
{
    AUTO_FREE char *text = tracer_read(tracer, file);
    return text;
}

/* Skips a setting that this kernel lacks. */
static bool set_if_offered(struct tracer *tracer, const char *file, const char *value, struct error *error)
{
    return !has_file(tracer, file) || tracer_set(tracer, file, value, error);
}

static bool set_functions(struct tracer *tracer, const char *file, const text_list *globs,
                          struct error *error)
{
    AUTO_OUTPUT struct output lines = {0};
    vector_each(glob, globs) {
        if (strpbrk(*glob, " \t\n") || (strchr(*glob, ':') && !strstr(*glob, ":mod:")))
            return FAIL_USAGE(error, "\"%s\" is neither a function, a glob, nor GLOB:mod:MODULE", *glob);
        output_format(&lines, "%s\n", *glob);
    }
    if (!globs->count)
        return set_if_offered(tracer, file, "", error);
    if (!has_file(tracer, file))
        return FAIL(error, "this kernel cannot choose functions: it was built without CONFIG_DYNAMIC_FTRACE");
    if (tracer_set(tracer, file, output_string(&lines), error))
        return true;
    if (errno != EINVAL)
        return false;
    for (char *at = lines.data; (at = strchr(at, '\n'));)
        *at = at[1] ? ',' : 0;
    error_set(error, "no function that the kernel can trace matches %s%s", globs->count > 1 ? "one of " : "",
              lines.data);
    return REMEDY(error, "It may be inlined. The tracefs file available_filter_functions lists them all.");
}

static bool set_graph_limits(struct tracer *tracer, const struct graph_options *options, struct error *error)
{
    return tracer_set_number(tracer, "max_graph_depth", options->max_depth, error) &&
           tracer_set_number(tracer, "tracing_thresh", (options->threshold + MICROSECOND - 1) / MICROSECOND,
                             error) &&
           set_if_offered(tracer, "options/funcgraph-irqs", "1", error) &&
           set_if_offered(tracer, "options/sleep-time", "1", error) &&
           set_functions(tracer, "set_graph_function", &options->roots, error) &&
           set_functions(tracer, "set_graph_notrace", &options->excluded_roots, error);
}

static bool set_buffers(struct tracer *tracer, const struct graph_options *options, struct error *error)
{
    struct sysinfo memory;
    sysinfo(&memory);
    uint64_t share =
        (uint64_t)memory.totalram * memory.mem_unit / SHARE_OF_MEMORY / (uint64_t)get_nprocs_conf();
    uint64_t size = options->buffer_size ?: MAX(MIN(DEFAULT_BUFFER, share), SMALLEST_BUFFER);
    AUTO_FREE char *page_kb = text_format("%ld", sysconf(_SC_PAGESIZE) / 1024);
    return set_if_offered(tracer, "buffer_subbuf_size_kb", page_kb, error) &&
           tracer_set_number(tracer, "buffer_size_kb", MAX(size / 1024, 1), error) &&
           tracer_set(tracer, "trace_clock", "local", error) &&
           tracer_set(tracer, "options/overwrite", "1", error) &&
           tracer_set(tracer, "options/record-cmd", "1", error) &&
           set_if_offered(tracer, "options/stacktrace", "0", error);
}

static bool set_tasks(struct tracer *tracer, const struct target *target, struct error *error)
{
    AUTO_OUTPUT struct output tids = {0};
    struct stat namespace;
    bool shares_ids = stat("/proc/self/ns/pid", &namespace) != 0 || namespace.st_ino == INITIAL_PID_NAMESPACE;
    if (!target->system_wide && !shares_ids) {
        error_set(error, "the tracer cannot follow a task from inside a PID namespace");
        return REMEDY(error, "Run this on the host, or trace whole CPUs with -a or -C.");
    }
    vector_each(thread, &target->threads)
        if (!target->system_wide)
            output_format(&tids, "%d ", thread->tid);
    /*
     * This process is not traced: moving the pages calls many kernel functions, which would fill more pages.
     */
    AUTO_FREE char *own = target->system_wide && shares_ids ? text_format("%d\n", getpid()) : text_copy("");
    const char *follows_forks = target->inherit ? "1" : "0";
    return tracer_set(tracer, "set_ftrace_pid", output_string(&tids), error) &&
           set_if_offered(tracer, "set_event_pid", output_string(&tids), error) &&
           set_if_offered(tracer, "set_ftrace_notrace_pid", own, error) &&
           set_if_offered(tracer, "set_event_notrace_pid", "", error) &&
           set_if_offered(tracer, "options/function-fork", follows_forks, error) &&
           set_if_offered(tracer, "options/event-fork", follows_forks, error) &&
           tracer_set_cpus(tracer, target->cpus.items, target->cpus.count, error);
}

/*
 * Appends the tracepoints that match `wanted`, which is "system:name" or either part alone. Globs are
 * allowed.
 */
static bool list_wanted(const char *wanted, text_list *tracepoints, struct error *error)
{
    size_t before = tracepoints->count, length = strcspn(wanted, ":/");
    AUTO_FREE char *first = text_copy_part(wanted, length);
    if (!tracing_list(first, wanted[length] ? wanted + length + 1 : "*", tracepoints, error))
        return false;
    if (!wanted[length] && tracepoints->count == before)
        tracing_list("*", first, tracepoints, error);
    if (tracepoints->count > before)
        return true;
    error_set(error, "there is no tracepoint %s", wanted);
    return REMEDY(error, "perfglass list shows the tracepoints of this machine.");
}

static bool enable_tracepoints(struct tracer *tracer, const struct graph_options *options,
                               text_list *tracepoints, struct error *error)
{
    /* These show interrupts that call no traced function, name devices, and time the sleeps. */
    static const char *const usual[][2] = {{"irq", "irq_handler_e*"},  {"irq", "softirq_e*"},
                                           {"irq_vectors", "*_entry"}, {"irq_vectors", "*_exit"},
                                           {"ipi", "ipi_e*"},          {"nmi", "nmi_handler"},
                                           {"sched", "sched_switch"}};
    for (size_t i = 0; i < COUNT_OF(usual) && !options->no_irq_tracepoints; i++)
        tracing_list(usual[i][0], usual[i][1], tracepoints, error);
    vector_each(wanted, &options->tracepoints)
        if (!list_wanted(*wanted, tracepoints, error))
            return false;
    vector_each(tracepoint, tracepoints)
        if (!tracer_enable_event(tracer, *tracepoint, error))
            return false;
    return tracing_list("ftrace", "*", tracepoints, error);
}

bool graph_set_up(struct tracer *tracer, const struct graph_options *options, const struct target *target,
                  text_list *tracepoints, struct error *error)
{
    return set_functions(tracer, "set_ftrace_filter", &options->functions, error) &&
           set_functions(tracer, "set_ftrace_notrace", &options->excluded_functions, error) &&
           (text_equal(options->tracer, "function") || set_graph_limits(tracer, options, error)) &&
           set_buffers(tracer, options, error) && set_tasks(tracer, target, error) &&
           enable_tracepoints(tracer, options, tracepoints, error);
}
