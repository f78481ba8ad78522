#include "binary/file_search.h"
#include "cli/command.h"
#include "cli/console.h"
#include "trace/pt/packets.h"

static int run(void *settings, char **operands, struct error *error)
{
    struct console console;
    console_open(&console, NO_PAGER);
    output_format(&console.sink.out, "perfglass " PERFGLASS_VERSION "\n  debuginfod: %s\n",
                  debuginfod_available() ? "yes" : "no");
    output_format(&console.sink.out, "  libipt: %s\n", packets_available() ? "yes" : "no");
    return console_close(&console, EXIT_DONE, error);
}

const struct command version_command = {
    "version",   "", "Show the version and the optional features", (const struct option_spec[]){{0}}, 0,
    NO_OPERANDS, run};
