/*
 * Writes a session to perf.data. The samples of events that overwrite are kept in memory instead, and reach a
 * file only with a snapshot or at the end. That mode is called the flight recorder.
 */
#pragma once

#include "live/pt/trace_rings.h"
#include "live/record/command_lines.h"
#include "live/record/extra_workers.h"
#include "live/record/file_series.h"
#include "live/record/flight.h"
#include "live/record/recording_file.h"
#include "live/run/control.h"
#include "live/session/pruning.h"

#include <limits.h>

struct recorder;

struct recorder_options {
    struct sampling_options sampling;
    const char *output;
    const char *output_name; /* What write errors call the file, or NULL to use its path. */
    /* Standard output is reserved, so the command writes to standard error. */
    bool keeps_stdout;
    int compression_level;
    const char *control; /* The value of --control, or NULL. */
    /*
     * The nanoseconds before sampling starts. If it is negative, sampling starts when --control enables it.
     */
    int64_t delay;
    bool switches;        /* --switch-output: SIGUSR2 begins a new file. */
    uint64_t switch_size; /* So does reaching this size, unless it is 0. */
    uint64_t switch_time; /* So does reaching this age, unless it is 0. */
    /*
     * With `switches`, a file is called `output` while it is written, and gets its timestamp when it is
     * complete.
     */
    bool stamps_finished_files;
    uint64_t
        most_files; /* With `switches`, the run deletes its oldest files beyond this many, unless it is 0. */
    uint64_t largest_size; /* The recording ends when its file has this size, unless it is 0. */
    bool tracks_health;    /* Count what recording_file_health needs. */
    /* Inform the user when an earlier file becomes PATH.old. */
    bool announces_move;
    /* Never delete the earlier PATH.old, even after a run that succeeds. */
    bool keeps_displaced;

    /* Set by recorder_run. */
    bool failed_to_write; /* The run failed because its file could not be created or written. */
    /* Where the last file is, which is not always `output`. */
    char written_path[PATH_MAX];
    /* The run failed, but that file holds the samples up to the failure. */
    bool saved_part;

    /* Hooks for the code that runs the recorder. All are optional. */
    void *context;
    /* Called once the events are open, just before the command starts. */
    void (*on_start)(void *context, struct recorder *recorder);
    /*
     * A source of the run loop, called after each drain. Returns the longest that the loop may sleep, or 0 to
     * end the recording.
     */
    uint64_t (*on_poll)(void *context, struct recorder *recorder);
    void (*on_sample)(void *context, struct recorder *recorder, const struct sample *sample);
    /* Called before a file is finished, and may add to its `blocks`. */
    void (*on_finishing)(void *context, struct recorder *recorder, struct recording_file *file);
    /* Called once a file is complete and has its final name. */
    void (*on_file)(void *context, struct recorder *recorder, struct recording_file *file);
    void (*on_remark)(void *context, const char *text); /* Receives each message for the user. */
};

struct recorder {
    struct recorder_options *options;
    struct session session;
    struct trace_rings trace;
    struct control control;
    struct resolver *resolver;
    struct recording_file file; /* The current file. A snapshot may go to a separate one. */
    bool writes_continuously;   /* Some events do not overwrite, so `file` grows during the run. */
    bool is_flight_recorder;    /* Some events overwrite, and their samples wait in `flight`. */
    struct flight flight;
    extra_workers workers;
    struct file_series series; /* The files that have timestamps. */
    struct command_lines command_lines;
    /*
     * The file that is being finished, while it gets the command lines of the living processes. Otherwise
     * NULL.
     */
    struct recording_file *finishing;
    uint64_t poll_interval;     /* What on_poll has last returned. */
    uint64_t began, file_began; /* When the recording and the current file began. */
    uint64_t flushed, pruned;   /* When the file was last flushed, and the session last pruned. */
    /* The result of the session_take_reading at which the current file's account begins, or 0. */
    uint64_t account_start;
    struct pruning pruning;
    size_t changes_since_prune; /* The new mappings and thread names since the last pruning. */
    bool ending;                /* The run is over, and the last file is being finished. */
};

/*
 * Records until the command or the targets end, or a signal ends the run. `*status` is the command's, and is
 * set even on failure. A failure to write stops the recording, but not the command. The signals stay blocked
 * unless `on_file` is set, so call signals_release before any further work.
 */
bool recorder_run(struct recorder_options *options, char *const *command, int *status, struct error *error);
