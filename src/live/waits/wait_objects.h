/* Works out what a blocked thread waits for, from its system call or else from its kernel function. */
#pragma once

#include "format/waits/wait_records.h"
#include "kernel/tasks/blocked_threads.h"

struct wait_object {
    struct caught_wait wait; /* Its `object` is not set, since that text is in `text`. */
    struct output text;
    /* For WAIT_SOCKET. Finding the peer is slow, so the caller does that after the thread has been read. */
    int descriptor;
    uint64_t socket_inode;
};

/* Both fill in an empty `object`. The second is for a process whose system calls may not be read. */
void wait_object_from_call(struct wait_object *object, const struct blocked_thread *thread,
                           const struct blocked_call *call);
void wait_object_from_kernel_function(struct wait_object *object, const struct blocked_thread *thread);
