/*
 * Runs `work` in several threads for some time, and prints how many rounds a second each made.
 * Arguments: threads, milliseconds. -DPADDED builds a version in which nothing shares a line.
 * With -DCLOCK=CLOCK_THREAD_CPUTIME_ID, each thread gets that much CPU time however busy the machine is.
 */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef CLOCK
#define CLOCK CLOCK_MONOTONIC
#endif
#ifdef PADDED
#define APART __attribute__((aligned(128)))
#else
#define APART
#endif
#define ONE_LINE __attribute__((aligned(64)))
#define SEPARATE __attribute__((noinline))
#define BARRIER() __asm__ volatile("" ::: "memory")
#define BUMP(counter) __atomic_fetch_add(&(counter), 1, __ATOMIC_RELAXED)

enum { MOST_THREADS = 8, ROUND = 2000 };

typedef void work_function(void *object, int thread);

struct job {
    pthread_t thread;
    work_function *work;
    void *object;
    int number;
    long rounds;
} __attribute__((aligned(128)));

static struct {
    int threads;
    double seconds;
} __attribute__((aligned(128))) settings = {2, 0.5};

static inline double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The scheduler can take long to spread new threads. */
static inline void move_to_own_cpu(int number)
{
    cpu_set_t allowed, own;
    sched_getaffinity(0, sizeof allowed, &allowed);
    int skipped = number % CPU_COUNT(&allowed), cpu = 0;
    while (!CPU_ISSET(cpu, &allowed) || skipped--)
        cpu++;
    CPU_ZERO(&own);
    CPU_SET(cpu, &own);
    sched_setaffinity(0, sizeof own, &own);
}

static inline void *run_job(void *argument)
{
    struct job *job = (struct job *)argument;
    move_to_own_cpu(job->number);
    for (double end = now() + settings.seconds; now() < end; job->rounds++)
        job->work(job->object, job->number);
    return NULL;
}

static inline void configure(char **arguments)
{
    if (arguments[1] && arguments[2]) {
        settings.threads = atoi(arguments[1]);
        settings.seconds = atof(arguments[2]) / 1000;
    }
}

static inline int run_threads(char **arguments, work_function *work, void *object)
{
    static struct job jobs[MOST_THREADS];
    configure(arguments);
    for (int i = 0; i < settings.threads; i++) {
        jobs[i] = (struct job){0, work, object, i, 0};
        pthread_create(&jobs[i].thread, NULL, run_job, &jobs[i]);
    }
    for (int i = 0; i < settings.threads; i++) {
        pthread_join(jobs[i].thread, NULL);
        fprintf(stderr, "rate %f\n", (double)jobs[i].rounds / settings.seconds);
    }
    return 0;
}

static inline void *new_lines(size_t size)
{
    char *memory = (char *)aligned_alloc(128, (size + 127) / 128 * 128);
    for (size_t i = 0; i < size; i++)
        memory[i] = 0;
    return memory;
}

#define REPEAT for (int i = 0; i < ROUND; i++, ({ BARRIER(); }))
