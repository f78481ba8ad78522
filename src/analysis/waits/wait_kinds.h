/*
 * Says what a wait was for, and whether it held its thread up. The recorder of `record --wall` stores the
 * kind and the object. The functions on the stack add to that, and are all that other recordings have.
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
    /* An event loop. It waits for work, unless it is the main thread of a program that ran to its end. */
    PURPOSE_POLLING,
    /* Nothing is known. It counts as waiting for work only in a thread that outlived the recording. */
    PURPOSE_UNKNOWN,
    /* A condition variable, a signal, a new connection, or the exit of a child or another thread. */
    PURPOSE_FOR_WORK,
};

struct wait_facts {
    enum wait_kind kind;
    const char *object; /* or NULL */
    bool is_uninterruptible;
};

struct wait_description {
    const char *kind; /* a static text, such as "lock"; NULL if nothing is known */
    enum wait_purpose purpose;
    bool hides_address; /* The address of this kind of futex changes from wait to wait. */
};

/* `leaf` is the innermost frame of the wait's stack in `stacks`, or a top node if there is no stack. */
struct wait_description wait_describe(const struct profile *stacks, uint32_t leaf, struct wait_facts facts);
