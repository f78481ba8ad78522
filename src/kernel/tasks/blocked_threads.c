#include "kernel/tasks/blocked_threads.h"

#include "base/file.h"
#include "base/sort.h"
#include "kernel/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These sizes were chosen by judgement, except where a comment gives a reason. */
enum {
    MOST_OPEN_FILES = 256,       /* A quarter of the usual ulimit -n. */
    LARGEST_STACK = 8 << 20,     /* The usual ulimit -s. */
    SURELY_OWN_STACK = 64 << 10, /* A stack pointer this close to the end of a thread's stack is on it. */
    UNKNOWN_STACK = 32 << 10, /* This much is read of a stack whose end is unknown, such as a coroutine's. */
};

struct address_range {
    uint64_t start, end;
};

struct blocked_process {
    size_t threads; /* How many of the reader's threads refer to it. */
    int memory_file, stat_file;
    enum blocked_result access; /* A denial is remembered, because Yama logs each one. */
    uint64_t stack_start;       /* The end of the main thread's stack. */
    bool is_stopped;
    /* The reader's `round`, plus one, when the two members above were read. */
    uint64_t round_plus_one;
    /* Its writable mappings. They are read again when a stack pointer is in none of them. */
    VECTOR(struct address_range) writable;
};

static int open_file(struct blocked_reader *reader, const struct blocked_thread *thread, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", thread->pid, thread->tid, name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    reader->open_files += descriptor >= 0;
    return descriptor;
}

static void close_file(struct blocked_reader *reader, int *descriptor)
{
    reader->open_files -= *descriptor >= 0;
    descriptor_close(descriptor);
}

/* Opens the file if need be. On failure, errno says why. */
static bool read_text(struct blocked_reader *reader, const struct blocked_thread *thread, const char *name,
                      int *descriptor, char *text, size_t room)
{
    if (*descriptor < 0)
        *descriptor = open_file(reader, thread, name);
    ssize_t size = *descriptor < 0 ? -1 : pread(*descriptor, text, room - 1, 0);
    text[MAX(size, 0)] = 0;
    return size >= 0;
}

struct blocked_thread *blocked_reader_find(struct blocked_reader *reader, int pid, int tid)
{
    struct blocked_thread *thread = map_get_pointer(&reader->threads, (uint32_t)tid, 0);
    if (thread)
        return thread;
    struct blocked_process *process = map_get_pointer(&reader->processes, (uint32_t)pid, 0);
    if (!process) {
        process = map_put(&reader->processes, (uint32_t)pid, 0)->pointer = NEW(struct blocked_process);
        process->memory_file = process->stat_file = -1;
    }
    process->threads++;
    thread = map_put(&reader->threads, (uint32_t)tid, 0)->pointer = NEW(struct blocked_thread);
    *thread = (struct blocked_thread){
        .pid = pid, .tid = tid, .process = process, .syscall_file = -1, .schedstat_file = -1};
    return thread;
}

static void close_thread_files(struct blocked_reader *reader, struct blocked_thread *thread)
{
    close_file(reader, &thread->syscall_file);
    close_file(reader, &thread->schedstat_file);
}

static void close_process_files(struct blocked_reader *reader, struct blocked_process *process)
{
    close_file(reader, &process->memory_file);
    close_file(reader, &process->stat_file);
}

static void free_thread(struct blocked_reader *reader, struct blocked_thread *thread)
{
    struct blocked_process *process = thread->process;
    close_thread_files(reader, thread);
    if (!--process->threads) {
        close_process_files(reader, process);
        map_remove(&reader->processes, (uint32_t)thread->pid, 0);
        vector_free(&process->writable);
        free(process);
    }
    free(thread);
}

void blocked_reader_forget(struct blocked_reader *reader, int tid)
{
    struct blocked_thread *thread = map_get_pointer(&reader->threads, (uint32_t)tid, 0);
    /* After an exec, the process's other threads may still be remembered for a while. */
    struct blocked_process *process = map_get_pointer(&reader->processes, (uint32_t)tid, 0);
    if (process) {
        close_process_files(reader, process);
        vector_free(&process->writable);
        *process = (struct blocked_process){.threads = process->threads, .memory_file = -1, .stat_file = -1};
    }
    if (!thread)
        return;
    map_remove(&reader->threads, (uint32_t)tid, 0);
    free_thread(reader, thread);
}

