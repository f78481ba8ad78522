#include "kernel/workload.h"

#include "base/clock.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127, GRACE_STEPS = 100 };

/* The state that the process began with belongs to the process, and so do these. */
static sigset_t first_mask;
static struct rlimit first_file_limit;

int signals_capture(void)
{
    static const int captured[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGUSR2, SIGWINCH, SIGXFSZ};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(captured); i++)
        sigaddset(&set, captured[i]);
    signal(SIGCHLD, SIG_DFL);
    /* Under nohup, a hangup must stay ignored. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
        sigdelset(&set, SIGHUP);
    sigset_t previous;
    pthread_sigmask(SIG_BLOCK, &set, &previous);
    if (!sigismember(&previous, SIGXFSZ))
        first_mask = previous;
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

int signals_next(int descriptor, bool *from_terminal)
{
    struct signalfd_siginfo info;
    if (read(descriptor, &info, sizeof info) != sizeof info)
        return 0;
    *from_terminal = info.ssi_code == SI_KERNEL;
    return (int)info.ssi_signo;
}

bool signal_asks_to_stop(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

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
    sigdelset(&first_mask, SIGPIPE);
    pthread_sigmask(SIG_SETMASK, &first_mask, NULL);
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
    workload_finish(workload, 0, false);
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

void workload_finish(struct workload *workload, int signal_number, bool already_signalled)
{
    if (!workload->pid || workload->ended)
        return;
    if (signal_number && !already_signalled)
        kill(workload->pid, signal_number);
    if (signal_number && !exits_within_a_second(workload)) {
        kill(workload->pid, SIGTERM);
        kill(workload->pid, SIGCONT);
    }
    /* From here on, another Ctrl-C ends us at once. */
    sigset_t stopping, previous;
    sigemptyset(&stopping);
    for (int number = 1; number <= SIGTERM && !workload_has_exited(workload); number++)
        if (signal_asks_to_stop(number))
            sigaddset(&stopping, number);
    pthread_sigmask(SIG_UNBLOCK, &stopping, &previous);
    int status = 0;
    TEMP_FAILURE_RETRY(wait4(workload->pid, &status, 0, &workload->usage));
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    workload->ended = true;
    workload->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void workload_abandon(struct workload *workload)
{
    if (!workload->pid || workload->ended)
        return;
    descriptor_close(&workload->gate);
    workload_finish(workload, SIGTERM, false);
}
