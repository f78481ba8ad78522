/* Prints the text of --help, from the tables of commands and options. */
#pragma once

#include "base/error.h"

/*
 * Prints the options of the named command and of its subcommands. If `name` is NULL, it lists all commands.
 * Returns the exit status.
 */
int usage_show(const char *name, struct error *error);
