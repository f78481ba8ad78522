#include "base/input.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/export_formats.h"
#include "cli/sampling_options.h"

#include <unistd.h>

struct flame_settings {
    struct input_settings input;
    struct selection_settings selection;
    struct recorder_options recorder;
    const char *output, *title;
};

#define SETTINGS struct flame_settings
static const struct option_spec options[] = {
    OPTION(TEXT, "output", 'o', output, "FILE",
           "Write here (default: flame.html); an SVG if it ends in .svg"),
    OPTION(TEXT, "title", 0, title, "TEXT", "The page's title"),
    OPTIONS_OF(input, input_options),
    OPTIONS_OF(selection, selection_options),
    OPTIONS_OF(recorder.sampling, sampling_rate_specs),
    OPTION(NUMBERS, NULL, 'p', recorder.sampling.target.pids, "LIST",
           "Record these processes, until the command ends or Ctrl-C"),
    OPTION(FLAG, "all-cpus", 'a', recorder.sampling.target.all_cpus, NULL, "Record the whole system"),
    {0},
};

static char *command_line(char **command)
{
    AUTO_OUTPUT struct output line = {0};
    for (char **word = command; *word; word++)
        output_format(&line, "%s%s", word > command ? " " : "", *word);
    return text_copy(*command ? output_string(&line) : "Profile");
}

/* The recording is not kept, so a bad -o must show before the command runs. A device or FIFO is left alone.
 */
static bool can_be_written(const char *path, struct error *error)
{
    struct stat status;
    if (text_equal(path, "-") ||
        (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
        return true;
    struct destination trial = {0};
    bool opened = destination_open(&trial, path, 0666, error);
    destination_close(&trial);
    return opened;
}

static int record_and_draw(struct flame_settings *settings, const struct export_format *format,
                           char **command, struct error *error)
{
    if (!can_be_written(settings->output, error))
        return EXIT_FAILED;
    AUTO_FREE char *directory = text_format("%s/perfglass-XXXXXX", temporary_directory());
    if (!mkdtemp(directory)) {
        error_set(error, "cannot create a directory in %s: %m", temporary_directory());
        return EXIT_FAILED;
    }
    const char *path = settings->recorder.output =
        *vector_push(&settings->input.paths, text_format("%s/perf.data", directory));
    recorder_set_defaults(&settings->recorder, false);
    int command_status = 0, status;
    AUTO_FREE char *title = command_line(command);
    if (recorder_run(&settings->recorder, *command ? command : NULL, &command_status, error))
        status = export_inputs(format, &settings->input, &settings->selection, settings->title ?: title,
                               settings->output, error);
    else
        status = status_of_failed_run(command_status, error);
    unlink(path);
    rmdir(directory);
    return status ?: command_status;
}

static int run(void *argument, char **command, struct error *error)
{
    struct flame_settings *settings = argument;
    settings->output = settings->output ?: "flame.html";
    const struct export_format *format = export_format_of_drawing(settings->output, error);
    if (!format)
        return EXIT_USAGE;
    bool records = *command || target_options_name_anything(&settings->recorder.sampling.target);
    const struct sampling_options *sampling = &settings->recorder.sampling;
    if (records ? settings->input.paths.count
                : sampling->events.count || sampling->frequency || sampling->stacks_chosen ||
                      sampling->ring_size) {
        (void)FAIL_USAGE(error,
                         "flame either records (-- COMMAND, -p, -a, with -e and -F) or reads (-i), not both");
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

const struct command flame_command = {"flame",
                                      "[-o FILE] [-i FILE]... | [-o FILE] -- COMMAND...",
                                      "Draw a flame graph of a recording, or of a command in one step",
                                      options,
                                      sizeof(SETTINGS),
                                      COMMAND_OPERANDS,
                                      run,
                                      release};
