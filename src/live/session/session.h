/*
 * Sampling in progress: events, rings, and a machine that follows the side-band records. Each drain notes
 * how far the sample rings reach, applies all side-band records up to there, opens the files that they map,
 * and only then hands out the samples. So a sample always finds its mappings.
 */
#pragma once

#include "live/run/run.h"
#include "live/session/event_set.h"
#include "live/session/jit_watch.h"
#include "live/session/own_contexts.h"
#include "live/session/thread_times.h"
#include "live/session/time_meter.h"
#include "live/session/timed_records.h"
#include "model/health/health.h"
#include "model/stacks/resolver.h"

struct session_consumer {
    void *context;
    /* Every record but samples, in the layout of session->events. A READ record comes without bytes. */
    void (*other)(void *context, struct bytes record, const struct side_band *parsed);
    /* After the machine has changed and before the samples of a drain. */
    void (*begin_samples)(void *context);
    void (*sample)(void *context, const struct record *record, const struct sample *sample);
    /* It names each sample as it comes, so the JITs' files must be read first, however long that takes. */
    bool names_at_once;
};

struct session {
    struct sampling_options *options;
    struct session_consumer consumer;
    struct run run;
    struct target target;
    struct ring_set rings;
    struct event_set set;
    struct features features;
    struct machine *machine;
    struct jit_watch jits;
    struct record_tally tally;
    text_list notes; /* about the set-up, for the user */
    bool unwinds, copies_stacks;
    bool paused, was_paused;
    bool has_ended, command_has_exited; /* set by session_end */

    uint64_t newest_time; /* of any record */

    /* Side-band records wait here until all older ones have arrived. */
    struct timed_records held;
    struct output scratch, corrected_sample;
    uint64_t *side_times;   /* of each side-band ring's last record */
    uint64_t overflowed_at; /* when side-band records may have begun to go missing, plus one; or 0 */
    uint64_t lost_side_band, resynchronisations;
    uint64_t drains;
    uint64_t overwritten_until; /* the overwriting rings hold all samples from this time on */

    struct time_meter meter;
    struct thread_times thread_times;
    struct own_contexts own_contexts;
};

/*
 * Opens the run, the events and the rings, forks the command if there is one, and adds the rings to the run
 * as its first source. Close the session even if this fails.
 */
bool session_open(struct session *session, struct sampling_options *options, char *const *command,
                  int command_output, struct error *error);

/* Describes what already runs to the consumer, and starts sampling that. A command starts with its
 * `workload`. */
void session_begin(struct session *session, struct session_consumer consumer);
void session_enable(struct session *session, bool enabled);

void session_drain(struct session *session);
/* Also reads every perf map and jitdump to its end, as is needed before their names are stored. */
void session_drain_with_jit_files(struct session *session);
/*
 * Hands out the overwriting rings' samples, newest first; without `only_unread`, their other records too,
 * with a NULL sample. Returns about how many were overwritten unread.
 */
uint64_t session_read_backward(struct session *session, bool only_unread,
                               void (*take)(void *context, const struct record *record,
                                            const struct sample *sample),
                               void *context);
/* Stops sampling, and hands out all that is left, with the losses and CPU times that no record has told. */
void session_end(struct session *session);
void session_close(struct session *session);

/* Gives the consumer a record that we make up, and applies it. */
void session_emit(struct session *session, struct side_band *record);
/* After side-band records were lost: describes the targets anew from /proc. */
void session_resynchronise(struct session *session);
/*
 * Reads the kernel's totals, and hands out the CPU time that each living thread has used since the last call.
 * Returns the time of the reading, from which a later account can begin.
 */
uint64_t session_take_reading(struct session *session);
/* The account from `since`, or from the start if that is 0, up to the last reading. The caller frees it. */
struct account session_account(const struct session *session, uint64_t since);
/* After a resolver has walked a sample: if an untouched page cut its stack, sees to it that the next is
 * whole. */
void session_mend_stack(const struct resolver *resolver, const struct sample *sample);
/* Cut stacks end at this address, in a mapping named [cut] that each process is given. */
#define CUT_ADDRESS 0x18
