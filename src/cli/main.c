/* The entry point: finds the command, parses its options, runs it, and prints its error. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/inputs/input.h"
#include "cli/usage.h"
#include "kernel/tasks/inheritance.h"
#include "kernel/tasks/signal_relay.h"
#include "kernel/tasks/workload.h"

#include <signal.h>
#include <unistd.h>

static bool takes_input_option(const struct command *command)
{
    for (const struct option_spec *spec = command->options; spec->type != OPTION_END; spec++)
        if (spec->group == input_options || spec->group == input_file_options)
            return true;
    return false;
}

/* Explains why a file that exists could not be run, as in "flame perf.data" or "record a.out". */
static void advise_on_operand(const struct command *command, const char *operand, struct error *error)
{
    if (access(operand, F_OK) != 0)
        return;
    bool is_executable = access(operand, X_OK) == 0;
    /* c2c reads files through its own "report" command. For the others, this finds the command itself. */
    const struct command *reader = command_find((char *[]){(char *)command->name, "report", NULL});
    if (is_executable && !strchr(operand, '/'))
        error_set_remedy(error, "Commands are looked up in $PATH. To run the one here, write ./%s.", operand);
    else if (!is_executable && reader && takes_input_option(reader))
        error_set_remedy(error, "To read that file as a recording, use perfglass %s -i FILE.", reader->name);
}

static int run_command(const struct command *command, char **arguments, struct error *error)
{
    AUTO_FREE void *settings = memory_new(1, command->settings_size);
    char **operands = NULL;
    enum parse_result result = options_parse(command->options, settings, arguments,
                                             command->operands == COMMAND_OPERANDS, &operands, error);
    if (result == PARSED && command->operands == NO_OPERANDS && *operands) {
        (void)FAIL_USAGE(error, "unexpected argument \"%s\"%s", *operands,
                         takes_input_option(command) ? "; an input file goes after -i" : "");
        result = PARSE_FAILED;
    }
    int status = failure_status(error);
    if (result == PARSED)
        status = command->run(settings, operands, error);
    else if (result == HELP_WANTED)
        status = usage_show(command->name, error);
    if (result == PARSED && *operands && *error->message && !*error->remedy &&
        (status == EXIT_NOT_FOUND || status == EXIT_NOT_EXECUTABLE))
        advise_on_operand(command, *operands, error);
    if (error->usage && !*error->remedy)
        error_set_remedy(error, "See perfglass %s --help.", command->name);
    options_release(command->options, settings);
    if (command->release)
        command->release(settings);
    return status;
}

static bool asks_for_help(const char *word)
{
    return word && (text_equal(word, "--help") || text_equal(word, "-h"));
}

/* perf mem takes options before its second word, as in "mem -t load record". This moves that word forward. */
static void join_command_words(char **arguments)
{
    if (!text_equal(*arguments, "mem"))
        return;
    for (char **word = arguments + 1; *word; word++) {
        char *second = *word;
        if (command_find((char *[]){*arguments, second, NULL})) {
            memmove(arguments + 2, arguments + 1, (size_t)(word - arguments - 1) * sizeof *word);
            arguments[1] = second;
            return;
        }
        if (*arguments[1] != '-')
            return;
    }
}

static int dispatch(char **arguments, struct error *error)
{
    if (!*arguments)
        return usage_show(NULL, error) ?: EXIT_USAGE;
    if (asks_for_help(*arguments))
        return usage_show(NULL, error);
    join_command_words(arguments);
    bool asks_for_version = text_equal(*arguments, "--version") || text_equal(*arguments, "-v");
    const struct command *command = command_find(asks_for_version ? (char *[]){"version", NULL} : arguments);
    if (command)
        return run_command(command, arguments + (strchr(command->name, ' ') != NULL), error);
    return command_is_family(*arguments) && asks_for_help(arguments[1]) ? usage_show(*arguments, error)
                                                                        : command_refuse(*arguments, error);
}

int main(int count, char **arguments)
{
    inheritance_save();
    /* With these blocked, a closed pipe or the file size limit makes a write fail, which we can handle. */
    sigset_t write_signals;
    sigemptyset(&write_signals);
    sigaddset(&write_signals, SIGPIPE);
    sigaddset(&write_signals, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &write_signals, NULL);
    struct error error = {0};
    int status = dispatch(arguments + (count > 0), &error);
    if (*error.message)
        console_print_error(&error);
    signal_relay_reap();
    return status;
}
