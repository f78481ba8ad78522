/*
 * A session is sampling in progress: the events, their rings, and a `struct machine` that follows the
 * side-band records (mmap, comm, fork and so on). To drain the rings, it notes how far the sample rings
 * reach, applies all side-band records up to there, opens the files that they map, and only then passes the
 * samples to its consumer. So a sample always finds its mappings.
 */
#pragma once

#include "base/cpu_budget.h"
#include "live/account/exit_times.h"
#include "live/account/thread_times.h"
#include "live/account/time_meter.h"
#include "live/readers/sample_feed.h"
#include "live/run/run.h"
#include "live/runtimes/jit_watch.h"
#include "live/runtimes/node_flags.h"
#include "live/runtimes/runtime_watch.h"
#include "live/session/event_set.h"
#include "live/session/own_contexts.h"
#include "live/session/sample_delivery.h"
#include "live/session/timed_records.h"
#include "live/waits/wait_source.h"
#include "model/health/aliasing.h"
#include "model/health/health.h"
#include "model/stacks/resolver.h"

/* Receives a session's records: the recorder, or the live profile of `top`. */
struct session_consumer {
    void *context;
    /*
     * Gets every record that is not a sample, in the layout of `set.events`. A READ record comes without
     * bytes.
     */
    void (*other)(void *context, struct bytes record, const struct side_band *parsed);
    /* Called in each drain after the machine has changed, and before the samples. */
    void (*begin_samples)(void *context);
    void (*sample)(void *context, const struct record *record, const struct sample *sample);
    /*
     * A consumer that can take samples on several threads at once sets these three: see sample_delivery.h.
     * Worker 0 calls `sample`, and the others call `sample_on_worker`.
     */
    void (*begin_workers)(void *context, unsigned count);
    void (*sample_on_worker)(void *context, unsigned worker, const struct record *record,
                             const struct sample *sample);
    void (*end_workers)(void *context);
    /*
     * With --wall, these two get each caught wait, and a series of switch records and facts in any order. A
     * wait's registers and stack are only in `sample`, and it has none if its process could not be read.
     */
    void (*wait)(void *context, const struct record *record, const struct sample *sample);
    void (*switches)(void *context, struct bytes records);
    /*
     * Set if the consumer names each sample as it arrives. The session must then read the perf maps and
     * jitdumps before it passes on any sample, however long that takes.
     */
    bool names_at_once;
};

struct session {
    struct sampling_options *options;
    struct session_consumer consumer;
    struct run run;
    struct target target;
    struct ring_set rings;
    struct event_set set;
    struct sample_feed feed;
    struct features features; /* The description of this machine, for a recording's header. */
    struct machine *machine;
    struct jit_watch jits;
    struct record_tally tally; /* The losses and throttles of the whole session. */
    text_list notes;           /* Messages for the user about how the events were set up. */
    bool unwinds;              /* The recorder unwinds the samples of some event. */
    bool copies_stacks;        /* The samples of some event hold a copy of the stack. */
    bool paused;
    bool was_paused;         /* Sampling was paused at some time before its end. */
    bool has_ended;          /* session_end has been called. */
    bool command_has_exited; /* The command had exited by then. */
    uint64_t newest_time;    /* The latest time of any record so far. */

    struct timed_records held; /* Side-band records wait here until all older ones have arrived. */
    struct output scratch;     /* Room for a synthesised record. */
    uint64_t *side_times;      /* The time of each side-band ring's last record. */
    uint64_t overflowed_at;    /* The time from which side-band records may be missing, or 0. */
    uint64_t lost_side_band;
    uint64_t earlier_lost_side_band; /* The part of those that belongs to earlier files. */
    uint64_t resynchronisations;     /* How often session_resynchronise has run for the current file. */
    uint64_t overwritten_until;      /* The overwriting rings hold all samples from this time on. */

