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
    X(evlist) \
    X(buildid_list) \
    X(inject) \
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

/* Commands of perf that we lack, each with the nearest thing that we have. */
static const struct {
    const char *name, *instead;
} missing_commands[] = {
    {.name = "trace",
     .instead = "To list system calls, use perfglass record -e 'syscalls:*' and then perfglass script. For "
                "the time that they block, use perfglass record --wall."},
    {.name = "probe",
     .instead = "To trace a kernel function, use perfglass graph record. perfglass record -e also takes the "
                "probes that tracefs already has."},
    {.name = "sched",
     .instead = "For the time that threads wait for a CPU, use perfglass record --wall and then perfglass "
                "report --tasks. For single delays, use perfglass jitter."},
    {.name = "lock",
     .instead =
         "For a program's contended locks, use perfglass record --wall and then perfglass report --locks."},
    {.name = "kvm",
     .instead =
         "Run perfglass record inside the guest. On the host, perfglass stat -e 'kvm:*' counts its exits."},
    {.name = "ftrace", .instead = "Use perfglass graph record and then perfglass graph report."},
    {.name = "archive", .instead = "A recording of perfglass carries its names, so copy just the file."},
    {.name = "data", .instead = "To convert a recording, use perfglass export or perfglass script --json."},
};

int command_refuse(const char *word, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(missing_commands); i++) {
        if (text_equal(word, missing_commands[i].name)) {
            error_set(error, "perf's command \"%s\" is not supported", word);
            error_set_remedy(error, "%s", missing_commands[i].instead);
            return EXIT_USAGE;
        }
    }
    error_set(error,
              command_is_family(word) ? "%s needs \"record\" or \"report\" after it"
                                      : "\"%s\" is not a command",
              word);
    error_set_remedy(error, "perfglass --help lists the commands.");
    return EXIT_USAGE;
}
