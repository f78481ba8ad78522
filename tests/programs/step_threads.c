/*
 * Preloaded into a program of sharing/, this notes what each thread executes in each millisecond of a
 * simulated clock. The result does not depend on how the kernel schedules the threads.
 *
 * When a thread reads the clock, the trap flag single-steps it for a short excerpt, and then its clock
 * advances by a millisecond. The excerpts go to the file steps-PID-TID, and the process's mappings to
 * maps-PID. simulated_sharing.py turns them into a recording.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* The first steps only lead from the clock back into the program's loop, so they are not written. */
enum { LEADING_STEPS = 60, WRITTEN_STEPS = 100, TRAP_FLAG = 0x100, LONGEST_INSTRUCTION = 15 };

struct step {
    uint64_t millisecond, thread_pointer;
    greg_t registers[REG_EFL];
    uint8_t code[LONGEST_INSTRUCTION + 1];
};

static __thread struct {
    uint64_t millisecond;
    int steps_left, file;
    struct step excerpt[WRITTEN_STEPS];
} own __attribute__((tls_model("initial-exec")));

static uint64_t main_threads_millisecond;
static pthread_mutex_t running = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t until_exit;

static void take_step(int number, siginfo_t *information, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (--own.steps_left < WRITTEN_STEPS) {
        struct step *step = &own.excerpt[WRITTEN_STEPS - 1 - own.steps_left];
        step->millisecond = own.millisecond;
        step->thread_pointer = (uint64_t)__builtin_thread_pointer();
        memcpy(step->registers, registers, sizeof step->registers);
        memcpy(step->code, (const void *)registers[REG_RIP], LONGEST_INSTRUCTION);
    }
    /* A system call may block SIGTRAP or start a thread, so the excerpt is given up before one. */
    if (own.steps_left && memcmp((const void *)registers[REG_RIP], "\x0f\x05", 2) != 0)
        return;
    registers[REG_EFL] &= ~TRAP_FLAG;
    if (!own.steps_left && write(own.file, own.excerpt, sizeof own.excerpt) != sizeof own.excerpt)
        abort();
    own.steps_left = 0;
    own.millisecond++;
    if (gettid() == getpid())
        main_threads_millisecond = own.millisecond;
}

static void open_files(void)
{
    char name[64], text[4096];
    snprintf(name, sizeof name, "steps-%d-%d", getpid(), gettid());
    own.file = open(name, O_WRONLY | O_CREAT | O_APPEND, 0644);
    snprintf(name, sizeof name, "maps-%d", getpid());
    FILE *maps = fopen("/proc/self/maps", "r"), *copy = fopen(name, "w");
    if (!maps || !copy)
        abort();
    while (fgets(text, sizeof text, maps))
        fputs(text, copy);
    fclose(maps);
    fclose(copy);
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    *time = (struct timespec){.tv_sec = (time_t)(own.millisecond / 1000),
                              .tv_nsec = (long)(own.millisecond % 1000 * 1000000)};
    if (own.steps_left)
        return 0;
    if (!own.file)
        open_files();
    own.steps_left = LEADING_STEPS + WRITTEN_STEPS;
    __asm__ volatile("pushfq; orq %0, (%%rsp); popfq" : : "i"(TRAP_FLAG) : "memory");
    return 0;
}

/* Each worker begins by choosing a CPU. Workers run one after the other, so none ever waits for a lock. */
int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *cpus)
{
    pthread_mutex_lock(&running);
    pthread_setspecific(until_exit, &running);
    own.millisecond = main_threads_millisecond;
    open_files();
    return 0;
}

static void let_next_worker_run(void *unused)
{
    pthread_mutex_unlock(&running);
}

__attribute__((constructor)) static void set_up(void)
{
    pthread_key_create(&until_exit, let_next_worker_run);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = take_step, .sa_flags = SA_SIGINFO}, NULL);
}