    /* These limit the wake-ups for threads that start and exit: see pace_side_band. */
    int side_band_wakeups;    /* For the run loop. It is -1 while side-band records must not wake the loop. */
    uint64_t side_band_delay; /* For how long `side_band_wakeups` stays -1, or UINT64_MAX if it is not -1. */
    struct cpu_budget thread_wakeups;
    /*
     * Every event is sampled so rarely that low overhead matters more than looking at short-lived processes
     * while they exist.
     */
    bool samples_sparsely;
    bool saw_threads, saw_others; /* The kinds of side-band record since the last wake-up. */

    struct delivery_worker workers[MOST_WORKERS];
    struct time_meter meter;
    struct thread_times thread_times;
    struct own_contexts own_contexts;
    struct aliasing aliasing; /* It checks the samples of the first event. */
    struct runtime_watch runtimes;
    struct node_flags node_flags;
    struct exit_times exit_times;
    struct wait_source *waits; /* It is NULL without --wall. */
};

/*
 * Opens the run, the events and the rings, forks the command if there is one, and adds the rings to the run
 * as its first source. Close the session even if this fails.
 */
bool session_open(struct session *session, struct sampling_options *options, char *const *command,
                  int command_output, struct error *error);

/*
 * Gives the consumer records that describe the tasks which are already running, and starts sampling those
 * tasks. A command is sampled from its exec, which happens in run_start_command.
 */
void session_begin(struct session *session, struct session_consumer consumer);
/* Pauses or resumes sampling. Side-band records keep arriving during a pause. */
void session_enable(struct session *session, bool enabled);

/* Passes the records that have arrived to the consumer. The run loop does this after each wake-up. */
void session_drain(struct session *session);
/* Also reads every perf map and jitdump to its end, as is needed before their names are stored. */
void session_drain_with_jit_files(struct session *session);
/*
 * Passes the samples in the overwriting rings to `take`, newest first. Without `only_unread`, it passes their
 * other records too, with a NULL sample. Returns an estimate of how many were overwritten before they were
 * read.
 */
uint64_t session_read_backward(struct session *session, bool only_unread,
                               void (*take)(void *context, const struct record *record,
                                            const struct sample *sample),
                               void *context);
/*
 * Stops sampling, and drains the rings. Adds records for the losses and CPU times that the kernel has not
 * reported.
 */
void session_end(struct session *session);
void session_close(struct session *session);

/*
 * Adds an event whose samples the kernel does not deliver through the session's rings, with one made-up id.
 * Call it before the events are described to anyone, as in a file's header.
 */
struct event *session_add_event(struct session *session, const struct perf_event_attr *attr,
                                const char *name);
/*
 * Applies a side-band record to the machine and to every other module that follows such records, and passes
 * it to the consumer.
 */
void session_deliver(struct session *session, struct bytes bytes, const struct side_band *record);
/* Applies a synthesised record to the machine, and passes it to the consumer. */
void session_emit(struct session *session, struct side_band *record);
/* Reads the target's tasks and mappings from /proc again, after side-band records were lost. */
void session_resynchronise(struct session *session);
/*
 * Reads the kernel's totals, and emits a READ record with the CPU time that each living thread has used since
 * the last call. Returns the time of the reading, from which a later account can begin.
 */
uint64_t session_take_reading(struct session *session);
/*
 * Returns the kernel's CPU time totals (account.h) from `since`, or from the start if that is 0, up to the
 * last session_take_reading. The caller frees the result.
 */
struct account session_account(const struct session *session, uint64_t since);
/* Starts the account's own counts, such as lost side-band records, again from 0. This is for a new file. */
void session_restart_account(struct session *session);
/*
 * Call this after the resolver has walked a sample. If the stack copy was too short, this takes steps to make
 * later stacks whole (stack_pages.h, deep_stacks.h).
 */
void session_learn_from_stack(const struct session *session, const struct resolver *resolver,
                              const struct sample *sample);
