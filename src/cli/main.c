#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"

#include <signal.h>

static size_t words_matched(const struct command *command, char **arguments)
{
    const char *rest = text_after(command->name, arguments[0]);
    if (rest && !*rest)
        return 1;
    return rest && *rest == ' ' && arguments[1] && text_equal(rest + 1, arguments[1]) ? 2 : 0;
}

static const struct command *find_command(char **arguments, size_t *words)
{
    const struct command *best = NULL;
    *words = 0;
    for (const struct command *const *command = commands; *command; command++) {
        if (words_matched(*command, arguments) > *words) {
            best = *command;
            *words = words_matched(best, arguments);
        }
    }
    return best;
}

static int print_help(const struct command *command, struct error *error)
{
    struct console console;
    console_open(&console, NO_PAGER);
    if (command)
        help_print_command(command, &console.sink.out);
    else
        help_print_overview(&console.sink.out);
    return console_close(&console, EXIT_DONE, error);
}

static int run_command(const struct command *command, char **arguments, struct error *error)
{
    AUTO_FREE void *settings = memory_new(1, command->settings_size);
    char **operands = NULL;
    enum parse_result result = options_parse(command->options, settings, arguments,
                                             command->operands == COMMAND_OPERANDS, &operands, error);
    if (result == PARSED && command->operands == NO_OPERANDS && *operands) {
        (void)FAIL_USAGE(error, "unexpected argument \"%s\"; an input file goes after -i", *operands);
        result = PARSE_FAILED;
    }
    int status = result == PARSED        ? command->run(settings, operands, error)
                 : result == HELP_WANTED ? print_help(command, error)
                                         : failure_status(error);
    if (error->usage && !*error->remedy)
        error_set_remedy(error, "See perfglass %s --help.", command->name);
    options_release(command->options, settings);
    if (command->release)
        command->release(settings);
    return status;
}

static int dispatch(char **arguments, struct error *error)
{
    static char *version[] = {"version", NULL};
    if (!*arguments || text_equal(*arguments, "--help") || text_equal(*arguments, "-h"))
        return print_help(NULL, error) ?: *arguments ? EXIT_DONE : EXIT_USAGE;
    if (text_equal(*arguments, "--version") || text_equal(*arguments, "-v"))
        arguments = version;
    size_t words;
    const struct command *command = find_command(arguments, &words);
    if (command)
        return run_command(command, arguments + words - 1, error);
    bool is_family = false;
    for (const struct command *const *each = commands; *each; each++)
        is_family |= text_after((*each)->name, *arguments) && (*each)->name[strlen(*arguments)] == ' ';
    if (is_family && arguments[1] && (text_equal(arguments[1], "--help") || text_equal(arguments[1], "-h")))
        return print_help(NULL, error);
    error_set(error, is_family ? "%s needs \"record\" or \"report\" after it" : "\"%s\" is not a command",
              *arguments);
    error_set_remedy(error, "perfglass --help lists the commands.");
    return EXIT_USAGE;
}

int main(int count, char **arguments)
{
    /* Blocked, so that a closed pipe is an error to handle; workloads get it unblocked. */
    sigset_t pipe_signal;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    sigprocmask(SIG_BLOCK, &pipe_signal, NULL);
    struct error error = {0};
    int status = dispatch(arguments + (count > 0), &error);
    if (*error.message)
        console_print_error(&error);
    return status;
}
