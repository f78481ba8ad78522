/* perfglass mem record: does the same as c2c record, but takes the option letters of perf mem. */
#include "cli/c2c_recording.h"
#include "cli/command.h"

#define SETTINGS struct c2c_record_settings
static const struct option_spec options[] = {
    {.type = OPTION_GROUP, .group = memory_sampling_options},
    OPTION(CUSTOM, "type", 't', memory.operations, "LIST",
           "With PEBS, sample only these of load and store (default: both)", parse_memory_operations),
    OPTION_ALWAYS("phys-data", 'p', "As in perf; physical addresses are recorded wherever that is allowed"),
    OPTION(FLAG, NULL, 'U', memory.only_user, NULL, "The same as -u"),
    OPTION(FLAG, NULL, 'K', memory.only_kernel, NULL, "The same as -k"),
    OPTION(NUMBERS, "pid", 0, recorder.sampling.target.pids, "LIST", "Measure these processes"),
    OPTION(NUMBERS, "tid", 0, recorder.sampling.target.tids, "LIST", "Measure these threads"),
    {0},
};

const struct command mem_record_command = {.name = "mem record",
                                           .synopsis = "[OPTIONS] [--] [COMMAND...]",
                                           .summary = "Sample memory accesses, as c2c record does",
                                           .options = options,
                                           .settings_size = sizeof(SETTINGS),
                                           .operands = COMMAND_OPERANDS,
                                           .run = c2c_run_recording,
                                           .release = c2c_release_recording};
