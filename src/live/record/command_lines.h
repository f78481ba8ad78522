/*
 * Reads the command lines of a launched command and its descendants from /proc. Arguments can hold secrets,
 * so those of other processes are never read.
 *
 * A command line is read some time after the exec record. By then the process may have executed another
 * program, or its pid may have been reused. So a command line is passed on only once it is known to have been
 * read before its image ended. That is known at the image's next exec or exit record, or at the end of the
 * file. A zeroed struct reads nothing.
 */
#pragma once

#include "format/side_band.h"
#include "live/run/run.h"
#include "live/session/sampling.h"
#include "model/tasks/tasks.h"

struct command_lines {
    const struct sampling_options *options;
    /* Gets a READ record with `arguments` set. */
    void (*take)(void *context, const struct side_band *record);
    void *context;

    struct map family; /* Maps the pid of each living descendant to its `struct image_arguments`. */
    int_vector unread; /* The processes whose exec has been seen, and whose arguments have not. */
    int32_t command_pid;
    /*
     * The launched command's arguments, which need not be read from /proc. They are kept here until its first
     * exec.
     */
    struct output command;
};

/* Starts following the command, whose process is `pid`. Set the first three members beforehand. */
void command_lines_begin(struct command_lines *lines, int32_t pid, char *const *command);
/* Call it with each side-band record, in order, after `tasks` has applied it. */
void command_lines_follow(struct command_lines *lines, const struct tasks *tasks,
                          const struct side_band *record);
/* The source that reads the arguments. Add it to the run after the session's source. */
struct run_source command_lines_source(struct command_lines *lines);
/* Passes on the command lines of the processes that still run. Call it after a drain, for each file. */
void command_lines_report_living(const struct command_lines *lines);
void command_lines_free(struct command_lines *lines);
