/*
 * Unwinds the samples of the user's threads into the frames of gap_stacks.h. It keeps their locations, and
 * names them only at the end of the run, or before the session forgets the files that they are in.
 */
#pragma once

#include "analysis/jitter/jitter.h"
#include "live/session/pruning.h"
#include "model/names/namer.h"

struct unnamed_frame {
    uint32_t number, caller;
    struct location location; /* Its object is NULL for [cut]. */
};

struct target_stacks {
    struct session *session;
    struct jitter *jitter;
    struct resolver *resolver;
    struct namer namer;
    struct pruning pruning;
    uint32_t frame_count;
    /*
     * The number of each frame. The key has two parts: a hash of the caller and the object, and the offset.
     */
    struct map numbers;
    VECTOR(struct unnamed_frame) unnamed;
};

void target_stacks_init(struct target_stacks *stacks, struct session *session, struct jitter *jitter);
/* Call it whenever the session's machine has changed, before the next sample. */
void target_stacks_refresh(struct target_stacks *stacks);
/* Returns the user part of a sample's stack. A sample without a stack gives its own function, below [cut]. */
uint32_t target_stacks_add(struct target_stacks *stacks, const struct sample *sample);
/* Lets the session forget what no sample at `horizon` or later needs. */
void target_stacks_prune(struct target_stacks *stacks, uint64_t horizon);
/* Names the frames that have no names yet, and adds them to `jitter`. */
void target_stacks_name(struct target_stacks *stacks);
/* A zeroed struct may be freed. */
void target_stacks_free(struct target_stacks *stacks);
