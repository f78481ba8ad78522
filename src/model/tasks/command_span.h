/*
 * Judges from its task records whether a file covers a command from its start to its exit. This is for files
 * that do not say so themselves, such as perf's. A zeroed struct is the state before the first record.
 */
#pragma once

#include "format/side_band.h"

struct command_span {
    int32_t pid; /* the pid of the first process that the file names */
    bool has_started, has_exited;
    bool follows_others; /* other processes were recorded before the command started (-a, -p) */
};

/* The records must come in time order. */
void command_span_add(struct command_span *span, const struct side_band *record);
bool command_span_is_whole(const struct command_span *span, const struct events *events);
