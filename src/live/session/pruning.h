/*
 * Keeps a session's memory from growing however long it runs. It forgets the tasks, names and mappings that
 * no sample can need any more, and releases the files and JIT names that only they referred to. The recorder
 * and `top` both use it. A zeroed struct is ready for use.
 */
#pragma once

#include "live/record/file_tally.h"
#include "live/record/name_store.h"
#include "live/session/session.h"

struct pruning {
    /* The caller's data that refers to objects. Each may be NULL. */
    struct name_store *names;     /* An object's names are stored here before the object is released. */
    struct file_tally *unsettled; /* Its samples in an object are named before the object is released. */
    struct sample_tally *tally;   /* It keeps its counts of the unnamed samples in released objects. */
    /* This callback runs while the objects that are about to be released still exist. */
    void (*before_release)(void *context);
    void *context;

    size_t weight_in_use; /* The weight (see pruning.c) of the objects that the last release kept. */
    size_t releases;      /* How often objects were released. */
};

/*
 * Forgets what no sample at `horizon` or later needs, and resets the resolver. Pointers to thread names are
 * invalid afterwards. If it returns true, so are pointers to functions, binaries and unused objects.
 */
bool pruning_run(struct pruning *pruning, struct session *session, struct resolver *resolver,
                 uint64_t horizon);
