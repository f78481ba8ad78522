#include "live/run/run.h"

#include "base/clock.h"

#include <poll.h>

/*
 * No signal announces the exit of a task other than a child. This delay was chosen by judgement, not
 * measured.
 */
#define TARGET_CHECK_INTERVAL (100 * MILLISECOND)

struct run run_open(void)
{
    limits_raise();
    return (struct run){.signals = signals_capture()};
}

bool run_prepare_command(struct run *run, char *const *command, int output, struct error *error)
{
    return !command || workload_prepare(&run->workload, command, output, error);
}

bool run_start_command(struct run *run, struct error *error)
{
    return workload_start(&run->workload, error);
}

void run_add_source(struct run *run, struct run_source source)
{
    vector_push(&run->sources, source);
}

static enum loop_action check_target(void *target, const struct run_wakeup *wakeup)
{
    return target_lives(target) ? LOOP_CONTINUE : LOOP_STOP;
}

void run_watch_target(struct run *run, struct target *target)
{
    if (!run->workload.pid)
        run_add_source(run, (struct run_source){.context = target,
                                                .service = check_target,
                                                .interval = TARGET_CHECK_INTERVAL});
}

static uint64_t longest_sleep(const struct run *run)
{
    if (run->signals.stop)
        return 0;
    uint64_t longest = run->deadline ? subtract_saturating(run->deadline, clock_now()) : UINT64_MAX;
    vector_each(source, &run->sources) {
        if (source->interval)
            longest = MIN(longest, source->interval);
        if (source->longest_sleep)
            longest = MIN(longest, source->longest_sleep(source->context));
    }
    return longest;
}

/* `watched` has one entry for each source, and a last one for the signals. */
static struct run_wakeup sleep_until_woken(struct run *run, struct pollfd *watched)
{
    size_t count = run->sources.count;
    for (size_t i = 0; i < count; i++) {
        const int *descriptor = run->sources.items[i].descriptor;
        watched[i] = (struct pollfd){.fd = descriptor ? *descriptor : -1, .events = POLLIN};
    }
    watched[count] = (struct pollfd){.fd = run->signals.descriptor, .events = POLLIN};
    uint64_t longest = longest_sleep(run);
    struct timespec timeout = timespec_of(longest);
    ppoll(watched, count + 1, longest == UINT64_MAX ? NULL : &timeout, NULL);
    unsigned signals = watched[count].revents ? signals_take(&run->signals) : 0;
    bool command_has_exited = signals && workload_has_exited(&run->workload);
    bool is_overdue = run->deadline && clock_now() >= run->deadline;
    return (struct run_wakeup){.signals = signals,
                               .is_last = run->signals.stop || command_has_exited || is_overdue};
}

bool run_loop(struct run *run, struct error *error)
{
    struct pollfd watched[run->sources.count + 1];
    for (;;) {
        struct run_wakeup wakeup = sleep_until_woken(run, watched);
        wakeup.error = error;
        for (size_t i = 0; i < run->sources.count; i++) {
            const struct run_source *source = &run->sources.items[i];
            wakeup.is_readable = watched[i].revents;
            wakeup.is_hung_up = watched[i].revents & POLLHUP;
            enum loop_action action =
                source->service ? source->service(source->context, &wakeup) : LOOP_CONTINUE;
            if (action == LOOP_FAIL)
                return false;
            wakeup.is_last |= action == LOOP_STOP;
        }
        if (wakeup.is_last)
            return true;
    }
}

bool run_was_stopped(struct run *run)
{
    signals_take(&run->signals);
    return run->signals.stop;
}

enum run_outcome run_judge(struct run *run)
{
    /* A Ctrl-C that has just ended the command must count, and must not end perfglass as well. */
    signals_take(&run->signals);
    return workload_outcome(&run->workload);
}

int run_end_command(struct run *run)
{
    signals_take(&run->signals);
    workload_cut_short(&run->workload);
    return run->workload.status;
}

void run_close(struct run *run)
{
    workload_cut_short(&run->workload);
    signals_close(&run->signals);
    vector_free(&run->sources);
}
