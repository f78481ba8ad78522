#include "cli/command.h"

#define EACH_COMMAND(X) X(record) X(report) X(script) X(export) X(stat) X(list) X(doctor) X(help) X(completion) X(version)

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,

EACH_COMMAND(DECLARE)

const struct command *const commands[] = {EACH_COMMAND(ADDRESS) NULL};
