/*
 * What the model may ask about the computer that perfglass runs on. The model never reads /proc or /sys
 * itself: the kernel layer does, and the caller hands its functions in through `naming_options`. Any thread
 * may call them.
 */
#pragma once

#include "base/output.h"

#include <sys/types.h>

struct local_system {
    /* Reads the clock that perf events use by default. Returns 0 on failure. */
    uint64_t (*read_event_clock)(void);

    /* Paths that lead to a running process's root directory, program and mapped files. Free them. */
    char *(*process_root)(int pid);
    char *(*process_executable)(int pid);
    char *(*process_mapped_file)(int pid, uint64_t start, uint64_t end);
    /* Opens a file whose offsets are the addresses of a process's present image. Returns -1 on failure. */
    int (*open_process_memory)(int pid);
    /* The pid that a process has in its own pid namespace, and its user. False if it is gone. */
    bool (*process_identity)(int pid, int *inner_pid, uid_t *owner);
    /* Whether another process with JIT code has the same /tmp, and the same pid in its own namespace. */
    bool (*process_shares_perf_map)(int pid);
    /* When a process was forked, on the wall clock, or 0 if it is gone. */
    uint64_t (*process_start_time)(int pid);
    /* Returns how many bytes it has read, which is 0 if the task is gone, or -1 if that is not allowed. */
    ssize_t (*read_process_memory)(int tid, uint64_t address, void *buffer, size_t size);
    /* Whether our own mapping at this address shows this device and inode. */
    bool (*own_mapping_has_inode)(const void *address, dev_t device, uint64_t inode);

    /* Opens the running kernel's kallsyms, or its memory as an ELF core file. Returns -1 on failure. */
    int (*open_kernel_symbols)(void);
    int (*open_kernel_memory)(void);
    /* Appends the running kernel's ELF notes, which hold its build id. */
    bool (*read_kernel_notes)(struct output *notes);
    /* A text that differs for each boot, or NULL. Free it. */
    char *(*boot_id)(void);
};
