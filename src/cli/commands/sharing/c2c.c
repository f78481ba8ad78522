/* perfglass c2c: records memory accesses and reports the contended cache lines, in one step. */
#include "base/text.h"
#include "cli/c2c_recording.h"
#include "cli/c2c_reporting.h"
#include "cli/command.h"
#include "cli/output_checks.h"

struct c2c_settings {
    struct c2c_record_settings record;
    struct c2c_view_settings view;
};

#define SETTINGS struct c2c_settings
static const struct option_spec options[] = {
    OPTIONS_OF(record, c2c_record_options),
    OPTIONS_OF(view, c2c_view_options),
    OPTION_ALWAYS("stdio", 0, "As in perf; this command always prints text"),
    {0},
};

static bool check_outputs(const char *recording, const char *page, struct error *error)
{
    if (destination_is_stdout(recording))
        return FAIL_USAGE(error,
                          "-o - needs c2c record, because the report has to read the recording from a file");
    if (outputs_collide(page, recording))
        return FAIL_USAGE(error, "--html needs a file of its own, and %s is for the recording", recording);
    return output_check_page(page, NULL, NULL, error);
}

/*
 * Recognises a recording of c2c by its samples' data source field or, for timer samples, by its block of
 * watchpoint hits.
 */
static bool is_c2c_recording(const char *path)
{
    struct stat status;
    struct perf_file file;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !perf_file_open(&file, path, &(struct error){0}))
        return false;
    bool found = appendix_block(output_contents(&file.appendix), BLOCK_WATCH).at;
    vector_each(event, &file.events.list)
        found |= ((*event)->attr.sample_type & PERF_SAMPLE_DATA_SRC) != 0;
    perf_file_close(&file);
    return found;
}

static int run(void *argument, char **command, struct error *error)
{
    struct c2c_settings *settings = argument;
    struct recorder_options *recorder = &settings->record.recorder;
    const char *page = settings->view.html;
    int status = 0;
    if (settings->record.lists_events)
        return c2c_list_events(&settings->record, error);
    if (!c2c_check_view(&settings->view, error) ||
        !check_outputs(recorder->output ?: "perf.data", page, error))
        return failure_status(error);
    recorder->keeps_stdout = settings->view.json || (page && destination_is_stdout(page));
    /* The user asked for a report, not for a new perf.data, and may not expect the earlier one to move. */
    recorder->announces_move = true;
    recorder->keeps_displaced = !recorder->output && !is_c2c_recording("perf.data.old");
    if (!c2c_make_recording(&settings->record, command, &status, error))
        return status;
    signals_release();
    int reported =
        c2c_report(&settings->view, &(struct input_settings){.stdio = true}, recorder->written_path, error);
    return status ?: reported;
}

static void release(void *settings)
{
    sampling_options_free(&((struct c2c_settings *)settings)->record.recorder.sampling);
}

const struct command c2c_command = {.name = "c2c",
                                    .synopsis = "[OPTIONS] [--] [COMMAND...]",
                                    .summary =
                                        "Find contended cache lines, and name the struct members on them",
                                    .options = options,
                                    .settings_size = sizeof(SETTINGS),
                                    .operands = COMMAND_OPERANDS,
                                    .run = run,
                                    .release = release};
