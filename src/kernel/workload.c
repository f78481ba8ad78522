#include "kernel/workload.h"

#include "base/clock.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127, GRACE_STEPS = 100 };

static struct rlimit first_file_limit;

void limits_raise(void)
{
    struct rlimit limit;
    if (!first_file_limit.rlim_max && getrlimit(RLIMIT_NOFILE, &first_file_limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){first_file_limit.rlim_max, first_file_limit.rlim_max});
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static void run_child(char *const *arguments, int gate, int output)
{
    char go;
    if (output >= 0)
        dup2(output, STDOUT_FILENO);
    if (first_file_limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &first_file_limit);
    signals_restore_first_mask();
    if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
        execvp(arguments[0], arguments);
        int cause = errno;
        send(gate, &cause, sizeof cause, MSG_NOSIGNAL);
    }
    _exit(NOT_FOUND);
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
    workload->pid = MAX(pid, 0);
    workload->gate = ends[0];
    return pid > 0;
}

bool workload_start(struct workload *workload, struct error *error)
{
    int cause = 0;
    if (!workload->pid)
        return true;
    send(workload->gate, "", 1, MSG_NOSIGNAL);
    bool failed = TEMP_FAILURE_RETRY(read(workload->gate, &cause, sizeof cause)) > 0;
    descriptor_close(&workload->gate);
    if (!failed)
        return true;
    workload_finish(workload, &(struct signals){0});
    workload->status = cause == ENOENT ? NOT_FOUND : NOT_EXECUTABLE;
    return FAIL(error, "cannot run %s: %s", workload->name, strerror(cause));
}

bool workload_has_exited(struct workload *workload)
{
    siginfo_t info = {0};
    return workload->ended ||
           (workload->pid && waitid(P_PID, (id_t)workload->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
            info.si_pid);
}

static bool exits_within_a_second(struct workload *workload)
{
    for (int step = 0; step < GRACE_STEPS && !workload_has_exited(workload); step++)
        usleep(SECOND / GRACE_STEPS / MICROSECOND);
    return workload_has_exited(workload);
}

static void ask_to_stop(struct workload *workload, const struct signals *signals)
{
    if (!signals->from_terminal)
        kill(workload->pid, signals->stop);
    if (exits_within_a_second(workload))
        return;
    kill(workload->pid, SIGTERM);
    kill(workload->pid, SIGCONT);
}

/* For one that takes its time: meanwhile, another Ctrl-C ends us at once. */
static void await_exit(const struct workload *workload)
{
    sigset_t previous = signals_unblock_stopping();
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)workload->pid, &(siginfo_t){0}, WEXITED | WNOWAIT));
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void workload_finish(struct workload *workload, const struct signals *signals)
{
    if (!workload->pid || workload->ended)
        return;
    if (signals->stop)
        ask_to_stop(workload, signals);
    if (!workload_has_exited(workload))
        await_exit(workload);
    int status = 0;
    wait4(workload->pid, &status, 0, &workload->usage);
    workload->ended = true;
    workload->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void workload_cut_short(struct workload *workload, const struct signals *signals)
{
    if (signals->stop || workload_has_exited(workload)) {
        workload_finish(workload, signals);
    } else {
        workload_abandon(workload);
        workload->status = 0;
    }
}

void workload_abandon(struct workload *workload)
{
    if (!workload->pid || workload->ended)
        return;
    descriptor_close(&workload->gate);
    workload_finish(workload, &(struct signals){.stop = SIGTERM});
}
