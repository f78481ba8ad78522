#include "cli/usage.h"

#include "base/text.h"
#include "cli/console.h"

enum { OPTION_COLUMN = 30 };

static void print_overview(struct output *out)
{
    output_text(out,
                "perfglass shows where the time went: CPU time, cache lines, kernel calls, OS jitter.\n\n"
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

int usage_show(const char *name, struct error *error)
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
