/* perfglass flame: draws a flame graph of existing recordings, or records a command and draws that. */
#include "base/input.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/export_formats.h"
#include "cli/output_checks.h"
#include "cli/sampling_options.h"
#include "kernel/proc.h"

#include <unistd.h>

struct flame_settings {
    struct input_settings input;
    struct selection_settings selection;
    struct recorder_options recorder;
    text_list events; /* What they mean depends on whether flame records or reads. */
    const char *output, *title;
};

#define SETTINGS struct flame_settings
static const struct option_spec options[] = {
    OPTION(TEXT, "output", 'o', output, "FILE",
           "Write here (default: flame.html); an SVG if it ends in .svg"),
    OPTION(TEXT, "title", 0, title, "TEXT", "The page's title"),
    OPTIONS_OF(input, input_options),
    OPTION(
        PATHS, "event", 'e', events, "EVENTS",
        "The events to sample (default: cycles, or cpu-clock without a PMU); when reading, the one to draw"),
    OPTIONS_OF(selection, idle_options),
    OPTIONS_OF(selection, selection_options),
    OPTIONS_OF(selection, source_options),
    OPTIONS_OF(recorder.sampling, sampling_rate_specs),
    OPTION(NUMBERS, NULL, 'p', recorder.sampling.target.pids, "LIST",
           "Record these processes, until the command ends or Ctrl-C"),
    OPTION(FLAG, "all-cpus", 'a', recorder.sampling.target.all_cpus, NULL, "Record the whole system"),
    {0},
};

static char *default_title(char **command, bool with_arguments)
{
    AUTO_OUTPUT struct output line = {0};
    for (char **word = command; *word && (with_arguments || word == command); word++)
        output_format(&line, "%s%s", word > command ? " " : "", *word);
    return text_copy(*command ? output_string(&line) : "Profile");
}

/* The run may have been long, so if it cannot be drawn, its recording is kept for another try. */
static int draw(struct flame_settings *settings, const struct export_format *format, char **command,
                struct destination *recording, struct error *error)
{
    AUTO_FREE char *title = default_title(command, settings->selection.command_lines);
    int status = export_inputs(format, &settings->input, &settings->selection, settings->title ?: title,
                               settings->output, error);
    if (status == EXIT_FAILED && destination_publish(recording, &(struct error){0}))
        error_set_remedy(error, "The recording was kept. Draw it with: perfglass flame -i %s -o FILE",
                         recording->path);
    return status;
}

static int record_and_draw(struct flame_settings *settings, const struct export_format *format,
                           char **command, struct error *error)
{
    struct recorder_options *recorder = &settings->recorder;
    /* Unless it is published, this file disappears however we exit. */
    CLEANUP(destination_close) struct destination recording = {0};
    AUTO_FREE char *path = text_format("%s/perfglass-%d.data", temporary_directory(), getpid());
    if (!output_check(settings->output, NULL, NULL, error) ||
        !destination_open(&recording, path, DESTINATION_RECORDING, error))
        return failure_status(error);
    if (!recording.is_file) {
        error_set(error, "cannot create %s: it exists, and is not a regular file", path);
        return EXIT_FAILED;
    }
    recorder->output = *vector_push(&settings->input.paths, proc_descriptor_path(recording.descriptor));
    recorder->keeps_stdout = destination_is_stdout(settings->output);
    recorder_set_defaults(recorder, false);
    /* The recorder gets the file as /proc/self/fd/N, which would mean nothing to the user. */
    AUTO_FREE char *name = text_format("the temporary recording in %s", temporary_directory());
    recorder->output_name = name;
    int command_status = 0;
    struct error failure = {0};
    bool recorded = recorder_run(recorder, *command ? command : NULL, &command_status, &failure);
    signals_release();
    int status =
        recorded || recorder->saved_part ? draw(settings, format, command, &recording, error) : EXIT_DONE;
    if (recorded || status == EXIT_FAILED)
        return status ?: command_status;
    *error = failure;
    if (recorder->failed_to_write)
        error_set_remedy(error, "%s Set TMPDIR to a directory with more room.",
                         recorder->saved_part ? "The flame graph shows only the time until then."
                                              : "No samples were saved, so nothing was drawn.");
    return status_of_failed_run(command_status, error);
}

static bool choose_events(struct flame_settings *settings, bool records, struct error *error)
{
    struct sampling_options *sampling = &settings->recorder.sampling;
    if (!records && settings->events.count > 1)
        return FAIL_USAGE(error, "--event: when flame reads a recording, it draws one event");
    vector_each(text, &settings->events) {
        if (!records)
            settings->selection.event = *text;
        else if (text_equal(*text, WALL_EVENT_NAME))
            sampling->wall = true;
        else if (!parse_events_option(&sampling->events, *text, error))
            return false;
    }
    if (records && !sampling->wall && settings->selection.idle == CHOICE_NO)
        return FAIL_USAGE(error, "--no-idle needs --wall");
    return true;
}

static int run(void *argument, char **command, struct error *error)
{
    struct flame_settings *settings = argument;
    settings->output = settings->output ?: "flame.html";
    const struct export_format *format = export_format_of_drawing(settings->output, error);
    if (!format || !export_check_selection(format, &settings->selection, error))
        return EXIT_USAGE;
    bool records = *command || target_options_name_anything(&settings->recorder.sampling.target);
    const struct sampling_options *sampling = &settings->recorder.sampling;
    if (!choose_events(settings, records, error))
        return failure_status(error);
    if (records ? settings->input.paths.count
                : sampling->frequency || sampling->stacks_chosen || sampling->ring_size || sampling->wall) {
        (void)FAIL_USAGE(
            error, "flame either records (-- COMMAND, -p, -a, with -F and --wall) or reads (-i), not both");
        return EXIT_USAGE;
    }
    return records ? record_and_draw(settings, format, command, error)
                   : export_inputs(format, &settings->input, &settings->selection, settings->title,
                                   settings->output, error);
}

static void release(void *argument)
{
    struct flame_settings *settings = argument;
    selection_release(&settings->selection);
    sampling_options_free(&settings->recorder.sampling);
}

const struct command flame_command = {.name = "flame",
                                      .synopsis = "[-o FILE] [-i FILE]... | [-o FILE] -- COMMAND...",
                                      .summary =
                                          "Draw a flame graph of a recording, or of a command in one step",
                                      .options = options,
                                      .settings_size = sizeof(SETTINGS),
                                      .operands = COMMAND_OPERANDS,
                                      .run = run,
                                      .release = release};
