#include "cli/input.h"

#include "base/text.h"
#include "cli/console.h"
#include "kernel/event_open.h"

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
           FAIL(error,
                "--debuginfod needs libdebuginfod, which is not installed or not usable in this build");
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

#define SETTINGS struct selection_settings
const struct option_spec selection_options[] = {
    OPTION(TEXTS, "comms", 'c', filter.comms, "LIST", "Only samples of these commands"),
    OPTION(TEXTS, "dsos", 'd', filter.dsos, "LIST", "Only samples in these files"),
    OPTION(CUSTOM, "symbols", 'S', filter.symbols, "LIST", "Only samples in these functions", parse_symbols),
    OPTION(NUMBERS, "pid", 0, filter.pids, "LIST", "Only samples of these processes"),
    OPTION(NUMBERS, "tid", 0, filter.tids, "LIST", "Only samples of these threads"),
    OPTION(NUMBERS, "cpu", 'C', filter.cpus, "LIST", "Only samples on these CPUs"),
    OPTION(TEXT, "time", 0, filter.time_text, "RANGE",
           "Only samples from START,STOP (seconds), or a share: 10%/2, 0%-10%"),
    OPTION(CHOICE, "inline", 0, inlines, NULL, "Show inlined functions in stacks (default: yes)"),
    OPTION(NUMBER, "max-stack", 0, max_stack, "N", "Keep only the innermost N frames"),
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

struct recording *input_open_recording(const struct input_settings *settings, const char *path,
                                       struct error *error)
{
    struct naming_options naming = settings->naming;
    naming.read_event_clock = event_clock_read;
    progress_begin("Reading");
    struct recording *recording = recording_open(path, &naming, error);
    if (!recording && !settings->paths.count && access(path, F_OK) != 0)
        error_set_remedy(error, "Make a recording with: perfglass record -- COMMAND");
    return recording;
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

static bool add_input(struct input_settings *input, const char *path, struct selection_settings *selection,
                      struct profile_options options, struct profile *profile, struct error *error)
{
    CLEANUP(recording_release) struct recording *recording = input_open_recording(input, path, error);
    if (!recording || !selection_prepare(selection, recording, &options.filter, error))
        return false;
    profile_add_recording(profile, recording, &options, input->paths.count > 1 ? path : NULL);
    return true;
}

bool input_load_profile(struct input_settings *input, struct selection_settings *selection,
                        struct profile_options options, enum frame_identity identity, struct profile *profile,
                        struct error *error)
{
    profile_init(profile, input->paths.count > 1 ? MAX(identity, SAME_NAME_AND_FILE) : identity);
    options.no_inlines |= selection->inlines == CHOICE_NO;
    options.max_stack = selection->max_stack;
    for (size_t i = 0; i < MAX(input->paths.count, 1); i++)
        if (!add_input(input, input->paths.count ? input->paths.items[i] : default_input("perf.data"),
                       selection, options, profile, error))
            return false;
    profile_finish(profile);
    return true;
}
