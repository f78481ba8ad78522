/* Side-band records for what already runs, made up from /proc. */
#pragma once

#include "format/side_band.h"
#include "kernel/tasks/target.h"

struct record_maker {
    void (*take)(void *context, struct side_band *record);
    void *context;
    uint64_t time;
    bool with_data; /* also mappings that are not executable */
};

/* The kernel's own mapping and its modules'. */
void running_kernel_describe(const struct record_maker *maker);
/* The name that exec is about to give a command. Exec starts the events first, and a PMU samples in between.
 */
void running_command_describe(const struct record_maker *maker, int pid, const char *program);
/* A process's threads and mappings. */
void running_process_describe(const struct record_maker *maker, int pid);
void running_target_describe(const struct record_maker *maker, const struct target *target);
