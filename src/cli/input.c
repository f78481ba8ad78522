#include "cli/input.h"

#include "analysis/calls/to_profile.h"
#include "analysis/profile/from_folded.h"
#include "analysis/profile/from_trace.h"
#include "analysis/profile/rows.h"
#include "base/input.h"
#include "base/text.h"
#include "cli/call_input.h"
#include "cli/console.h"
#include "kernel/event_open.h"
#include "model/folded_stacks.h"
#include "trace/function_graph.h"

#include <poll.h>
#include <unistd.h>

static bool parse_debuginfod(void *member, const char *urls, struct error *error)
{
    if (urls)
        setenv("DEBUGINFOD_URLS", urls, true);
    if (!*(getenv("DEBUGINFOD_URLS") ?: ""))
        return FAIL_USAGE(error,
                          "--debuginfod needs servers: give --debuginfod=URLS, or set DEBUGINFOD_URLS");
    *(bool *)member = true;
    return debuginfod_available() ||
           FAIL(error, "--debuginfod needs libdebuginfod, which %s",
                PERFGLASS_STATIC ? "a static build cannot load" : "is not installed");
}

static bool parse_existing_path(void *member, const char *path, struct error *error)
{
    *(const char **)member = path;
    return access(path, R_OK) == 0 || FAIL(error, "cannot read %s: %m", path);
}

#define SETTINGS struct input_settings
const struct option_spec input_options[] = {
    OPTION(PATHS, "input", 'i', paths, "FILE", "Read this file or directory, or - for standard input"),
    OPTION(FLAG, "force", 'f', naming.force, NULL, "Trust JIT maps that belong to another user"),
    OPTION(FLAG, "stdio", 0, stdio, NULL, "Print text, even on a terminal"),
    OPTION(CUSTOM, "symfs", 0, naming.search.symfs, "DIR", "Look for binaries below this directory",
           parse_existing_path),
    OPTION(CUSTOM, "vmlinux", 'k', naming.vmlinux, "FILE", "Take kernel names from this image",
           parse_existing_path),
    OPTION(CUSTOM, "kallsyms", 0, naming.kallsyms, "FILE",
           "Take kernel names from this copy of /proc/kallsyms", parse_existing_path),
    OPTION(CUSTOM, "kcore", 0, naming.kcore, "FILE",
           "Intel PT: take kernel code from this copy of /proc/kcore", parse_existing_path),
    OPTION(PATHS, "binary", 0, raw.binaries, "FILE[@ADDRESS]",
           "The input is a raw Intel PT stream that ran this file"),
    OPTION(REAL, "tsc-mhz", 0, raw.tsc_mhz, "MHZ", "Give a raw stream times, from a TSC of this rate"),
    OPTION(CUSTOM, "debuginfod", 0, naming.search.debuginfod, "[=URLS]",
           "Fetch missing files from debuginfod servers", parse_debuginfod),
    {0},
};
#undef SETTINGS

/* C++ names hold commas of their own, inside brackets. */
static bool parse_symbols(void *member, const char *list, struct error *error)
{
    int depth = 0;
    for (const char *start = list, *at = list;; at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (!*at || (*at == ',' && depth <= 0)) {
            vector_push((text_list *)member, text_copy_part(start, (size_t)(at - start)));
            start = at + 1;
        }
        if (!*at)
            return true;
    }
}

static bool parse_itrace(void *member, const char *text, struct error *error)
{
    return itrace_parse(member, text, error);
}

#define SETTINGS struct selection_settings
const struct option_spec comm_and_cpu_options[] = {
    OPTION(TEXTS, "comms", 'c', filter.comms, "LIST", "Only samples of these commands"),
    OPTION(NUMBERS, "cpu", 'C', filter.cpus, "LIST", "Only samples on these CPUs"),
    {0},
};

const struct option_spec filter_options[] = {
    OPTION(TEXTS, "dsos", 'd', filter.dsos, "LIST", "Only samples in these files"),
    OPTION(CUSTOM, "symbols", 'S', filter.symbols, "LIST", "Only samples in these functions", parse_symbols),
    OPTION(NUMBERS, "pid", 0, filter.pids, "LIST", "Only samples of these processes"),
    OPTION(NUMBERS, "tid", 0, filter.tids, "LIST", "Only samples of these threads"),
    OPTION(TEXT, "time", 0, filter.time_text, "RANGE",
           "Only samples from START,STOP (seconds), or a share: 10%/2, 0%-10%"),
    {0},
};

