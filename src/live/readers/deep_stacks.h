/*
 * The deeper read: the part of a stack that the kernel did not copy is read from the process, by the ring
 * readers, while the sampled thread is preempted. The kernel copies at most 64 KB, and stops at a page that
 * is not in memory.
 *
 * That costs the program two context switches at each sample, and the time of the read. So the deeper read is
 * off until the unwinder needs more of a program's stacks than the kernel has copied, and is turned off again
 * once the copies are enough. This is decided for each process name, so that the later processes of a build
 * get the deeper read from their start. Readers do not unwind, so this module also tells them where each
 * stack ends, from the stacks that were unwound earlier.
 *
 * deep_stacks_capture is for the readers, and deep_stacks_learn for the workers of a drain. All other
 * functions are for the thread that drains the session.
 */
#pragma once

#include "live/readers/ring_readers.h"
#include "model/health/account.h"
#include "model/stacks/resolver.h"

struct deep_stacks;

/* Whether this event's stacks may be read beyond their copies. */
bool deep_stacks_suit(const struct sampling_options *options, const struct event_spec *spec);

struct deep_stacks *deep_stacks_new(struct machine *machine);
void deep_stacks_free(struct deep_stacks *deep);

/* Call it with each side-band record, after the machine has applied it. */
void deep_stacks_follow(struct deep_stacks *deep, const struct side_band *record);
/* What the deeper read has added to a sample. A zeroed struct means that it has added nothing. */
struct stack_extension {
    bool is_longer;                             /* The sample's stack has been replaced by a longer one. */
    size_t copied_size;                         /* If so, this is what the kernel had copied. */
    const struct captured_goroutine *goroutine; /* or NULL */
};

/*
 * Learns which programs need the deeper read, and where their stacks end. Call it with each sample of a
 * suitable event, and the stack that was unwound from it.
 */
void deep_stacks_learn(struct deep_stacks *deep, const struct sample *sample, const struct stack *stack,
                       struct stack_extension extension);
/* Fills in the totals that are about the deeper read. */
void deep_stacks_account(const struct deep_stacks *deep, struct account_totals *totals);
/* Sets those counts to 0, for a new file. */
void deep_stacks_restart_account(struct deep_stacks *deep);
/* Whether the readers should run. */
bool deep_stacks_are_wanted(const struct deep_stacks *deep);

/* Returns whether it has read anything. See memory_capturer. */
bool deep_stacks_capture(struct deep_stacks *deep, const struct sample *sample,
                         struct captured_memory *memory);
