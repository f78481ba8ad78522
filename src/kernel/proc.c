#include "kernel/proc.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

void proc_online_cpus(int_vector *cpus)
{
    AUTO_FREE char *list = file_text("/sys/devices/system/cpu/online");
    if (list && text_to_list(list, INT16_MAX, cpus))
        return;
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
        vector_push(cpus, cpu);
}

static void add_numbers(text_list *names, int_vector *numbers)
{
    uint64_t number;
    vector_each(name, names)
        if (text_to_number(*name, &number))
            vector_push(numbers, (int)number);
    text_list_free(names);
}

void proc_list_processes(int_vector *pids)
{
    text_list names = {0};
    directory_list(&names, "/proc");
    add_numbers(&names, pids);
}

bool proc_list_threads(int pid, int_vector *tids)
{
    text_list names = {0};
    bool exists = directory_list(&names, "/proc/%d/task", pid);
    add_numbers(&names, tids);
    return exists;
}

void proc_list_children(int pid, int_vector *children)
{
    AUTO_VECTOR int_vector tids = {0};
    proc_list_threads(pid, &tids);
    vector_each(tid, &tids) {
        AUTO_FREE char *list = file_text("/proc/%d/task/%d/children", pid, *tid);
        text_list names = {0};
        text_split(list ?: "", " ", &names);
        add_numbers(&names, children);
    }
}

bool proc_list_children_quickly(int pid, int_vector *children)
{
    /* Each thread has its own list, and reading this many takes a few milliseconds. */
    enum { MOST_THREADS = 256 };
    if (proc_stat_number(pid, STAT_THREADS) > MOST_THREADS)
        return false;
    proc_list_children(pid, children);
    return true;
}

bool proc_read_arguments(int pid, struct output *arguments)
{
    AUTO_FREE char *path = text_format("/proc/%d/cmdline", pid);
    size_t start = arguments->size;
    bool exists = file_read(path, arguments);
    /* A program that has written a title over its arguments may have left no zero byte. */
    if (arguments->size > start && arguments->data[arguments->size - 1])
        output_char(arguments, 0);
    return exists;
}

int64_t proc_status_number(int tid, const char *label)
{
    AUTO_FREE char *status = file_text("/proc/%d/status", tid);
    AUTO_FREE char *line_start = text_format("\n%s:", label);
    const char *line = status ? strstr(status, line_start) : NULL;
    return line ? strtoll(line + strlen(line_start), NULL, 10) : -1;
}