const struct option_spec stack_options[] = {
    OPTION(CHOICE, "inline", 0, inlines, NULL, "Show inlined functions in stacks (default: yes)"),
    OPTION(NUMBER, "max-stack", 0, max_stack, "N", "Keep only the innermost N frames"),
    OPTION(CUSTOM, "itrace", 0, itrace, "[=LETTERS]",
           "Intel PT: branches, calls, returns, errors, ptwrites, instructions: b c r e w i1000i",
           parse_itrace),
    OPTION(FLAG, "no-itrace", 0, itrace.refused, NULL, "Intel PT: do not decode the trace"),
    {0},
};

const struct option_spec selection_options[] = {
    {OPTION_GROUP, .group = comm_and_cpu_options},
    {OPTION_GROUP, .group = filter_options},
    {OPTION_GROUP, .group = stack_options},
    {0},
};

void selection_release(struct selection_settings *settings)
{
    sample_filter_free(&settings->filter);
}

/* perf reads a pipe on standard input unasked. A script's idle pipe must not make us wait, though. */
static const char *default_input(const char *fallback)
{
    struct stat status;
    struct pollfd input = {STDIN_FILENO, POLLIN};
    if (fstat(STDIN_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode))
        return fallback;
    bool has_file = access(fallback, F_OK) == 0;
    return poll(&input, 1, has_file ? 200 : -1) == 1 && input.revents & POLLIN ? "-" : fallback;
}

const char *input_single_path(struct input_settings *settings, const char *fallback, struct error *error)
{
    if (settings->paths.count > 1) {
        (void)FAIL_USAGE(error, "this command reads one input; report, flame and export merge several");
        return NULL;
    }
    return settings->paths.count ? settings->paths.items[0] : default_input(fallback);
}

static struct naming_options naming_of(const struct input_settings *settings)
{
    struct naming_options naming = settings->naming;
    naming.read_event_clock = event_clock_read;
    return naming;
}

bool input_needs_own_opening(const struct input_settings *settings, const char *path)
{
    struct stat status;
    return settings->raw.binaries.count || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) ||
           raw_trace_is_likely(path);
}

struct recording *input_open_recording(const struct input_settings *settings, const char *path,
                                       struct error *error)
{
    struct naming_options naming = naming_of(settings);
    progress_begin("Reading");
    struct recording *recording = settings->raw.binaries.count
                                      ? raw_trace_open(path, &settings->raw, &naming, error)
                                      : recording_open(path, &naming, error);
    if (!recording && !settings->raw.binaries.count && raw_trace_is_likely(path))
        error_set_remedy(
            error, "It looks like a raw Intel PT stream. Name the code that ran: --binary FILE[@ADDRESS].");
    if (!recording && !settings->paths.count && access(path, F_OK) != 0)
        error_set_remedy(error, "Make a recording with: perfglass record -- COMMAND");
    return recording;
}

struct recording *input_adopt_recording(const struct input_settings *settings, const char *path,
                                        struct bytes *contents, const struct stat *status,
                                        struct error *error)
{
    struct perf_file file;
    struct naming_options naming = naming_of(settings);
    return perf_file_adopt(&file, path, contents, status, error) ? recording_index(&file, &naming, error)
                                                                 : NULL;
}

bool parse_sort(void *order, const char *text, struct error *error)
{
    return sort_order_parse(text, order, error);
}

bool parse_percent(void *percent, const char *text, struct error *error)
{
    char *end;
    *(double *)percent = strtod(text, &end);
    return (end > text && !*end && *(double *)percent >= 0) ||
           FAIL_USAGE(error, "--percent-limit %s: expected a number such as 0.5", text);
}

bool selection_open_trace(const struct selection_settings *settings, struct recording *recording,
                          struct pt_trace **trace, struct error *error)
{
    const struct itrace_options *itrace = &settings->itrace;
    *trace = NULL;
    if (itrace->refused || !(itrace->given || (recording_has_pt(recording) && pt_is_decodable())))
        return true;
    return (*trace = pt_trace_open(recording, error));
}

bool selection_prepare(struct selection_settings *settings, const struct recording *recording,
                       const struct sample_filter **filter, struct error *error)
{
    uint64_t fields = 0;
    vector_each(event, &recording->file.events.list)
        fields |= (*event)->attr.sample_type;
    if (settings->filter.cpus.count && !(fields & PERF_SAMPLE_CPU)) {
        error_set(error, "cannot filter by CPU: the samples of %s do not say which one they ran on",
                  recording->file.path);
        return REMEDY(error, "Record with --sample-cpu.");
    }
    *filter = sample_filter_is_empty(&settings->filter) ? NULL : &settings->filter;
    return sample_filter_set_times(&settings->filter, recording->first_time, recording->last_time, error);
}

