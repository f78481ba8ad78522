/*
 * Reads the parts of /proc and /sys that help to name addresses: a running process's view of its files, and
 * the running kernel's symbols. model/tasks/local_system.h describes what each function returns.
 */
#pragma once

#include "base/output.h"

#include <sys/types.h>

char *process_root_path(int pid);
char *process_executable_path(int pid);
char *process_mapped_file_path(int pid, uint64_t start, uint64_t end);
int process_open_memory(int pid);
bool process_identity(int pid, int *inner_pid, uid_t *owner);
bool process_shares_perf_map(int pid);
uint64_t process_start_time(int pid);
ssize_t process_read_memory(int tid, uint64_t address, void *buffer, size_t size);
bool own_mapping_has_inode(const void *address, dev_t device, uint64_t inode);

int running_kernel_open_symbols(void);
int running_kernel_open_memory(void);
bool running_kernel_read_notes(struct output *notes);
char *running_kernel_boot_id(void);
