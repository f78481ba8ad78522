/* --help and the manual's list of options: both from the tables of commands and options. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"

enum { OPTION_COLUMN = 30 };

static void print_overview(struct output *out)
{
    output_text(out,
                "perfglass tells you where the time went: CPU time, cache lines, kernel calls, OS jitter.\n\n"
                "Usage: perfglass COMMAND [OPTIONS]\n\n");
    for (const struct command *const *command = commands; *command; command++)
        output_format(out, "  %-14s %s\n", (*command)->name, (*command)->summary);
    output_text(out, "\nStart with:  perfglass record -- ./program && perfglass report\n"
                     "perfglass COMMAND --help lists a command's options.\n");
}

static void print_command(const struct command *command, struct output *out)
{
    AUTO_VECTOR option_list flat = {0};
    options_flatten(command->options, 0, &flat);
    output_format(out, "Usage: perfglass %s %s\n\n%s.\n%s", command->name, command->synopsis,
                  command->summary, flat.count ? "\n" : "");
    vector_each(spec, &flat) {
        size_t start = out->size;
        output_text(out, spec->letter ? "  " : "      ");
        option_describe(spec, out);
        if (out->size - start + 2 > OPTION_COLUMN) {
            output_char(out, '\n');
            start = out->size;
        }
        output_repeat(out, ' ', OPTION_COLUMN - (out->size - start));
        output_text(out, spec->help);
        option_describe_aliases(spec, out);
        output_char(out, '\n');
    }
}

int help_show(const char *name, struct error *error)
{
    struct console console;
    struct output *out = &console.sink.out;
    console_open(&console, NO_PAGER);
    if (!name)
        print_overview(out);
    for (const struct command *const *command = commands; name && *command; command++) {
        if (text_equal((*command)->name, name) || command_within(*command, name)) {
            output_text(out, out->size ? "\n" : "");
            print_command(*command, out);
        }
    }
    return console_close(&console, EXIT_DONE, error);
}

static void append_scdoc_text(struct output *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("*_\\", *text))
            output_char(out, '\\');
        output_char(out, *text);
    }
}

static void print_manual_options(struct output *out)
{
    for (const struct command *const *command = commands; *command; command++) {
        AUTO_VECTOR option_list flat = {0};
        options_flatten((*command)->options, 0, &flat);
        output_format(out, "\n## %s\n\n*perfglass %s* ", (*command)->name, (*command)->name);
        append_scdoc_text(out, (*command)->synopsis);
        output_format(out, "\n\n%s.\n", (*command)->summary);
        vector_each(spec, &flat) {
            AUTO_OUTPUT struct output name = {0};
            option_describe(spec, &name);
            output_text(out, "\n*");
            append_scdoc_text(out, output_string(&name));
            output_text(out, "*\n\t");
            output_text(out, strchr("-.#|[]:", *spec->help) ? "\\" : "");
            append_scdoc_text(out, spec->help);
            option_describe_aliases(spec, out);
            output_char(out, '\n');
        }
    }
}

struct help_settings {
    bool manual;
};

static int run_help(void *argument, char **operands, struct error *error)
{
    if (((struct help_settings *)argument)->manual) {
        struct console console;
        console_open(&console, NO_PAGER);
        print_manual_options(&console.sink.out);
        return console_close(&console, EXIT_DONE, error);
    }
    const struct command *command = *operands ? command_find(operands) : NULL;
    if (*operands && !command && !command_is_family(*operands))
        return command_refuse(*operands, error);
    return help_show(command ? command->name : *operands, error);
}

#define SETTINGS struct help_settings
static const struct option_spec help_options[] = {
    OPTION(FLAG, "manual", 0, manual, NULL, "Print every command's options as scdoc, for the manual"),
    {0},
};

const struct command help_command = {.name = "help",
                                     .synopsis = "[COMMAND]",
                                     .summary = "Show a command's options",
                                     .options = help_options,
                                     .settings_size = sizeof(SETTINGS),
                                     .operands = SOME_OPERANDS,
                                     .run = run_help};
