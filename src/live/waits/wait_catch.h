/* Reads one blocked thread at one poll: its system call, what it waits for, and its stacks. */
#pragma once

#include "live/readers/interpreters.h"
#include "live/waits/wait_objects.h"

struct wait_catch {
    int32_t pid, tid, cpu;
    uint64_t time;
    /* The bit of `enum wait_limit` that kept `call` and `stack` from being read, or 0 if they were. */
    unsigned limit;
    struct blocked_call call;
    struct wait_object object;
    struct output stack;
    struct interpreted_frames frames;
    char *kernel_stack; /* The text of /proc/TID/stack, or NULL. */
};

/* Sets `limit` and the members after it. Returns false if the thread is no longer blocked. */
bool wait_catch_read(struct wait_catch *caught, struct blocked_reader *reader, struct blocked_thread *thread,
                     bool with_kernel_stack);

/*
 * The optional facts about a wait. Each extra read makes it likelier that a short wait ends before all reads
 * are done. So these are read only after the essential reads have been confirmed, and are added only if the
 * thread is still in the same wait.
 */
struct wait_extras {
    uint64_t run_delay_plus_one;
    bool is_stopped;
};
struct wait_extras wait_extras_read(struct blocked_reader *reader, struct blocked_thread *thread);
void wait_catch_add_extras(struct wait_catch *caught, struct wait_extras extras);

/* Reads `frames`, and returns whether the thread has them. `interpreters` may be NULL. */
bool wait_catch_read_frames(struct wait_catch *caught, struct interpreters *interpreters,
                            struct interpreter_reader *reader);

void wait_catch_free(struct wait_catch *caught);
