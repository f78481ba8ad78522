#include "kernel/tasks/preemption.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernel/proc.h"
#include "kernel/tasks/prompt_thread.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

/*
 * The longest run-queue wait that still counts as an immediate preemption. The value was chosen by judgement.
 * When a wake-up preempts at once, the scheduler does not read its clock again, and counts a wait of exactly
 * 0. With lazy preemption or PREEMPT_RT it counts the time of the switch itself. A woken thread that does not
 * preempt waits for the next tick.
 */
#define LONGEST_WAIT (10 * MICROSECOND)
/*
 * The same limit for when our thread is real-time and the sampled one is not. An ordinary thread never runs
 * in user space while a real-time one waits, but a kernel that is not preemptible may first finish its system
 * call. The exception, real-time throttling, lasts far longer than this.
 */
#define LONGEST_REAL_TIME_WAIT MILLISECOND
/* The most that the kernel supports (CONFIG_NR_CPUS). */
enum { MOST_CPUS = 8192 };

static bool pin_if_allowed(int cpu)
{
    cpu_set_t set[MOST_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof set, set) != 0 || !CPU_ISSET_S((size_t)cpu, sizeof set, set))
        return false;
    CPU_ZERO_S(sizeof set, set);
    CPU_SET_S((size_t)cpu, sizeof set, set);
    return sched_setaffinity(0, sizeof set, set) == 0;
}

static bool read_text(int descriptor, char *text, size_t room)
{
    ssize_t size = pread(descriptor, text, room - 1, 0);
    text[MAX(size, 0)] = 0;
    return size > 0;
}

static struct queueing read_queueing(const struct preemption *preemption)
{
    char text[96], *rest;
    read_text(preemption->own_statistics, text, sizeof text);
    (void)strtoull(text, &rest, 10);
    uint64_t waiting_time = strtoull(rest, &rest, 10);
    return (struct queueing){.waiting_time = waiting_time, .turns = strtoull(rest, NULL, 10)};
}

struct preemption preemption_begin(int cpu)
{
    struct preemption preemption = {.cpu = cpu,
                                    .own_statistics =
                                        open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC),
                                    .other_status = -1};
    preemption.is_possible = read_queueing(&preemption).turns && pin_if_allowed(cpu);
    prompt_thread_become("perfglass-ring", SHORTEST_SLICE);
    preemption.is_real_time = preemption.is_possible && prompt_thread_try_real_time();
    return preemption;
}

void preemption_end(struct preemption *preemption)
{
    descriptor_close(&preemption->own_statistics);
    descriptor_close(&preemption->other_status);
}

void preemption_prepare(struct preemption *preemption)
{
    if (preemption->is_possible)
        preemption->before_sleep = read_queueing(preemption);
}

static bool read_status(struct preemption *preemption, int pid, int tid, char *text, size_t room)
{
    if (tid == preemption->other_tid && read_text(preemption->other_status, text, room))
        return true;
    AUTO_FREE char *path = text_format("/proc/%d/task/%d/stat", pid, tid);
    descriptor_close(&preemption->other_status);
    preemption->other_status = open(path, O_RDONLY | O_CLOEXEC);
    preemption->other_tid = tid;
    return read_text(preemption->other_status, text, room);
}

static long field_number(const char *status, enum stat_field field)
{
    return strtol(proc_stat_field(status, field) ?: "-1", NULL, 10);
}

bool preemption_has_held(struct preemption *preemption, int pid, int tid, bool in_kernel)
{
    /* A line has 52 fields of at most 20 digits. */
    char status[1200];
    if (!preemption->is_possible || !read_status(preemption, pid, tid, status, sizeof status) ||
        field_number(status, STAT_PROCESSOR) != preemption->cpu)
        return false;
    if (!in_kernel && *proc_stat_field(status, STAT_STATE) != 'R')
        return false;
    struct queueing now = read_queueing(preemption);
    bool outranks = preemption->is_real_time && field_number(status, STAT_POLICY) == SCHED_OTHER;
    return now.turns == preemption->before_sleep.turns + 1 &&
           now.waiting_time - preemption->before_sleep.waiting_time <=
               (outranks ? LONGEST_REAL_TIME_WAIT : LONGEST_WAIT);
}