struct loading {
    struct input_settings *input;
    struct selection_settings *selection;
    struct profile_options options;
    struct profile *profile;
    const char *path, *label;
};

/* Takes over the recording, which may be NULL after a failure. */
static bool add_recording(struct loading *loading, struct recording *opened, struct error *error)
{
    CLEANUP(recording_release) struct recording *recording = opened;
    CLEANUP(pt_trace_release) struct pt_trace *trace = NULL;
    const struct itrace_options *itrace = &loading->selection->itrace;
    if (itrace->given && (itrace->branches || itrace->calls || itrace->returns || itrace->writes))
        return FAIL_USAGE(error, "--itrace: a profile counts instructions (i); script lists b, c, r and w");
    if (!recording || !selection_open_trace(loading->selection, recording, &trace, error) ||
        !selection_prepare(loading->selection, recording, &loading->options.filter, error))
        return false;
    if (trace)
        profile_add_trace(loading->profile, trace, itrace, &loading->options, loading->label);
    else
        profile_add_recording(loading->profile, recording, &loading->options, loading->label);
    if (loading->input->kept && !loading->label)
        SWAP(*loading->input->kept, recording);
    return true;
}

static bool add_function_graph(struct loading *loading, struct bytes contents, struct error *error)
{
    const struct sample_filter *filter = &loading->selection->filter;
    if (filter->dsos.count || filter->time_text)
        return FAIL_USAGE(error, "a function graph cannot be filtered by --dsos or --time");
    CLEANUP(call_source_free)
    struct call_source *source = call_input_open_graph(contents, loading->path, error);
    struct call_selection selection = {filter->symbols, filter->comms,
                                       filter->tids.count ? filter->tids : filter->pids, filter->cpus};
    if (source)
        profile_add_calls(loading->profile, source, &selection, &loading->options, loading->label);
    return source;
}

static bool add_text(struct loading *loading, struct bytes contents, struct error *error)
{
    const char *name = input_name(loading->path);
    if (function_graph_recognise(contents))
        return add_function_graph(loading, contents, error);
    if (!input_check_text(contents, name, error))
        return false;
    if (!folded_text_is_plausible(contents))
        return FAIL(error,
                    contents.size ? "%s is not perf.data, a function graph or folded stacks" : "%s is empty",
                    name);
    if (!sample_filter_is_empty(&loading->selection->filter))
        return FAIL_USAGE(error, "%s holds folded stacks, which cannot be filtered", name);
    return profile_add_folded(loading->profile, contents, loading->options.host, loading->label) ||
           FAIL(error, "%s has a stack of more than %s frames, which is the limit", name,
                GROUPED(DEEPEST_FOLDED_STACK));
}

static bool add_input(struct loading *loading, struct error *error)
{
    struct stat status;
    bool is_file =
        text_equal(loading->path, "-") || (stat(loading->path, &status) == 0 && !S_ISDIR(status.st_mode));
    if (!loading->input->takes_text || !is_file || loading->input->raw.binaries.count)
        return add_recording(loading, input_open_recording(loading->input, loading->path, error), error);
    CLEANUP(file_unmap) struct bytes contents = {0};
    progress_begin("Reading");
    if (!input_map(loading->path, &contents, &status, error))
        return false;
    if (!perf_file_has_magic(contents))
        return add_text(loading, contents, error);
    return add_recording(
        loading, input_adopt_recording(loading->input, loading->path, &contents, &status, error), error);
}

bool input_load_profile(struct input_settings *input, struct selection_settings *selection,
                        struct profile_options options, enum frame_identity identity, struct profile *profile,
                        struct error *error)
{
    bool merges = input->paths.count > 1;
    profile_init(profile, merges ? MAX(identity, SAME_NAME_AND_FILE) : identity);
    options.no_inlines |= selection->inlines == CHOICE_NO;
    options.max_stack = selection->max_stack;
    /* Different machines' clocks make no common timeline. */
    if (merges && options.time_slice == TIME_SLICE_TO_FIT)
        options.time_slice = 0;
    for (size_t i = 0; i < MAX(input->paths.count, 1); i++) {
        struct loading loading = {input, selection, options, profile,
                                  input->paths.count ? input->paths.items[i] : default_input("perf.data")};
        loading.label = merges ? loading.path : NULL;
        loading.options.host = input->hosts ? input->hosts[i] : NULL;
        if (!add_input(&loading, error))
            return false;
    }
    (options.by_name ? profile_order_by_name : profile_finish)(profile);
    return true;
}
