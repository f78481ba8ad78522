/* perfglass c2c record: samples memory accesses into a file. */
#include "cli/c2c_recording.h"
#include "cli/command.h"

static int run(void *argument, char **command, struct error *error)
{
    struct c2c_record_settings *settings = argument;
    int status = 0;
    if (settings->lists_events)
        return c2c_list_events(settings, error);
    c2c_make_recording(settings, command, &status, error);
    return status;
}

static void release(void *settings)
{
    sampling_options_free(&((struct c2c_record_settings *)settings)->recorder.sampling);
}

const struct command c2c_record_command = {.name = "c2c record",
                                           .synopsis = "[OPTIONS] [--] [COMMAND...]",
                                           .summary =
                                               "Sample memory accesses into perf.data, with or without a PMU",
                                           .options = c2c_record_options,
                                           .settings_size = sizeof(struct c2c_record_settings),
                                           .operands = COMMAND_OPERANDS,
                                           .run = run,
                                           .release = release};
