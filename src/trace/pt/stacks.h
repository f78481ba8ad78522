/*
 * Each thread's call stack, rebuilt from its events across pieces and CPUs. A frame is one activation of a
 * function: a tail call replaces it, and longjmp or an exception drops all frames above their target.
 */
#pragma once

#include "trace/pt/reader.h"

struct pt_frame {
    const struct pt_block
        *block;           /* the first that ran in it; NULL if it stands for a stretch without trace */
    struct location call; /* where it was left for the frame above */
    uint64_t call_address, resume; /* that place's address, and where it will go on */
    uint32_t user;                 /* starts as 0; for the caller of these functions */
    uint8_t entered_by;            /* enum pt_branch */
    bool partial;                  /* its entry is not in the trace */
};

struct pt_thread {
    VECTOR(struct pt_frame) frames; /* outermost first */
    int32_t pid, tid, cpu;
    uint64_t time; /* of its last event */
    const struct space *space;
    bool in_tail_call; /* during the callbacks: the top frame gives way to another, which keeps its `user` */
};

/* All zeroes is empty. The callbacks are optional, and see the frame on top of its stack. */
struct pt_stacks {
    void *context;
    void (*on_enter)(void *context, struct pt_thread *thread);
    void (*on_leave)(void *context, struct pt_thread *thread, bool seen);
    struct map threads;
    VECTOR(struct pt_thread *) running; /* by queue */
};

/* The slice's thread, to which its events then go one by one. */
struct pt_thread *pt_stacks_thread(struct pt_stacks *stacks, const struct pt_trace *trace,
                                   const struct pt_slice *slice);
/* Before an event's instructions are looked at: makes their function the top frame. */
void pt_stacks_locate(struct pt_stacks *stacks, struct pt_thread *thread, const struct pt_event *event);
/* After that: follows the event's transfer. */
void pt_stacks_follow(struct pt_stacks *stacks, struct pt_thread *thread, const struct pt_event *event);
/* Leaves all frames, as not seen. */
void pt_stacks_forget(struct pt_stacks *stacks, struct pt_thread *thread);
void pt_stacks_free(struct pt_stacks *stacks);
/* Whether the outermost frame has callers that the trace does not show. */
bool pt_thread_is_cut(const struct pt_thread *thread);
/* Fills `stack` with an instruction of the top frame and its callers. */
void pt_thread_walk(const struct pt_thread *thread, uint64_t address, struct location location,
                    struct stack *stack);
