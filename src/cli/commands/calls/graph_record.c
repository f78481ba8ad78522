/* perfglass graph record: traces the kernel's function calls and interrupts into a trace.dat file. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/inputs/call_input.h"
#include "cli/sampling_options.h"
#include "live/graph/graph_recorder.h"

struct graph_record_settings {
    struct graph_options graph;
    bool quiet;
};

static bool parse_buffer_size(void *member, const char *text, struct error *error)
{
    return (text_to_size(text, member) && *(uint64_t *)member >= 1 << 13) ||
           FAIL_USAGE(error, "-m %s: expected a size of at least 8K, such as 64M", text);
}

#define SETTINGS struct graph_record_settings
static const struct option_spec options[] = {
    OPTION(TEXT, "output", 'o', graph.output, "FILE", "Write here (default: trace.dat)"),
    OPTION(TEXT, "tracer", 't', graph.tracer, "NAME", "function_graph (default) or function"),
    OPTION(NUMBERS, "pid", 'p', graph.target.pids, "LIST", "Trace these processes"),
    OPTION(NUMBERS, "tid", 0, graph.target.tids, "LIST", "Trace these threads"),
    OPTION(FLAG, "all-cpus", 'a', graph.target.all_cpus, NULL, "Trace the whole system"),
    OPTION(NUMBERS, "cpu", 'C', graph.target.cpus, "LIST", "Trace these CPUs"),
    OPTION(FLAG, "no-inherit", 0, graph.target.no_inherit, NULL, "Do not follow new children and threads"),
    OPTION(TEXTS, "graph-funcs|root", 'G', graph.roots, "LIST", "Trace only inside these functions (globs)"),
    OPTION(TEXTS, "nograph-funcs", 'g', graph.excluded_roots, "LIST",
           "Leave out these functions and what they call"),
    OPTION(TEXTS, "trace-funcs|filter", 'T', graph.functions, "LIST", "Trace only these functions"),
    OPTION(TEXTS, "notrace-funcs|notrace", 'N', graph.excluded_functions, "LIST",
           "Leave out these functions"),
    OPTION(NUMBER, "depth|graph-depth", 0, graph.max_depth, "N", "Trace only N levels of calls"),
    OPTION(CUSTOM, "threshold|min-duration", 0, graph.threshold, "TIME",
           "Keep only calls that take at least this long, such as 50us", parse_microseconds),
    OPTION(TEXTS, "event", 'e', graph.tracepoints, "LIST", "Record these tracepoints too"),
    OPTION(FLAG, "no-irq-events", 0, graph.no_irq_tracepoints, NULL,
           "Do not add the interrupt and task switch tracepoints"),
    OPTION(CUSTOM, "buffer-size", 'm', graph.buffer_size, "SIZE",
           "The kernel's buffer for each CPU (default: 16M)", parse_buffer_size),
    OPTION(SECONDS, "duration", 0, graph.duration, "TIME", "Stop after this long"),
    OPTION(FLAG, "quiet", 'q', quiet, NULL, "Print only warnings and errors"),
    {0},
};

static void remark(const char *text)
{
    console_remark("%s", text);
}

static bool check(const struct graph_options *graph, char **command, struct error *error)
{
    bool is_graph = text_equal(graph->tracer, "function_graph");
    if (!is_graph && !text_equal(graph->tracer, "function"))
        return FAIL_USAGE(error, "--tracer %s: expected function_graph or function", graph->tracer);
    if (!target_is_given(&graph->target, command, "trace", error))
        return false;
    if (!is_graph &&
        (graph->roots.count || graph->excluded_roots.count || graph->max_depth || graph->threshold))
        return FAIL_USAGE(error, "-G, -g, --depth and --threshold need the function_graph tracer");
    return true;
}

static void free_result(struct graph_result *result)
{
    free(result->path);
    text_list_free(&result->remarks);
}

static int run(void *argument, char **command, struct error *error)
{
    struct graph_record_settings *settings = argument;
    struct graph_options *graph = &settings->graph;
    CLEANUP(free_result) struct graph_result result = {0};
    graph->tracer = graph->tracer ?: "function_graph";
    graph->output = graph->output ?: "trace.dat";
    graph->on_remark = settings->quiet ? NULL : remark;
    if (!check(graph, command, error) || !graph_record(graph, *command ? command : NULL, &result, error))
        return status_of_failed_run(result.status, error);
    console_remark_all(&result.remarks);
    if (!settings->quiet)
        console_remark("Wrote %s event%s to %s (%.2f MB)%s.", GROUPED(result.events), PLURAL(result.events),
                       result.path, (double)result.bytes / 1e6, result.lost ? "" : "; none lost");
    if (result.lost)
        console_remark(
            "%s %s lost to buffer overruns. Trace fewer functions (-G, -T, --depth), or raise --buffer-size.",
            GROUPED(result.lost), result.lost == 1 ? "event was" : "events were");
    return result.status;
}

const struct command graph_record_command = {
    .name = "graph record",
    .synopsis = "[OPTIONS] [--] [COMMAND...]",
    .summary = "Trace the kernel's function calls and interrupts into trace.dat",
    .options = options,
    .settings_size = sizeof(SETTINGS),
    .operands = COMMAND_OPERANDS,
    .run = run};
