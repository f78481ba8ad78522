#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/input.h"
#include "view/folded.h"

struct export_settings {
    struct input_settings input;
    struct selection_settings selection;
    const char *format, *output;
};

#define SETTINGS struct export_settings
static const struct option_spec options[] = {
    OPTIONS_OF(input, input_options),
    OPTION(TEXT, "format", 0, format, "NAME", "folded"),
    OPTION(TEXT, "output", 'o', output, "FILE", "Write here instead of to standard output"),
    OPTIONS_OF(selection, selection_options),
    {0},
};

static int run(void *argument, char **operands, struct error *error)
{
    struct export_settings *settings = argument;
    CLEANUP(profile_free) struct profile profile;
    struct console console;
    if (!input_load_profile(&settings->input, &settings->selection, (struct profile_options){BY_COMM},
                            SAME_NAME, &profile, error) ||
        !console_open_file(&console, settings->output, error))
        return failure_status(error);
    profile_order_by_name(&profile);
    folded_print(&profile, &console.sink);
    int status = console_close(&console, status_of_health(&profile.health), error);
    if (!console.sink.failure)
        console_print_health(&profile.health);
    return status;
}

static void release(void *settings)
{
    selection_release(&((struct export_settings *)settings)->selection);
}

const struct command export_command = {"export",
                                       "[-i FILE]... [--format NAME] [-o FILE]",
                                       "Write a profile in another tool's format",
                                       options,
                                       sizeof(SETTINGS),
                                       NO_OPERANDS,
                                       run,
                                       release};
