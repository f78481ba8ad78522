/* Synthesises side-band records from /proc for what was already running when a session began. */
#pragma once

#include "format/side_band.h"
#include "kernel/tasks/target.h"

struct record_maker {
    void (*take)(void *context, struct side_band *record); /* It receives each record. */
    void *context;
    uint64_t time; /* The time that the records get. */
    /* Also describe mappings that are not executable. */
    bool with_data;
};

/* Describes the mappings of the kernel and its modules. */
void running_kernel_describe(const struct record_maker *maker);
/*
 * Makes a record with the name that exec is about to give a command. exec enables the events before it sets
 * the name, and a PMU can take samples in between.
 */
void running_command_describe(const struct record_maker *maker, int pid, const char *program);
/* Describes a process's threads and mappings. */
void running_process_describe(const struct record_maker *maker, int pid);
void running_target_describe(const struct record_maker *maker, const struct target *target);
