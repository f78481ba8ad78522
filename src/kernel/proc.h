/* Reads what /proc and /sys say about running tasks and about this machine. Lists are appended to. */
#pragma once

#include "base/output.h"
#include "base/vector.h"

void proc_online_cpus(int_vector *cpus);
void proc_list_processes(int_vector *pids);
/* Appends the process's threads; false if it does not exist. */
bool proc_list_threads(int pid, int_vector *tids);
void proc_list_children(int pid, int_vector *children);
/* As that, but false and with nothing listed if the process has so many threads that it would be slow. */
bool proc_list_children_quickly(int pid, int_vector *children);
/*
 * Appends the process's arguments, each with a zero byte after it. There are none during an exec. Returns
 * false if the process is gone.
 */
bool proc_read_arguments(int pid, struct output *arguments);
/* A number on a line of /proc/TID/status, such as "Tgid"; -1 if there is none. */
int64_t proc_status_number(int tid, const char *label);
/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum stat_field {
    STAT_STATE = 3,
    STAT_USER_TIME = 14,
    STAT_KERNEL_TIME = 15,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_STACK_START = 28,
    STAT_PROCESSOR = 39,
    STAT_POLICY = 41
};
/* Finds a field in the text of such a file, which may be NULL, or returns NULL. */
const char *proc_stat_field(const char *stat, enum stat_field field);
/* Returns a numeric field of one thread, or -1 if the thread is gone. */
int64_t proc_stat_number(int tid, enum stat_field field);
/* Returns the state's letter, as in proc(5). A thread that is gone counts as dead, which is 'X'. */
int proc_thread_state(int tid);
/* Whether the thread exists and is not a zombie. */
bool proc_thread_lives(int tid);
/* Whether the thread is on a CPU, or is waiting for one. */
bool proc_thread_is_runnable(int tid);
/* The CPU time that a thread has used, in nanoseconds; it may be a zombie. */
uint64_t proc_thread_time(int tid);
/* The time for which a thread has waited for a CPU, in nanoseconds. */
uint64_t proc_thread_runnable_time(int tid);
/* Whether the kernel counts that time. */
bool proc_counts_run_delay(void);

/* CPU time by state, in clock ticks (USER_HZ). */
struct cpu_usage {
    uint64_t user, kernel, idle, steal;
    uint64_t interrupts; /* This is included in `kernel`. */
};
/* The length of such a tick in nanoseconds. */
uint64_t proc_tick_length(void);
struct process_usage {
    struct cpu_usage own;
    struct cpu_usage children; /* Only the children that the process has waited for. */
};
struct process_usage proc_process_usage(int pid);
/* Returns the sum over these CPUs, from /proc/stat. */
struct cpu_usage proc_cpu_usage(const int_vector *cpus);

/* One line of /proc/PID/maps. `protection` and `flags` have the bits of mmap. */
struct proc_mapping {
    uint64_t start, end, offset, inode;
    uint32_t major, minor, protection, flags;
    const char *path; /* It is empty for anonymous memory. */
};
typedef void mapping_visitor(void *context, const struct proc_mapping *mapping);
void proc_visit_mappings(int pid, mapping_visitor *visit, void *context);
/* Visits each kernel module, with "[name]" as its path. */
void proc_visit_modules(mapping_visitor *visit, void *context);

/* Returns the first CPU's value for this label in /proc/cpuinfo, or NULL. The caller frees it. */
char *proc_cpu_info(const char *label);
/* Returns "vendor,family,model,stepping" of an x86 CPU, as perf writes it, or NULL. The caller frees it. */
char *proc_cpu_id(void);
bool proc_cpu_has_flag(const char *flag);
/* Whether /proc/stat shows any steal time. */
bool proc_reports_steal(void);
/* A number in /proc/sys/kernel, or `fallback`. */
int64_t kernel_setting(const char *name, int64_t fallback);
/* Returns a path to an open file of this process, even if the file has no name. The caller frees it. */
char *proc_descriptor_path(int descriptor);
