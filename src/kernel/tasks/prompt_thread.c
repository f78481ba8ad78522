#include "kernel/tasks/prompt_thread.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The first version of the kernel's struct sched_attr. Its header conflicts with the C library's. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

void prompt_thread_become(const char *name, uint64_t slice)
{
    struct scheduling scheduling = {0};
    prctl(PR_SET_NAME, name);
    /* With slack, its timer would fire together with those of the threads that it observes. */
    prctl(PR_SET_TIMERSLACK, 1);
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) != 0 ||
        scheduling.policy != SCHED_OTHER)
        return;
    scheduling.runtime = slice;
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

bool prompt_thread_try_real_time(void)
{
    return sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) == 0;
}
