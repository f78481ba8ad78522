/* perfglass c2c record: samples memory accesses into a file. */
#include "cli/c2c_recording.h"
#include "cli/command.h"

const struct command c2c_record_command = {.name = "c2c record",
                                           .synopsis = "[OPTIONS] [--] [COMMAND...]",
                                           .summary =
                                               "Sample memory accesses into perf.data, with or without a PMU",
                                           .options = c2c_record_options,
                                           .settings_size = sizeof(struct c2c_record_settings),
                                           .operands = COMMAND_OPERANDS,
                                           .run = c2c_run_recording,
                                           .release = c2c_release_recording};