void blocked_reader_put_back(struct blocked_reader *reader, struct blocked_thread *thread)
{
    /* Most threads of a large pool are read only once. */
    if (thread->reads < 2)
        close_thread_files(reader, thread);
    if (reader->open_files <= MOST_OPEN_FILES)
        return;
    map_each(entry, &reader->threads) {
        struct blocked_thread *each = entry->pointer;
        close_thread_files(reader, each);
        close_process_files(reader, each->process);
    }
}

void blocked_reader_free(struct blocked_reader *reader)
{
    map_each(entry, &reader->threads)
        free_thread(reader, entry->pointer);
    map_free(&reader->threads);
    map_free(&reader->processes);
}

/* A signal stops all threads of a process, so the stat file of any one of them will do. */
static void read_process_state(struct blocked_reader *reader, const struct blocked_thread *thread)
{
    struct blocked_process *process = thread->process;
    char text[1024];
    if (process->round_plus_one == reader->round + 1)
        return;
    process->round_plus_one = reader->round + 1;
    if (!read_text(reader, thread, "stat", &process->stat_file, text, sizeof text)) {
        /* The thread through which it was opened has exited. */
        close_file(reader, &process->stat_file);
        read_text(reader, thread, "stat", &process->stat_file, text, sizeof text);
    }
    const char *state = proc_stat_field(text, STAT_STATE) ?: "";
    process->is_stopped = *state == 'T' || *state == 't';
    process->stack_start =
        process->stack_start ?: strtoull(proc_stat_field(text, STAT_STACK_START) ?: "", NULL, 10);
}

bool blocked_thread_is_stopped(struct blocked_reader *reader, const struct blocked_thread *thread)
{
    read_process_state(reader, thread);
    return thread->process->is_stopped;
}

/*
 * Finds out why a read failed. Yama does not restrict the `exe` link, so if that is readable, Yama is the
 * likely cause.
 */
static enum blocked_result explain_failure(const struct blocked_thread *thread)
{
    if (errno != EACCES && errno != EPERM)
        return BLOCKED_NO_MORE;
    AUTO_FREE char *link = text_format("/proc/%d/task/%d/exe", thread->pid, thread->tid);
    bool is_readable = readlink(link, &(char){0}, 1) > 0;
    /* The files of a thread that is exiting belong to root. */
    if (!is_readable && (errno != EACCES || proc_status_number(thread->tid, "VmSize") < 0))
        return BLOCKED_NO_MORE;
    bool is_yama = is_readable && kernel_setting("yama/ptrace_scope", 0) > 0;
    return thread->process->access = is_yama ? BLOCKED_DENIED_BY_YAMA : BLOCKED_DENIED;
}

/* The text is "running", or "-1 SP PC", or the number, six arguments, SP and PC. */
static bool parse_call(char *text, struct blocked_call *call)
{
    char *rest;
    call->number = strtoll(text, &rest, 10);
    if (rest == text)
        return false;
    call->number = MAX(call->number, NO_SYSTEM_CALL);
    for (size_t i = 0; call->number != NO_SYSTEM_CALL && i < SYSTEM_CALL_ARGUMENTS; i++)
        call->arguments[i] = strtoull(rest, &rest, 16);
    call->stack_pointer = strtoull(rest, &rest, 16);
    call->instruction_pointer = strtoull(rest, &rest, 16);
    return true;
}

enum blocked_result blocked_thread_read_call(struct blocked_reader *reader, struct blocked_thread *thread,
                                             struct blocked_call *call)
{
    struct blocked_process *process = thread->process;
    char text[256];
    thread->reads++;
    if (!process->stack_start)
        read_process_state(reader, thread);
    *call = (struct blocked_call){.is_32_bit = process->stack_start <= UINT32_MAX};
    if (process->access != BLOCKED_READ)
        return process->access;
    if (!read_text(reader, thread, "syscall", &thread->syscall_file, text, sizeof text))
        return explain_failure(thread);
    if (!parse_call(text, call))
        return BLOCKED_NO_MORE;
    /* Unlike process_vm_readv, this file never delivers a fault to the program's userfaultfd handler. */
    if (process->memory_file < 0)
        process->memory_file = open_file(reader, thread, "mem");
    return process->memory_file < 0 ? explain_failure(thread) : BLOCKED_READ;
}

