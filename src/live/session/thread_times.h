/*
 * Makes each READ record of a session hold the CPU time that its thread used since the thread's last one, so
 * that the records of any stretch of a recording describe that stretch. The kernel reports a thread's whole
 * time when it exits. For threads that run on, we read the time from /proc. All zeroes is empty.
 */
#pragma once

#include "model/tasks/tasks.h"

struct thread_times {
    struct map reported; /* by tid: the time that needs no further record */
};

typedef void thread_time_visitor(void *context, struct task_id thread, uint64_t time);

/* Visits the threads that have run since their last record. With a NULL `visit`, that time is dropped. */
void thread_times_report(struct thread_times *times, const task_list *threads, thread_time_visitor *visit,
                         void *context);
/* The part of a time that the kernel reported at a thread's exit which no record has held yet. */
uint64_t thread_times_unreported(struct thread_times *times, int32_t tid, uint64_t time);
/* Call it when a new thread gets this tid. */
void thread_times_forget(struct thread_times *times, int32_t tid);
void thread_times_free(struct thread_times *times);
