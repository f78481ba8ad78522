#include "cli/export_formats.h"

#include "analysis/profile/time_split.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/output_checks.h"
#include "cli/page_panels.h"

#include <unistd.h>

#define BY_THREAD (BY_COMM | BY_PID | BY_TID)

/* The first match wins, so .speedscope.json must come before .json. */
static const struct export_format formats[] = {
    {.name = "speedscope",
     .endings = ".speedscope.json .speedscope",
     .write = export_speedscope,
     .identity = SAME_NAME_AND_FILE,
     .needs = {.context_fields = BY_COMM}},
    {.name = "folded",
     .endings = ".folded .collapsed .txt",
     .write = export_folded,
     .identity = SAME_NAME,
     .needs = {.context_fields = BY_COMM}},
    {.name = "pprof",
     .endings = ".pprof .pb.gz .pb .prof .gz",
     .write = export_pprof,
     .identity = SAME_NAME_AND_FILE,
     .needs = {.context_fields = BY_COMM, .inline_leaves = true, .with_lines = true, .full_paths = true}},
    {.name = "chrome",
     .endings = ".json .trace",
     .write = export_chrome,
     .identity = SAME_NAME_AND_FILE,
     .needs = {.context_fields = BY_THREAD, .time_slice = 1}},
    {.name = "jsonl",
     .endings = ".jsonl .ndjson",
     .write = export_jsonl,
     .identity = SAME_NAME,
     .needs = {.context_fields = BY_COMM | BY_HOST, .time_slice = SECOND, .wall_clock = true}},
    {.name = "html",
     .endings = ".html .htm",
     .write = export_html,
     .identity = SAME_NAME_AND_FILE,
     .needs = {.context_fields = BY_THREAD, .time_slice = TIME_SLICE_TO_FIT}},
    {.name = "svg",
     .endings = ".svg",
     .write = export_svg,
     .identity = SAME_NAME,
     .needs = {.context_fields = BY_COMM}},
};

static const struct export_format *find_format(const char *name, const char *path)
{
    for (const struct export_format *format = formats; format < formats + COUNT_OF(formats); format++)
        if (name ? text_equal(format->name, name) : path && output_has_ending(path, format->endings))
            return format;
    return NULL;
}

/* Only pprof is compressed. Without --format, NAME.json.gz would get pprof although it asks for JSON. */
static bool check_compression(const struct export_format *format, bool is_named, const char *path,
                              struct error *error)
{
    if (!output_has_ending(path, ".gz"))
        return true;
    AUTO_FREE char *stem = text_copy_part(path, strlen(path) - strlen(".gz"));
    const struct export_format *meant = is_named ? format : find_format(NULL, stem) ?: format;
    return meant->write == export_pprof ||
           FAIL_USAGE(error, "-o %s: the %s format is not compressed; pipe it through gzip instead", path,
                      meant->name);
}

const struct export_format *export_format_choose(const char *name, const char *path, struct error *error)
{
    const struct export_format *format = find_format(name, path);
    if (format && path &&
        (!output_check_foreign_ending("-o", path, error) || !check_compression(format, name, path, error)))
        return NULL;
    if (format)
        return format;
    if (name)
        error_set(error, "--format: \"%s\" is not supported", name);
    else
        error_set(error, "which format? Give --format, or -o with a file name whose ending names a format");
    error_set_remedy(error, "The formats are folded, pprof, chrome, speedscope, jsonl, html and svg.");
    error->usage = true;
    return NULL;
}

const struct export_format *export_format_of_drawing(const char *path, struct error *error)
{
    if (output_ending(path) && !output_has_ending(path, ".html .htm .svg")) {
        (void)FAIL_USAGE(error, "-o %s: a flame graph is written as .html or .svg", path);
        error_set_remedy(error,
                         "Other formats come from perfglass export, and recordings from perfglass record.");
        return NULL;
    }
    return find_format(NULL, output_has_ending(path, ".svg") ? path : "flame.html");
}

int export_write(const struct export_format *format, struct export_request request, const char *path,
                 struct error *error)
{
    bool to_stdout = !path || text_equal(path, "-");
    struct console console;
    if (format->write == export_pprof && to_stdout && isatty(STDOUT_FILENO))
        (void)FAIL_USAGE(error, "pprof is a binary format: give -o FILE");
    if (*error->message || !console_open_file(&console, path, error))
        return failure_status(error);
    format->write(&request, &console.sink);
    int status = console_close(&console, status_of_health(&request.profile->health), error);
    if (status != EXIT_FAILED && !to_stdout)
        console_remark("Wrote %s.", path);
    if (!console.sink.failure && status != EXIT_FAILED)
        console_print_health(&request.profile->health);
    return status;
}

bool export_check_selection(const struct export_format *format, const struct selection_settings *selection,
                            struct error *error)
{
    return !selection->source_text || format->write == export_html ||
           FAIL_USAGE(error, "--source: only an HTML page can hold source text, and the format is %s",
                      format->name);
}

int export_inputs(const struct export_format *format, struct input_settings *input,
                  struct selection_settings *selection, const char *title, const char *path,
                  struct error *error)
{
    if (!export_check_selection(format, selection, error) || !output_check(path, input, "perf.data", error))
        return failure_status(error);
    CLEANUP(recording_release) struct recording *recording = NULL;
    input->kept = format->write == export_html ? &recording : NULL;
    CLEANUP(profile_free) struct profile profile;
    struct profile_options needs = format->needs;
    needs.by_name = true;
    CLEANUP(leaf_counts_free) struct leaf_counts leaves = {0};
    needs.leaves = input->kept && input->paths.count <= 1 ? &leaves : NULL;
    if (!input_load_profile(input, selection, needs, format->identity, &profile, error))
        return failure_status(error);
    if (format->needs.time_slice && format->write != export_html && !profile_has_all_times(&profile)) {
        error_set(error, "the %s format needs each sample's time, which this input does not have",
                  format->name);
        return EXIT_FAILED;
    }
    bool is_drawing = format->write == export_html || format->write == export_svg;
    AUTO_FREE char *filter = is_drawing ? selection_describe(selection) : NULL;
    if (filter && !profile_used_events(&profile)) {
        error_set(error, "no sample passes %s, so there is nothing to draw", filter);
        return EXIT_FAILED;
    }
    CLEANUP(page_panels_free) struct html_panels panels = {0};
    if (recording)
        page_panels_find(&panels, recording, &profile, &leaves, selection);
    else if (selection->source_text)
        console_remark("The page has no source text, because that needs a single perf.data file as input.");
    const char *first = input->paths.count ? text_base_name(input->paths.items[0]) : "perf.data";
    AUTO_FREE char *default_title = input->paths.count > 1
                                        ? text_format("%s and %zu more", first, input->paths.count - 1)
                                        : text_copy(text_equal(first, "-") ? "Profile" : first);
    title = title ?: default_title;
    AUTO_FREE char *whole_title = is_drawing ? selection_title(selection, title) : text_copy(title);
    return export_write(format,
                        (struct export_request){.profile = &profile, .panels = &panels, .title = whole_title},
                        path, error);
}
