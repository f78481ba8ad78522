/*
 * Describes a command of perfglass, finds one by name, and defines the exit statuses. Each command is one
 * file in commands/, and is listed in commands.c.
 */
#pragma once

#include "cli/options.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_INCOMPLETE = 3, /* There is a result, but the input was truncated or damaged. */
};

enum operands {
    NO_OPERANDS,
    SOME_OPERANDS,
    COMMAND_OPERANDS, /* The operands are a program to run, so option parsing stops at the first one. */
};

struct command {
    const char *name;     /* One word, or two as in "c2c report". */
    const char *synopsis; /* What follows the name in the usage line. */
    const char *summary;  /* One sentence for the help, without its full stop. */
    const struct option_spec *options;
    size_t settings_size; /* The size of the struct that the options are parsed into. It starts zeroed. */
    enum operands operands;
    /* Returns the exit status. If it sets an error, the caller prints it. */
    int (*run)(void *settings, char **operands, struct error *error);
    void (*release)(void *settings); /* Frees what custom options allocated. May be NULL. */
};

/* All commands, in the order of the help. NULL ends the list. */
extern const struct command *const commands[];

static inline int failure_status(const struct error *error)
{
    return error->usage ? EXIT_USAGE : EXIT_FAILED;
}

/* Returns the command that the first two words name, or else the first word; or NULL. */
const struct command *command_find(char **words);
/*
 * A family is the first word of two-word commands, such as "graph". Returns the command's second word if the
 * command belongs to this family, and otherwise NULL.
 */
const char *command_within(const struct command *command, const char *family);
bool command_is_family(const char *word);
/* Sets the error for a word that is not a command. Returns the exit status. */
int command_refuse(const char *word, struct error *error);
