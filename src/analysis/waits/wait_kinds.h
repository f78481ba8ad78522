/*
 * Classifies a wait: what the thread waited for, and whether that delayed its work or it had nothing to do.
 * The recorder of `record --wall` stores the kind of wait and its object. The function names on the stack add
 * detail, and in other recordings they are the only evidence.
 */
#pragma once

#include "analysis/profile/profile.h"
#include "model/tasks/schedule_events.h"

/* The value of the sort key "wait" if nothing is known of a wait. */
#define UNKNOWN_WAIT "[unknown]"

enum wait_purpose {
    /* A lock, a disk or a page fault: the thread had work, and could not go on with it. */
    PURPOSE_HELD_UP,
    /* A pipe, a socket or a timer, which can bring either an overdue answer or the next piece of work. */
    PURPOSE_AMBIGUOUS,
    /*
     * An event loop. It counts as waiting for work, except in the main thread of a program that has exited.
     */
    PURPOSE_POLLING,
    /* Nothing is known. It counts as waiting for work only in a thread that outlived the recording. */
    PURPOSE_UNKNOWN,
    /* A condition variable, a signal, a new connection, or the exit of a child or another thread. */
    PURPOSE_FOR_WORK,
};

struct wait_facts {
    enum wait_kind kind;
    const char *object; /* What was waited for, such as a file's path, or NULL. */
    bool is_uninterruptible;
};

struct wait_description {
    const char *kind; /* A static string such as "lock", or NULL if nothing is known. */
    enum wait_purpose purpose;
    bool hides_address; /* The futex's address should not be shown, as it changes from wait to wait. */
};

/* `leaf` is the innermost frame of the wait's stack in `stacks`, or a top node if there is no stack. */
struct wait_description wait_describe(const struct profile *stacks, uint32_t leaf, struct wait_facts facts);
