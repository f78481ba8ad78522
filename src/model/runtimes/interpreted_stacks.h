/*
 * Stacks that mix native and interpreted frames. A recording stores all of them. The loop is the
 * interpreter's function that runs bytecode. Each interpreted frame is inserted on the caller's side of the
 * loop's native frame that runs it, so the sampled instruction remains the leaf. Views then hide the
 * interpreter's own frames, unless the user asks for them.
 */
#pragma once

#include "model/runtimes/interpreter.h"

struct resolver;
struct stack;

/* What a recorder hands to its resolver with each sample. */
struct splicing {
    const struct interpreted_frames *frames; /* or NULL */
    bool is_refused;                         /* This user may not read the sample's process. */
    uint64_t *outcomes;                      /* Counters indexed by `enum capture_outcome`, or NULL. */
    struct map *loop_callers; /* The call sites that were seen to call a loop. NULL turns splicing off. */
};

/*
 * Inserts the interpreted frames into the stack that the resolver has just unwound. If they were not captured
 * or do not fit that stack, each call of the loop gets the frame [not captured] instead.
 */
void interpreted_frames_splice(struct resolver *resolver);
/* Removes the interpreter's own frames, if the stack has interpreted ones. */
void interpreter_frames_hide(struct stack *stack);
