#include "cli/inputs/input.h"

#include "base/input.h"
#include "base/text.h"
#include "cli/console.h"
#include "kernel/events/event_open.h"
#include "live/this_system.h"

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

/* Long enough for the writer of a pipeline to start. The value was chosen by judgement, not measured. */
enum { PIPE_WAIT_MS = 200 };

#define SETTINGS struct input_settings
const struct option_spec input_file_options[] = {
    OPTION(PATHS, "input", 'i', paths, "FILE", "Read this file or directory, or - for standard input"),
    OPTION(FLAG, "force", 'f', naming.force, NULL, "Trust JIT maps that belong to another user"),
    {0},
};

const struct option_spec input_options[] = {
    {.type = OPTION_GROUP, .group = input_file_options},
    OPTION(FLAG, "interpreter-frames", 0, naming.shows_interpreter, NULL, INTERPRETER_FRAMES_HELP),
    OPTION(FLAG, "stdio", 0, stdio, NULL, "Print text, even on a terminal"),
    OPTION(CHOICE, "demangle", 0, demangle, NULL, "Demangle C++ and Rust names (default: yes)"),
    OPTION(CUSTOM, "symfs", 0, naming.search.symfs, "DIR", "Look for binaries below this directory",
           parse_existing_path),
    OPTION(CUSTOM, "vmlinux", 'k', naming.vmlinux, "FILE", "Take kernel symbols from this image",
           parse_existing_path),
    OPTION(CUSTOM, "kallsyms", 0, naming.kallsyms, "FILE",
           "Take kernel symbols from this copy of /proc/kallsyms", parse_existing_path),
    OPTION(CUSTOM, "kcore", 0, naming.kcore, "FILE",
           "Intel PT: take kernel code from this copy of /proc/kcore", parse_existing_path),
    OPTION(PATHS, "binary", 0, raw.binaries, "FILE[@ADDRESS]",
           "Read the input as a raw Intel PT stream, with this file as the traced code"),
    OPTION(REAL, "tsc-mhz", 0, raw.tsc_mhz, "MHZ",
           "The TSC frequency, for converting a raw Intel PT stream's timestamps"),
    OPTION(CUSTOM, "debuginfod", 0, naming.search.debuginfod, "[=URLS]",
           "Fetch missing files from debuginfod servers", parse_debuginfod),
    {0},
};

/*
 * Like perf, we read a pipe on standard input even without "-i -". But a script may leave an idle pipe there,
 * so if the default file exists, we wait for data only briefly.
 */
const char *input_default_path(const char *fallback)
{
    struct stat status;
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    if (fstat(STDIN_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode))
        return fallback;
    bool has_file = access(fallback, F_OK) == 0;
    return poll(&input, 1, has_file ? PIPE_WAIT_MS : -1) == 1 && input.revents & POLLIN ? "-" : fallback;
}

const char *input_single_path(struct input_settings *settings, const char *fallback, struct error *error)
{
    if (settings->paths.count > 1) {
        (void)FAIL_USAGE(error, "this command reads one input; report, flame and export merge several");
        return NULL;
    }
    return settings->paths.count ? settings->paths.items[0] : input_default_path(fallback);
}

static struct naming_options naming_of(const struct input_settings *settings)
{
    struct naming_options naming = settings->naming;
    naming.keeps_mangled = settings->demangle == CHOICE_NO;
    naming.system = &this_system;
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
