#include "cli/command.h"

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