/* The command's name may hold any character, so fields are counted from its closing parenthesis. */
const char *proc_stat_field(const char *stat, enum stat_field field)
{
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (unsigned number = STAT_STATE; at && number <= field; number++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : NULL;
}

/* Unlike /proc/TID/stat, this does not add up all the threads of the process. */
static char *thread_stat(int tid)
{
    return file_text("/proc/%d/task/%d/stat", tid, tid);
}

int64_t proc_stat_number(int tid, enum stat_field field)
{
    AUTO_FREE char *stat = thread_stat(tid);
    const char *text = proc_stat_field(stat, field);
    return text ? strtoll(text, NULL, 10) : -1;
}

int proc_thread_state(int tid)
{
    AUTO_FREE char *stat = thread_stat(tid);
    return *(proc_stat_field(stat, STAT_STATE) ?: "X");
}

bool proc_thread_lives(int tid)
{
    return !strchr("ZX", proc_thread_state(tid));
}

bool proc_thread_is_runnable(int tid)
{
    return proc_thread_state(tid) == 'R';
}

uint64_t proc_thread_time(int tid)
{
    return (uint64_t)file_number(0, "/proc/%d/task/%d/schedstat", tid, tid);
}

static void read_numbers(const char *text, uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtoull(text, (char **)&text, 10);
}

uint64_t proc_thread_runnable_time(int tid)
{
    AUTO_FREE char *schedstat = file_text("/proc/%d/task/%d/schedstat", tid, tid);
    uint64_t times[2]; /* running, then runnable */
    read_numbers(schedstat ?: "", times, COUNT_OF(times));
    return times[1];
}

bool proc_counts_run_delay(void)
{
    AUTO_FREE char *schedstat = file_text("/proc/self/schedstat");
    return schedstat && !text_equal(schedstat, "0 0 0");
}

uint64_t proc_tick_length(void)
{
    return SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

struct process_usage proc_process_usage(int pid)
{
    AUTO_FREE char *stat = file_text("/proc/%d/stat", pid);
    uint64_t times[4]; /* user and kernel, then the same of its children */
    read_numbers(proc_stat_field(stat, STAT_USER_TIME) ?: "", times, COUNT_OF(times));
    return (struct process_usage){.own = {.user = times[0], .kernel = times[1]},
                                  .children = {.user = times[2], .kernel = times[3]}};
}

struct cpu_usage proc_cpu_usage(const int_vector *cpus)
{
    AUTO_FREE char *stat = file_text("/proc/stat");
    struct cpu_usage usage = {0};
    vector_each(cpu, cpus) {
        AUTO_FREE char *label = text_format("\ncpu%d ", *cpu);
        const char *line = stat ? strstr(stat, label) : NULL;
        uint64_t fields[8] = {0}; /* user, nice, system, idle, iowait, irq, softirq, steal */
        if (line)
            read_numbers(line + strlen(label), fields, COUNT_OF(fields));
        usage.user += fields[0] + fields[1];
        usage.kernel += fields[2] + fields[5] + fields[6];
        usage.interrupts += fields[5] + fields[6];
        usage.idle += fields[3] + fields[4];
        usage.steal += fields[7];
    }
    return usage;
}

void proc_visit_mappings(int pid, mapping_visitor *visit, void *context)
{
    AUTO_FREE char *maps = file_text("/proc/%d/maps", pid);
    for (char *rest = maps, *at; (at = strsep(&rest, "\n")) && *at;) {
        struct proc_mapping mapping = {.start = strtoull(at, &at, 16)};
        mapping.end = strtoull(at + 1, &at, 16);
        if (strnlen(at, 6) < 6)
            continue;
        mapping.protection =
            (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) | (at[3] == 'x' ? PROT_EXEC : 0);
        mapping.flags = at[4] == 's' ? MAP_SHARED : MAP_PRIVATE;
        mapping.offset = strtoull(at + 5, &at, 16);
        mapping.major = (uint32_t)strtoul(at, &at, 16);
        mapping.minor = (uint32_t)strtoul(at + 1, &at, 16);
        mapping.inode = strtoull(at, &at, 10);
        /* The kernel writes a newline in a path as \012. */
        for (char *escape = at; (escape = strstr(escape, "\\012")); *escape = '\n')
            memmove(escape + 1, escape + 4, strlen(escape + 4) + 1);
        mapping.path = at + strspn(at, " ");
        visit(context, &mapping);
    }
}

void proc_visit_modules(mapping_visitor *visit, void *context)
{
    AUTO_FREE char *modules = file_text("/proc/modules");
    for (char *rest = modules, *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *address = strstr(line, " 0x");
        int name_length = (int)strcspn(line, " ");
        AUTO_FREE char *name = text_format("[%.*s]", name_length, line);
        struct proc_mapping mapping = {.start = address ? strtoull(address, NULL, 16) : 0, .path = name};
        mapping.end = mapping.start + strtoull(line + name_length, NULL, 10);
        if (mapping.start)
            visit(context, &mapping);
    }
}

char *proc_cpu_info(const char *label)
{
    FILE *info = fopen("/proc/cpuinfo", "re");
    AUTO_FREE char *line = NULL;
    char *value = NULL;
    /* Only the first CPU is read: on large machines the whole file is slow. */
    for (size_t room = 0; info && !value && getline(&line, &room, info) > 1;) {
        const char *rest = text_after(line, label);
        if (rest && *(rest += strspn(rest, " \t")) == ':')
            value = text_copy_part(rest + 2, strcspn(rest + 2, "\n"));
    }
    if (info)
        fclose(info);
    return value;
}

char *proc_cpu_id(void)
{
    AUTO_FREE char *vendor = proc_cpu_info("vendor_id");
    AUTO_FREE char *family = proc_cpu_info("cpu family");
    AUTO_FREE char *model = proc_cpu_info("model");
    AUTO_FREE char *stepping = proc_cpu_info("stepping");
    if (!vendor || !family || !model || !stepping)
        return NULL;
    return text_format("%s,%s,%s,%s", vendor, family, model, stepping);
}

bool proc_cpu_has_flag(const char *flag)
{
    AUTO_FREE char *flags = proc_cpu_info("flags");
    return text_has_word(flags, flag);
}

bool proc_reports_steal(void)
{
    AUTO_VECTOR int_vector cpus = {0};
    proc_online_cpus(&cpus);
    return proc_cpu_usage(&cpus).steal;
}

int64_t kernel_setting(const char *name, int64_t fallback)
{
    return file_number(fallback, "/proc/sys/kernel/%s", name);
}

char *proc_descriptor_path(int descriptor)
{
    return text_format("/proc/self/fd/%d", descriptor);
}
