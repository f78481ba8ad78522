#include "kernel/tasks/signal_relay.h"

#include "base/file.h"
#include "kernel/tasks/process_name.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WITNESS_NAME "signal-witness"

static struct {
    pid_t command, witness;
    pid_t killed; /* A witness that has not been reaped yet, or 0. */
    int socket;   /* It carries a signal's number to the witness, and the answer back. */
} relay = {.socket = -1};

static _Noreturn void run_witness(int socket)
{
    sigset_t set;
    sigfillset(&set);
    pthread_sigmask(SIG_SETMASK, &set, NULL);
    /* A copy of a pipe's end would keep the pipe's reader waiting. */
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    process_rename(WITNESS_NAME);
    for (int number; read(STDIN_FILENO, &number, sizeof number) == sizeof number;) {
        sigemptyset(&set);
        sigaddset(&set, number);
        bool was_pending = sigtimedwait(&set, NULL, &(struct timespec){0}) == number;
        send(STDIN_FILENO, &was_pending, sizeof was_pending, MSG_NOSIGNAL);
    }
    _exit(0);
}

void signal_relay_reap(void)
{
    if (relay.killed > 0)
        TEMP_FAILURE_RETRY(waitpid(relay.killed, NULL, 0));
    relay.killed = 0;
}

void signal_relay_begin(pid_t command)
{
    int ends[2];
    signal_relay_reap();
    relay.command = command;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    relay.witness = fork();
    if (relay.witness == 0)
        run_witness(ends[1]);
    close(ends[1]);
    relay.socket = ends[0];
}

void signal_relay_end(void)
{
    if (relay.witness > 0) {
        kill(relay.witness, SIGKILL);
        relay.killed = relay.witness;
    }
    descriptor_close(&relay.socket);
    relay.command = relay.witness = 0;
}

/* The kernel signals the newest member of a group first, so the witness has the signal before perfglass. */
static bool was_sent_to_group(int number)
{
    bool was_pending = false;
    /* SIGSTOP cannot be blocked, and a stopped witness would never answer. */
    if (relay.witness > 0 && kill(relay.witness, SIGCONT) == 0 &&
        send(relay.socket, &number, sizeof number, MSG_NOSIGNAL) > 0)
        TEMP_FAILURE_RETRY(recv(relay.socket, &was_pending, sizeof was_pending, 0));
    return was_pending;
}

bool signal_relay_pass_on(int number)
{
    if (!relay.command)
        return false;
    bool to_group = was_sent_to_group(number);
    pid_t group = getpgid(relay.command);
    /* A command such as timeout or setsid leaves this group for one of its own. */
    if (!to_group || group != getpgrp())
        kill(to_group && group == relay.command ? -group : relay.command, number);
    return to_group;
}
