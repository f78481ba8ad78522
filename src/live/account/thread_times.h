/*
 * Makes each READ record of a session hold the CPU time that its thread used since the thread's previous one,
 * so that the records in any period of a recording describe that period. The kernel reports a thread's whole
 * time when it exits. For threads that keep running, the time is read from /proc. A zeroed struct is empty.
 */
#pragma once

#include "model/tasks/tasks.h"

struct thread_times {
    struct map reported; /* Maps tid to the CPU time that earlier records have already covered. */
};

typedef void thread_time_visitor(void *context, struct task_id thread, uint64_t time);

/*
 * Calls `visit` for each thread that has run since its last record. If `visit` is NULL, that time is dropped.
 */
void thread_times_report(struct thread_times *times, const task_list *threads, thread_time_visitor *visit,
                         void *context);
/*
 * Given a time that the kernel reported at a thread's exit, returns the part that no earlier record has
 * covered.
 */
uint64_t thread_times_unreported(struct thread_times *times, int32_t tid, uint64_t time);
/* Call it when a new thread gets this tid. */
void thread_times_forget(struct thread_times *times, int32_t tid);
void thread_times_free(struct thread_times *times);
