#include "kernel/events/descendant_watch.h"

#include "kernel/events/event_open.h"

#include <poll.h>
#include <unistd.h>

void descendant_watch_open(struct descendant_watch *watch, const struct target *target)
{
    if (!target->is_command || !target->inherit)
        return;
    /* It is never enabled, so a context switch does not have to schedule it. */
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .disabled = 1,
                                   .inherit = 1,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1};
    /* An inherited event can have a ring only if it is bound to a CPU. Any CPU will do. */
    struct ring ring = {.descriptor =
                            event_open(&attr, target->threads.items[0].tid, target->cpus.items[0], -1, 0)};
    if (ring.descriptor >= 0 && ring_map(&ring, (size_t)getpagesize(), false))
        watch->ring = ring;
    else
        ring_close(&ring);
}

bool descendant_watch_has_survivors(const struct descendant_watch *watch)
{
    struct pollfd event = {.fd = watch->ring.descriptor};
    return watch->ring.control && poll(&event, 1, 0) == 0;
}

void descendant_watch_close(struct descendant_watch *watch)
{
    if (watch->ring.control)
        ring_close(&watch->ring);
}
