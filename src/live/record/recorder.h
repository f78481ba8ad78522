/*
 * Writes a session to perf.data. Events that overwrite are kept in memory instead, and reach a file only
 * with a snapshot: that is the flight recorder.
 */
#pragma once

#include "live/pt/trace_rings.h"
#include "live/record/control.h"
#include "live/record/flight.h"
#include "live/record/recording_file.h"
#include "live/session/pruning.h"

#include <limits.h>

struct recorder;

struct recorder_options {
    struct sampling_options sampling;
    const char *output;
    const char *output_name; /* What write errors call the file, or NULL to use its path. */
    bool keeps_stdout;       /* the command writes to standard error instead */
    int compression_level;
    const char *control;
    int64_t delay; /* nanoseconds before sampling starts; negative: until --control says so */
    /* Begin a new file on SIGUSR2, at this size, or after this time. */
    bool switches;
    uint64_t switch_size, switch_time;
    bool tracks_health;   /* Count what recording_file_health needs. */
    bool announces_move;  /* remark on it when an earlier file becomes PATH.old */
    bool keeps_displaced; /* never delete the earlier PATH.old, even after a run that succeeds */

    /* Set by recorder_run. */
    bool failed_to_write;        /* The run failed because its file could not be created or written. */
    char written_path[PATH_MAX]; /* where the last file is, which is not always `output` */
    bool saved_part;             /* the run failed, but that file holds the samples up to the failure */

    /* For the command that runs the recorder. All are optional. */
    void *context;
    void (*on_start)(void *context, struct recorder *recorder);
    /* After each drain. Returns the longest that the next may wait, or 0 to end the recording. */
    uint64_t (*on_turn)(void *context, struct recorder *recorder);
    void (*on_sample)(void *context, struct recorder *recorder, const struct sample *sample);
    /* Before a file is finished, to add to it. */
    void (*on_finishing)(void *context, struct recorder *recorder, struct recording_file *file);
    void (*on_file)(void *context, struct recorder *recorder, struct recording_file *file);
    void (*on_remark)(void *context, const char *text);
};

struct recorder {
    struct recorder_options *options;
    struct session session;
    struct trace_rings trace;
    struct control control;
    struct resolver *resolver;
    struct recording_file file; /* the one that ends the run; it grows all along if `streams` */
    bool streams, flies;        /* some events do not overwrite; some do */
    struct flight flight;
    uint64_t poll_interval; /* What on_turn has last returned. */
    uint64_t began, flushed, pruned, file_began;
    uint64_t account_start; /* the reading of the totals with which the current file began; 0 for the first */
    struct pruning pruning;
    size_t changes_since_prune; /* new mappings and thread names */
    bool ending;
};

/*
 * Records until the command or the targets end, or a signal says so. `*status` is the command's, and is set
 * even on failure. A failure to write stops the recording, but not the command. The signals stay blocked
 * unless `on_file` is set, so call signals_release before any further work.
 */
bool recorder_run(struct recorder_options *options, char *const *command, int *status, struct error *error);