size_t blocked_thread_read_memory(const struct blocked_thread *thread, uint64_t address, void *buffer,
                                  size_t size)
{
    ssize_t got = pread(thread->process->memory_file, buffer, size, (off_t)address);
    return (size_t)MAX(got, 0);
}

static void add_if_writable(void *context, const struct proc_mapping *mapping)
{
    struct blocked_process *process = context;
    if (mapping->protection & PROT_WRITE)
        vector_push(&process->writable, (struct address_range){.start = mapping->start, .end = mapping->end});
}

static uint64_t known_mapping_end(const struct blocked_process *process, uint64_t address)
{
    size_t below = vector_count_up_to(&process->writable, start, address);
    return below && address < process->writable.items[below - 1].end ? process->writable.items[below - 1].end
                                                                     : 0;
}

static uint64_t mapping_end(struct blocked_thread *thread, uint64_t address)
{
    struct blocked_process *process = thread->process;
    if (!known_mapping_end(process, address)) {
        process->writable.count = 0;
        proc_visit_mappings(thread->tid, add_if_writable, process);
    }
    return known_mapping_end(process, address);
}

/*
 * /proc/PID/maps is slow with thousands of threads, so two cheaper facts are tried first. The kernel knows
 * where the main thread's stack ends. And glibc keeps any other thread's descriptor just above its stack, and
 * registers the robust futex list in it.
 */
static size_t stack_size(struct blocked_thread *thread, uint64_t stack_pointer)
{
    if (!thread->robust_list)
        syscall(SYS_get_robust_list, thread->tid, &thread->robust_list, &(size_t){0});
    /* A difference that wraps around is larger than any that does not. */
    uint64_t size = MIN(thread->process->stack_start - stack_pointer, thread->robust_list - stack_pointer);
    if (size <= SURELY_OWN_STACK)
        return size;
    uint64_t mapped = subtract_saturating(mapping_end(thread, stack_pointer), stack_pointer);
    return size <= mapped ? MIN(size, LARGEST_STACK) : MIN(mapped, UNKNOWN_STACK);
}

void blocked_thread_read_stack(struct blocked_thread *thread, uint64_t stack_pointer, struct output *out)
{
    size_t size = stack_size(thread, stack_pointer);
    out->size += blocked_thread_read_memory(thread, stack_pointer, output_room(out, size), size);
}

bool blocked_thread_read_run_delay(struct blocked_reader *reader, struct blocked_thread *thread,
                                   uint64_t *delay)
{
    char text[96], *rest;
    if (!read_text(reader, thread, "schedstat", &thread->schedstat_file, text, sizeof text))
        return false;
    /* The numbers are the CPU time, the delay, and how often it ran. All are 0 if they are not counted. */
    (void)strtoull(text, &rest, 10);
    *delay = strtoull(rest, &rest, 10);
    return strtoull(rest, NULL, 10);
}

char *blocked_thread_kernel_function(const struct blocked_thread *thread)
{
    char *name = file_text("/proc/%d/task/%d/wchan", thread->pid, thread->tid);
    if (name && *name != '0')
        return name;
    free(name);
    return NULL;
}

char *blocked_thread_kernel_stack(const struct blocked_thread *thread)
{
    return file_text("/proc/%d/task/%d/stack", thread->pid, thread->tid);
}

void blocked_thread_read_descriptor(const struct blocked_thread *thread, int descriptor, struct output *out)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", thread->pid, thread->tid, descriptor);
    ssize_t size = readlink(path, output_room(out, PATH_MAX), PATH_MAX);
    out->size += (size_t)MAX(size, 0);
}

bool blocked_thread_has_fifo(const struct blocked_thread *thread, int descriptor)
{
    AUTO_FREE char *path = text_format("/proc/%d/task/%d/fd/%d", thread->pid, thread->tid, descriptor);
    struct statx status;
    /* The thread may be waiting for a network file system, which this call must not ask. */
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 && S_ISFIFO(status.stx_mode);
}

bool blocked_thread_has_sibling(const struct blocked_thread *thread, int tid)
{
    AUTO_FREE char *path = text_format("/proc/%d/task/%d", thread->pid, tid);
    return access(path, F_OK) == 0;
}
