/*
 * Captures the frames of interpreters such as CPython (model/runtimes/interpreter.h) from running processes.
 * The thread that drains the session notes which processes have an interpreter. The ring readers then read a
 * thread's frames while it is preempted after a sample, and the poller of --wall reads them while it is
 * blocked. Both check afterwards that the thread has not run.
 *
 * Any of these threads may call interpreters_capture, each with a reader of its own. The workers that unwind
 * samples call interpreters_splicing. All other functions are for the thread that drains the session.
 */
#pragma once

#include "live/readers/prefetched_memory.h"
#include "model/health/account.h"
#include "model/stacks/resolver.h"

struct interpreters;

/* What one capturing thread keeps between captures. A zeroed struct is empty. */
struct interpreter_reader {
    struct prefetched_memory memory;
    struct map threads, memo;
};

/*
 * With `is_expected`, interpreters_are_wanted is always true. Otherwise it is true only while processes with
 * an interpreter are being sampled.
 */
struct interpreters *interpreters_new(struct machine *machine, bool is_expected);
/* `interpreters` may be NULL, here and in the next six functions. */
void interpreters_free(struct interpreters *interpreters);

/*
 * Call it with each mapping before the machine opens its file. Opening a file can mean copying tens of
 * megabytes, and meanwhile the frames of the program's first samples would not be captured. So this examines
 * the first interpreter's file beforehand, without copying it.
 */
void interpreters_preview(struct interpreters *interpreters, const struct side_band *record);
/* Call it with each side-band record, after the machine has applied it. */
void interpreters_follow(struct interpreters *interpreters, const struct side_band *record);
/* Whether the ring readers should run. */
bool interpreters_are_wanted(struct interpreters *interpreters);
/* What a resolver needs for a sample of this process. `is_counted` puts the outcome into the account. */
struct splicing interpreters_splicing(struct interpreters *interpreters, unsigned worker, int32_t pid,
                                      const struct interpreted_frames *frames, bool is_counted);
/* Fills in the totals that count the outcomes. */
void interpreters_account(const struct interpreters *interpreters, struct account_totals *totals);
/* Sets those counts to 0, for a new file. */
void interpreters_restart_account(struct interpreters *interpreters);

/*
 * Reads the frames of a thread, and returns `frames->is_captured`. If `stack` is not empty, it must still
 * equal the thread's memory at `stack_start`: see process_memory_still_has.
 */
bool interpreters_capture(struct interpreters *interpreters, struct interpreter_reader *reader,
                          struct task_id thread, uint64_t stack_start, struct bytes stack,
                          struct interpreted_frames *frames);
void interpreter_reader_free(struct interpreter_reader *reader);
