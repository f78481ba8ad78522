#include "base/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const int faults[] = {SIGSEGV, SIGFPE};
static struct sigaction earlier_actions[COUNT_OF(faults)];
static _Thread_local sigjmp_buf *way_out;

/* A crash here is an answer: it leaves no message and no core file. */
static void prepare_copy(void)
{
    close(STDERR_FILENO);
    prctl(PR_SET_DUMPABLE, 0);
    setrlimit(RLIMIT_CPU, &(struct rlimit){.rlim_cur = 1, .rlim_max = 1});
    signal(SIGSEGV, SIG_DFL);
    signal(SIGABRT, SIG_DFL);
    /* Spoils freed memory, so that its use shows. */
    mallopt(M_PERTURB, 0x5a);
}

bool guard_try_in_copy(guarded_function *function, void *context)
{
    /* The answer goes through a pipe, as an ignored SIGCHLD would discard the status. */
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t copy = fork();
    if (copy == 0) {
        prepare_copy();
        function(context);
        _exit(write(ends[1], "", 1) != 1);
    }
    close(ends[1]);
    bool returned = TEMP_FAILURE_RETRY(read(ends[0], &(char){0}, 1)) == 1;
    close(ends[0]);
    if (copy > 0)
        TEMP_FAILURE_RETRY(waitpid(copy, NULL, 0));
    return returned;
}

static void meet_fault(int number, siginfo_t *info, void *context)
{
    if (way_out && info->si_code > 0)
        siglongjmp(*way_out, 1);
    /* A real fault recurs on return. */
    sigaction(number, &earlier_actions[number == faults[1]], NULL);
    if (info->si_code <= 0)
        raise(number);
}

static void catch_faults(void)
{
    struct sigaction action = {.sa_sigaction = meet_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i], &action, &earlier_actions[i]);
}

bool guard_call(guarded_function *function, void *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_faults);
    sigjmp_buf place;
    if (sigsetjmp(place, false)) {
        way_out = NULL;
        return false;
    }
    way_out = &place;
    function(context);
    way_out = NULL;
    return true;
}
