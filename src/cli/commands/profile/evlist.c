/* perfglass evlist: lists the events of a recording. */
#include "cli/command.h"
#include "cli/console.h"
#include "cli/inputs/input.h"
#include "view/file/event_list.h"

struct evlist_settings {
    struct input_settings input;
    struct event_list_options list;
};

#define SETTINGS struct evlist_settings
static const struct option_spec options[] = {
    OPTIONS_OF(input, input_file_options),
    OPTION(FLAG, "verbose", 'v', list.attributes, NULL, "Show each event's attributes"),
    OPTION(FLAG, "freq", 'F', list.rates, NULL, "Show each event's frequency or period"),
    OPTION(FLAG, "group", 'g', list.groups, NULL, "Show each group on one line"),
    {0},
};

static int run(void *argument, char **operands, struct error *error)
{
    struct evlist_settings *settings = argument;
    const char *path = input_single_path(&settings->input, "perf.data", error);
    settings->input.naming.need = NEED_HEADER;
    CLEANUP(recording_release)
    struct recording *recording = path ? input_open_recording(&settings->input, path, error) : NULL;
    if (!recording)
        return failure_status(error);
    struct console console;
    console_open(&console, NO_PAGER);
    event_list_print(&recording->file.events, settings->list, &console.sink.out);
    return console_close(&console, EXIT_DONE, error);
}

const struct command evlist_command = {.name = "evlist",
                                       .synopsis = "[-i FILE] [OPTIONS]",
                                       .summary = "List the events of a recording",
                                       .options = options,
                                       .settings_size = sizeof(SETTINGS),
                                       .operands = NO_OPERANDS,
                                       .run = run};
