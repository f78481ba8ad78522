/* The list of all commands, and the search for one by name. */
#include "cli/command.h"

#include "base/text.h"

/* clang-format off */
#define EACH_COMMAND(X) \
    X(record) \
    X(report) \
    X(script) \
    X(flame) \
    X(top) \
    X(stat) \
    X(c2c) \
    X(c2c_record) \
    X(c2c_report) \
    X(mem_record) \
    X(mem_report) \
    X(list) \
    X(jitter) \
    X(annotate) \
    X(diff) \
    X(graph_record) \
    X(graph_report) \
    X(export) \
    X(doctor) \
    X(help) \
    X(completion) \
    X(version)
/* clang-format on */

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,

EACH_COMMAND(DECLARE)

const struct command *const commands[] = {EACH_COMMAND(ADDRESS) NULL};

const char *command_within(const struct command *command, const char *family)
{
    const char *rest = text_after(command->name, family);
    return rest && *rest == ' ' ? rest + 1 : NULL;
}

const struct command *command_find(char **words)
{
    const struct command *found = NULL;
    for (const struct command *const *command = commands; *command; command++) {
        const char *second = command_within(*command, words[0]);
        if (second && words[1] && text_equal(second, words[1]))
            return *command;
        if (text_equal((*command)->name, words[0]))
            found = *command;
    }
    return found;
}

bool command_is_family(const char *word)
{
    for (const struct command *const *command = commands; *command; command++)
        if (command_within(*command, word))
            return true;
    return false;
}

int command_refuse(const char *word, struct error *error)
{
    error_set(error,
              command_is_family(word) ? "%s needs \"record\" or \"report\" after it"
                                      : "\"%s\" is not a command",
              word);
    error_set_remedy(error, "perfglass --help lists the commands.");
    return EXIT_USAGE;
}
