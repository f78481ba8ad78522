/*
 * Rebuilds each thread's call stack from its events, across pieces and CPUs. A frame is one activation of
 * a function. A tail call replaces it, and longjmp or an exception drops all frames above their target.
 */
#pragma once

#include "trace/pt/reader.h"

struct pt_frame {
    const struct pt_block
        *block;            /* the first block that ran in it; NULL if the frame stands for untraced code */
    struct location call;  /* the instruction that called the frame above */
    uint64_t call_address; /* that instruction's address */
    uint64_t resume;       /* the address at which the frame will continue */
    uint32_t user;         /* starts as 0; for the caller of these functions */
    uint8_t entered_by;    /* enum pt_branch */
    bool partial;          /* its entry is not in the trace */
};

struct pt_thread {
    VECTOR(struct pt_frame) frames; /* outermost first */
    int32_t pid, tid, cpu;
    uint64_t time; /* the time of its last event */
    const struct space *space;
    bool in_tail_call; /* During the callbacks: the top frame is being replaced, and keeps its `user`. */
};

/* All zeroes is empty. The callbacks are optional, and see the frame on top of its stack. */
struct pt_stacks {
    void *context;
    void (*on_enter)(void *context, struct pt_thread *thread);
    void (*on_leave)(void *context, struct pt_thread *thread, bool seen);
    struct map threads;
    VECTOR(struct pt_thread *) running; /* by queue */
};

/* Returns the slice's thread. Pass each of the slice's events to the next two functions. */
struct pt_thread *pt_stacks_thread(struct pt_stacks *stacks, const struct pt_trace *trace,
                                   const struct pt_slice *slice);
/* Call this before using an event. It makes the function of the event's instructions the top frame. */
void pt_stacks_locate(struct pt_stacks *stacks, struct pt_thread *thread, const struct pt_event *event);
/* Call this after using the event. It applies the event's call, return or jump. */
void pt_stacks_follow(struct pt_stacks *stacks, struct pt_thread *thread, const struct pt_event *event);
/* Drops all frames. It calls on_leave for each, with `seen` false. */
void pt_stacks_forget(struct pt_stacks *stacks, struct pt_thread *thread);
void pt_stacks_free(struct pt_stacks *stacks);
/* Whether the outermost frame has callers that the trace does not show. */
bool pt_thread_is_cut(const struct pt_thread *thread);
/* Fills `stack` with an instruction of the top frame and its callers. */
void pt_thread_walk(const struct pt_thread *thread, uint64_t address, struct location location,
                    struct stack *stack);
