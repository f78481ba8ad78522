/*
 * Keeps a session's memory flat however long it runs: forgets the tasks, names and mappings that no sample
 * can need any more, and releases the files and JIT names that only they referred to. All zeroes is ready.
 */
#pragma once

#include "live/record/file_tally.h"
#include "live/record/name_store.h"
#include "live/session/session.h"

struct pruning {
    /* What the caller keeps that refers to objects. Each may be NULL. */
    struct name_store *names;     /* is given the names of what is about to be released */
    struct file_tally *unsettled; /* has its locations in those objects named */
    struct sample_tally *tally;   /* keeps its counts of unnamed samples when their objects go */

    size_t weight_in_use; /* of the objects that the last release had to keep */
    size_t releases;      /* how often objects were released */
};

/*
 * Forgets what no sample at `horizon` or later needs, and resets the resolver. Pointers to thread names do
 * not survive this. If it returns true, neither do those to functions, binaries and unused objects.
 */
bool pruning_run(struct pruning *pruning, struct session *session, struct resolver *resolver,
                 uint64_t horizon);
