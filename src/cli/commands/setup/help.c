/* perfglass help: shows a command's options, or prints those of all commands for the manual page. */
#include "cli/command.h"
#include "cli/console.h"
#include "cli/usage.h"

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
    return usage_show(command ? command->name : *operands, error);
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
