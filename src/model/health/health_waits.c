#include "model/health/health_waits.h"

#include "format/waits/wait_records.h"

void health_note_wait_limits(struct health *health, uint64_t limits)
{
    if (limits & LIMIT_YAMA)
        health_add_note(
            health, "Some waits have no stacks or objects, because kernel.yama.ptrace_scope forbids reading "
                    "their process. Their lengths are right. Record as root, or set it to 0. At 1, only "
                    "a command that perfglass starts may be read.");
    if (limits & LIMIT_UNREADABLE)
        health_add_note(health,
                        "Some waits have no stacks, because their process may not be read: it is not "
                        "dumpable, or a security policy forbids it. Their lengths are right. Record as "
                        "root to get the stacks.");
    if (limits & LIMIT_NO_RUN_DELAY)
        health_add_remark(health,
                          "This kernel does not count run-queue delay (CONFIG_SCHED_INFO), so blocked "
                          "time includes the wait for a CPU after each wake-up.");
}
