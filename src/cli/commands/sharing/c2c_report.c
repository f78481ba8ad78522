/* perfglass c2c report: shows the contended cache lines of a recording. */
#include "cli/c2c_reporting.h"
#include "cli/command.h"
#include "cli/output_checks.h"

struct c2c_report_settings {
    struct input_settings input;
    struct c2c_view_settings view;
};

#define SETTINGS struct c2c_report_settings
static const struct option_spec options[] = {
    OPTIONS_OF(input, input_options),
    OPTIONS_OF(view, c2c_report_options),
    {0},
};

static int run(void *argument, char **operands, struct error *error)
{
    struct c2c_report_settings *settings = argument;
    if (!c2c_check_view(&settings->view, error) ||
        !output_check_page(settings->view.html, &settings->input, "perf.data", error))
        return failure_status(error);
    const char *path = input_single_path(&settings->input, "perf.data", error);
    return path ? c2c_report(&settings->view, &settings->input, path, error) : failure_status(error);
}

const struct command c2c_report_command = {.name = "c2c report",
                                           .synopsis = "[-i FILE] [OPTIONS]",
                                           .summary = "Show the contended cache lines of a recording",
                                           .options = options,
                                           .settings_size = sizeof(SETTINGS),
                                           .operands = NO_OPERANDS,
                                           .run = run};
