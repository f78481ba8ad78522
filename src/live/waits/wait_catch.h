/* Everything that is read from one blocked thread at one poll. */
#pragma once

#include "live/waits/wait_objects.h"

struct wait_catch {
    int32_t pid, tid, cpu;
    uint64_t time;
    /* The bit of `enum wait_limit` that kept `call` and `stack` from being read, or 0 if they were. */
    unsigned limit;
    struct blocked_call call;
    struct wait_object object;
    struct output stack;
    char *kernel_stack; /* The text of /proc/TID/stack, or NULL. */
};

/* Sets the members from `limit` on. Returns false if the thread is no longer blocked. */
bool wait_catch_read(struct wait_catch *caught, struct blocked_reader *reader, struct blocked_thread *thread,
                     bool with_kernel_stack);
void wait_catch_free(struct wait_catch *caught);
