/*
 * Reads a blocked thread from outside, through /proc: its system call, its stack and its memory. The thread
 * is neither stopped nor signalled, so it may wake up during a read. The caller must find out whether it did.
 *
 * A reader keeps files open for the threads that it reads often. It is not thread-safe. A zeroed one is
 * empty.
 */
#pragma once

#include "base/map.h"
#include "base/output.h"

struct blocked_reader {
    struct map processes, threads;
    size_t open_files;
    uint64_t
        round; /* The owner counts its polls here. What holds for a whole process is read once in each. */
};

/* The state of one thread in a reader. It stays valid until blocked_reader_forget. */
struct blocked_thread {
    int pid, tid;
    uint64_t reads;         /* How often blocked_thread_read_call has been called. */
    uint64_t delay_read_at; /* For the owner's use. */
    /* The rest is private. */
    struct blocked_process *process;
    int syscall_file, schedstat_file;
    uint64_t robust_list;
};

enum { NO_SYSTEM_CALL = -1, SYSTEM_CALL_ARGUMENTS = 6 };

struct blocked_call {
    int64_t number; /* It is NO_SYSTEM_CALL in a page fault. */
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
    uint64_t stack_pointer, instruction_pointer;
    bool is_32_bit; /* The process is 32-bit, so its system calls have other numbers. */
};

enum blocked_result {
    BLOCKED_READ,
    BLOCKED_NO_MORE, /* The thread has been woken, or has exited. */
    BLOCKED_DENIED_BY_YAMA,
    BLOCKED_DENIED,
};

/* Returns the reader's state for a thread, and creates it if the thread is new. */
struct blocked_thread *blocked_reader_find(struct blocked_reader *reader, int pid, int tid);
/* Call it when a thread has exited or has executed another program. */
void blocked_reader_forget(struct blocked_reader *reader, int tid);
/* Call it after each series of reads of one thread. It closes the files that are not worth keeping open. */
void blocked_reader_put_back(struct blocked_reader *reader, struct blocked_thread *thread);
void blocked_reader_free(struct blocked_reader *reader);

/* Reads the system call in which the thread is blocked, with its stack pointer and instruction pointer. */
enum blocked_result blocked_thread_read_call(struct blocked_reader *reader, struct blocked_thread *thread,
                                             struct blocked_call *call);
/*
 * Reads the process's memory, and returns how many bytes it got. This function and the next need an earlier
 * blocked_thread_read_call that returned BLOCKED_READ.
 */
size_t blocked_thread_read_memory(const struct blocked_thread *thread, uint64_t address, void *buffer,
                                  size_t size);
/* Appends the stack from `stack_pointer` up to its end. */
void blocked_thread_read_stack(struct blocked_thread *thread, uint64_t stack_pointer, struct output *out);
/* Whether a signal or a debugger has stopped the thread's process. */
bool blocked_thread_is_stopped(struct blocked_reader *reader, const struct blocked_thread *thread);
/* The total time for which the thread has waited for a CPU. False if the kernel does not say. */
bool blocked_thread_read_run_delay(struct blocked_reader *reader, struct blocked_thread *thread,
                                   uint64_t *delay);

/* The kernel function in which the thread sleeps, or NULL. The caller frees it. Yama allows reading it. */
char *blocked_thread_kernel_function(const struct blocked_thread *thread);
/* The text of /proc/TID/stack, or NULL. The caller frees it. It needs CAP_SYS_ADMIN. */
char *blocked_thread_kernel_stack(const struct blocked_thread *thread);
/* Appends what a descriptor refers to: a path, or text such as "socket:[123]". */
void blocked_thread_read_descriptor(const struct blocked_thread *thread, int descriptor, struct output *out);
bool blocked_thread_has_fifo(const struct blocked_thread *thread, int descriptor);
/* Whether its process has a thread with this id. */
bool blocked_thread_has_sibling(const struct blocked_thread *thread, int tid);
