/*
 * Keeps the command's orphaned descendants readable. With Yama's ptrace_scope at 1, a user may read only the
 * processes that descend from the reader. A daemon that the command starts stops being our descendant when
 * its parent exits, unless this process adopts it. We must then reap it, as init would. A zeroed struct
 * adopts nothing.
 */
#pragma once

#include "base/vector.h"

struct orphans {
    bool are_adopted;
    uint64_t reaped_at;
    int_vector own_children; /* The children that perfglass forked. Other code reaps these. */
};

/*
 * Begins to adopt orphans, if Yama makes that necessary. Call it after forking this process's own children.
 */
void orphans_adopt(struct orphans *orphans);
/*
 * Reaps the orphans that have exited. Call it at each wake-up of the run loop. It checks after a SIGCHLD
 * (`was_signalled`), and otherwise once a second.
 */
void orphans_reap(struct orphans *orphans, bool was_signalled);
/* Adopts no further orphans. */
void orphans_free(struct orphans *orphans);
