#include "kernel/ftrace/tracer_guardian.h"

#include "base/file.h"
#include "kernel/tasks/process_name.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The guardian's only descriptors. A copy of a pipe's end would keep the pipe's reader waiting. */
enum { OWNER_DESCRIPTOR, TRACEFS_DESCRIPTOR, LOCK_DESCRIPTOR, KEPT_DESCRIPTORS };

static _Noreturn void run_guardian(int kept[KEPT_DESCRIPTORS], void (*restore)(int tracefs))
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    /* In a session of its own, it survives a SIGKILL that is sent to the whole process group. */
    setsid();
    process_rename("tracer-guardian");
    for (int i = 0; i < KEPT_DESCRIPTORS; i++)
        kept[i] = fcntl(kept[i], F_DUPFD, KEPT_DESCRIPTORS);
    for (int i = 0; i < KEPT_DESCRIPTORS; i++)
        dup2(kept[i], i);
    closefrom(KEPT_DESCRIPTORS);
    struct pollfd owner = {.fd = OWNER_DESCRIPTOR, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&owner, 1, -1)) == 1)
        restore(TRACEFS_DESCRIPTOR);
    _exit(0);
}

pid_t guardian_start(int tracefs, int lock, void (*restore)(int tracefs))
{
    /* Unlike a pipe, a pidfd becomes readable only after the process has closed all its trace buffers. */
    AUTO_CLOSE int owner = (int)syscall(SYS_pidfd_open, getpid(), 0);
    /* The directory is opened again, so that the guardian does not share the owner's flock on it. */
    AUTO_CLOSE int directory = openat(tracefs, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    pid_t guardian = owner < 0 || directory < 0 ? -1 : fork();
    if (guardian == 0)
        run_guardian(
            (int[]){[OWNER_DESCRIPTOR] = owner, [TRACEFS_DESCRIPTOR] = directory, [LOCK_DESCRIPTOR] = lock},
            restore);
    return guardian;
}

void guardian_stop(pid_t guardian)
{
    if (guardian > 0 && kill(guardian, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(guardian, NULL, 0));
}
