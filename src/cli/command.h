/* A command of perfglass, and how one ends. */
#pragma once

#include "cli/options.h"

enum exit_status { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_INCOMPLETE = 3 };

enum operands { NO_OPERANDS, SOME_OPERANDS, COMMAND_OPERANDS };

struct command {
    const char *name; /* one word, or two */
    const char *synopsis, *summary;
    const struct option_spec *options;
    size_t settings_size;
    enum operands operands;
    /* The settings begin zeroed. Returns the exit status; an error's message, if set, is printed. */
    int (*run)(void *settings, char **operands, struct error *error);
    void (*release)(void *settings); /* for what custom options made; may be NULL */
};

/* In the order in which help lists them; NULL ends the list. */
extern const struct command *const commands[];

static inline int failure_status(const struct error *error)
{
    return error->usage ? EXIT_USAGE : EXIT_FAILED;
}

/* The command that the first word names, or the first two; or NULL. */
const struct command *command_find(char **words);
/* The command's second word, if its first is `family`; or NULL. */
const char *command_within(const struct command *command, const char *family);
bool command_is_family(const char *word);
/* Says that the word is no command. Returns the exit status. */
int command_refuse(const char *word, struct error *error);
