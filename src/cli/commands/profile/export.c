/* perfglass export: writes a profile in another tool's format. */
#include "cli/command.h"
#include "cli/export_formats.h"

struct export_settings {
    struct input_settings input;
    struct selection_settings selection;
    const char *format, *output, *title;
};

#define SETTINGS struct export_settings
static const struct option_spec options[] = {
    OPTIONS_OF(input, input_options),
    OPTION(TEXT, "format", 0, format, "NAME",
           "folded, pprof, chrome, speedscope, jsonl, html or svg (default: by the ending of -o)"),
    OPTION(TEXT, "output", 'o', output, "FILE", "Write here instead of to standard output"),
    OPTION(TEXT, "title", 0, title, "TEXT", "The profile's name, in formats that have one"),
    OPTIONS_OF(selection, event_options),
    OPTIONS_OF(selection, idle_options),
    OPTIONS_OF(selection, selection_options),
    OPTIONS_OF(selection, source_options),
    {0},
};

static int run(void *argument, char **operands, struct error *error)
{
    struct export_settings *settings = argument;
    const struct export_format *format = export_format_choose(settings->format, settings->output, error);
    return format ? export_inputs(format, &settings->input, &settings->selection, settings->title,
                                  settings->output, error)
                  : EXIT_USAGE;
}

static void release(void *settings)
{
    selection_release(&((struct export_settings *)settings)->selection);
}

const struct command export_command = {.name = "export",
                                       .synopsis = "[-i FILE]... [--format NAME] [-o FILE]",
                                       .summary = "Write a profile in another tool's format",
                                       .options = options,
                                       .settings_size = sizeof(SETTINGS),
                                       .operands = NO_OPERANDS,
                                       .run = run,
                                       .release = release};
