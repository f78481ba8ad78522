#include "kernel/name_sources.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/proc.h"
#include "kernel/tasks/process_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

char *process_root_path(int pid)
{
    return text_format("/proc/%d/root", pid);
}

char *process_executable_path(int pid)
{
    return text_format("/proc/%d/exe", pid);
}

char *process_mapped_file_path(int pid, uint64_t start, uint64_t end)
{
    return text_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
}

/* Unlike process_vm_readv, this file never delivers a fault to the program's userfaultfd handler. */
int process_open_memory(int pid)
{
    AUTO_FREE char *path = text_format("/proc/%d/mem", pid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool process_identity(int pid, int *inner_pid, uid_t *owner)
{
    AUTO_FREE char *status = file_text("/proc/%d/status", pid);
    const char *users = status ? strstr(status, "\nUid:") : NULL;
    if (!users)
        return false;
    *owner = (uid_t)strtoul(users + strlen("\nUid:"), NULL, 10);
    /* The last pid on the line is the one that the process knows itself by. */
    const char *pids = strstr(status, "\nNSpid:");
    const char *last = pids ? memrchr(pids, '\t', strcspn(pids + 1, "\n")) : NULL;
    int found = last ? (int)strtol(last, NULL, 10) : pid;
    /* A process that is being reaped has given up its pids, and shows 0. */
    if (found > 0)
        *inner_pid = found;
    return found > 0;
}

static bool stat_tmp_directory(int pid, struct stat *status)
{
    AUTO_FREE char *path = text_format("/proc/%d/root/tmp", pid);
    return stat(path, status) == 0;
}

static void note_anonymous_code(void *found, const struct proc_mapping *mapping)
{
    *(bool *)found |=
        mapping->protection & PROT_EXEC && (!*mapping->path || text_after(mapping->path, "[anon"));
}

bool process_shares_perf_map(int pid)
{
    int inner_pid, other_inner_pid;
    uid_t owner;
    struct stat tmp, other_tmp;
    if (!process_identity(pid, &inner_pid, &owner) || !stat_tmp_directory(pid, &tmp))
        return false;
    AUTO_VECTOR int_vector others = {0};
    proc_list_processes(&others);
    bool found = false;
    vector_each(other, &others)
        if (*other != pid && stat_tmp_directory(*other, &other_tmp) && other_tmp.st_ino == tmp.st_ino &&
            other_tmp.st_dev == tmp.st_dev && process_identity(*other, &other_inner_pid, &owner) &&
            other_inner_pid == inner_pid)
            proc_visit_mappings(*other, note_anonymous_code, &found);
    return found;
}

uint64_t process_start_time(int pid)
{
    int64_t ticks = proc_stat_number(pid, STAT_START_TIME);
    if (ticks < 0)
        return 0;
    uint64_t booted_at = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);
    return booted_at + (uint64_t)ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

ssize_t process_read_memory(int tid, uint64_t address, void *buffer, size_t size)
{
    struct process_memory *memory = process_memory_open(tid);
    if (!memory)
        return errno == EACCES || errno == EPERM ? -1 : 0;
    size_t count = process_memory_read(memory, address, buffer, size);
    process_memory_close(memory);
    return (ssize_t)count;
}

bool own_mapping_has_inode(const void *address, dev_t device, uint64_t inode)
{
    AUTO_FREE char *maps = file_text("/proc/self/maps");
    AUTO_FREE char *line_start = text_format("\n%08" PRIxPTR "-", (uintptr_t)address);
    const char *line = maps ? strstr(maps, line_start) : NULL;
    unsigned shown_major, shown_minor;
    uint64_t shown_inode;
    return line && // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
           sscanf(line, "%*s %*s %*s %x:%x %" SCNu64, &shown_major, &shown_minor, &shown_inode) == 3 &&
           makedev(shown_major, shown_minor) == device && shown_inode == inode;
}

int running_kernel_open_symbols(void)
{
    return open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
}

int running_kernel_open_memory(void)
{
    return file_open_regular(AT_FDCWD, "/proc/kcore", 0, &(struct stat){0});
}

bool running_kernel_read_notes(struct output *notes)
{
    return file_read("/sys/kernel/notes", notes);
}

char *running_kernel_boot_id(void)
{
    return file_text("/proc/sys/kernel/random/boot_id");
}
