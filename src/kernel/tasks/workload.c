#include "kernel/tasks/workload.h"

#include "base/clock.h"
#include "kernel/tasks/inheritance.h"
#include "kernel/tasks/signal_relay.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/*
 * A command that fails within both limits has most likely rejected its arguments, and its recording shows
 * nothing but its start. They allow for an interpreter's start-up on a busy machine.
 */
#define BRIEF_ELAPSED_TIME (2 * SECOND)
#define BRIEF_CPU_TIME (100 * MILLISECOND)

void limits_raise(void)
{
    static const int resources[] = {RLIMIT_NOFILE, RLIMIT_MEMLOCK};
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        struct rlimit limit;
        if (getrlimit(resources[i], &limit) == 0)
            setrlimit(resources[i], &(struct rlimit){.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max});
    }
}

static void run_child(char *const *arguments, int gate, int output)
{
    char go;
    if (output >= 0)
        dup2(output, STDOUT_FILENO);
    inheritance_restore();
    if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
        execvp(arguments[0], arguments);
        int cause = errno;
        send(gate, &cause, sizeof cause, MSG_NOSIGNAL);
    }
    /* Not 127, which would become perfglass's status when a run fails before the command is started. */
    _exit(EXIT_FAILURE);
}

bool workload_prepare(struct workload *workload, char *const *arguments, int output, struct error *error)
{
    int ends[2];
    *workload = (struct workload){.name = arguments[0]};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(error, "cannot start %s: %m", arguments[0]);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_child(arguments, ends[1], output);
    }
    if (pid < 0) {
        error_set(error, "cannot start %s: %m", arguments[0]);
        close(ends[0]);
    }
    close(ends[1]);
    if (pid > 0)
        signal_relay_begin(pid);
    workload->pid = MAX(pid, 0);
    workload->gate = ends[0];
    return pid > 0;
}

bool workload_start(struct workload *workload, struct error *error)
{
    int cause = 0;
    if (!workload->pid)
        return true;
    workload->started_at = clock_now();
    if (send(workload->gate, "", 1, MSG_NOSIGNAL) < 0)
        return FAIL(error, "interrupted before %s was started", workload->name);
    bool failed = TEMP_FAILURE_RETRY(read(workload->gate, &cause, sizeof cause)) > 0;
    descriptor_close(&workload->gate);
    if (!failed)
        return true;
    workload_finish(workload);
    workload->status = cause == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    return FAIL(error, "cannot run %s: %s", workload->name, strerror(cause));
}

bool workload_has_exited(struct workload *workload)
{
    siginfo_t info = {0};
    return workload->ended ||
           (workload->pid && waitid(P_PID, (id_t)workload->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
            info.si_pid);
}

bool workload_is_running(struct workload *workload)
{
    return workload->pid && !workload_has_exited(workload);
}

static uint64_t cpu_time_in(const struct rusage *usage)
{
    struct timeval sum;
    timeradd(&usage->ru_utime, &usage->ru_stime, &sum);
    return (uint64_t)sum.tv_sec * SECOND + (uint64_t)sum.tv_usec * MICROSECOND;
}

enum run_outcome workload_outcome(const struct workload *workload)
{
    siginfo_t info = {0};
    struct rusage usage = {0};
    /* Unlike the C library's waitid, the system call gives the resource usage too. */
    if (workload->pid)
        syscall(SYS_waitid, P_PID, workload->pid, &info, WEXITED | WNOHANG | WNOWAIT, &usage);
    if (!info.si_pid || !info.si_status)
        return RUN_SUCCEEDED;
    bool was_brief =
        clock_now() < workload->started_at + BRIEF_ELAPSED_TIME && cpu_time_in(&usage) < BRIEF_CPU_TIME;
    /* Ctrl-C is the usual way to end a recording, unless it comes right after the start. */
    if (signals_interrupted())
        return was_brief ? RUN_FAILED : RUN_SUCCEEDED;
    return was_brief ? RUN_FAILED_AT_ONCE : RUN_FAILED;
}

void workload_finish(struct workload *workload)
{
    if (!workload->pid || workload->ended)
        return;
    CLEANUP(signals_close) struct signals signals = signals_capture();
    for (; !workload_has_exited(workload); signals.stop = 0)
        signals_wait(&signals, SECOND);
    signal_relay_end();
    int status = 0;
    wait4(workload->pid, &status, 0, &workload->usage);
    workload->ended = true;
    workload->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void workload_cut_short(struct workload *workload)
{
    if (!workload->pid || workload->ended)
        return;
    /* A child that is still held exits when its gate closes. */
    descriptor_close(&workload->gate);
    bool terminates = !signals_interrupted() && !workload_has_exited(workload);
    if (terminates) {
        kill(workload->pid, SIGTERM);
        kill(workload->pid, SIGCONT);
    }
    workload_finish(workload);
    if (terminates)
        workload->status = 0;
}
