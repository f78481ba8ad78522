/* Interposes the calls that open, map, read and close events. */
#include "stand_in.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_DESCRIPTORS = 1 << 16, SYSCALL_ARGUMENTS = 6, NANOSECONDS = 1000000000 };

struct event *open_events;
static struct event *by_descriptor[MOST_DESCRIPTORS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct event *find_event(int descriptor)
{
    return descriptor >= 0 && descriptor < MOST_DESCRIPTORS ? by_descriptor[descriptor] : NULL;
}

/* One line of JSON. The log is opened each time, because the program may close or count its descriptors. */
static void log_open(const struct event *event, int group, int refusal)
{
    const struct perf_event_attr *attr = &event->attr;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/opens", machine.directory);
    int log = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
#define FIELD(name) dprintf(log, "\"" #name "\": %llu, ", (unsigned long long)attr->name)
    dprintf(log, "{");
    FIELD(type), FIELD(config), FIELD(config1), FIELD(config2), FIELD(sample_period), FIELD(freq);
    FIELD(sample_type), FIELD(read_format), FIELD(branch_sample_type), FIELD(precise_ip), FIELD(pinned);
    FIELD(inherit), FIELD(inherit_stat), FIELD(disabled), FIELD(enable_on_exec), FIELD(build_id);
    FIELD(exclude_user), FIELD(exclude_kernel), FIELD(exclude_hv), FIELD(exclude_idle);
    FIELD(exclude_host), FIELD(exclude_guest), FIELD(wakeup_watermark);
    dprintf(log, "\"tid\": %d, \"cpu\": %d, \"group\": %d, \"descriptor\": %d, \"result\": \"%s\"}\n",
            event->tid, event->cpu, group, event->descriptor, refusal ? strerrorname_np(refusal) : "ok");
    REAL(close)(log);
}

static int choose_real_cpu(const struct event *event)
{
    if (event->cpu != ANY_CPU)
        return event->cpu < REAL_CPUS ? event->cpu : 0;
    if (event->leader != event)
        return event->leader->real_cpu;
    /* Like the PMU of one kind of core, this leaves the event enabled but not running on the other CPU. */
    return event->pmu ? event->pmu->only_cpu : ANY_CPU;
}

static int open_real(struct event *event, bool is_hardware, int group, unsigned long flags)
{
    struct perf_event_attr attr = event->attr;
    attr.size = sizeof attr;
    if (is_hardware || event->cpu >= REAL_CPUS) {
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = event->cpu < REAL_CPUS ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY;
        attr.config1 = attr.config2 = attr.precise_ip = 0;
    }
    if (event->cpu >= REAL_CPUS)
        attr.mmap = attr.mmap2 = attr.mmap_data = attr.comm = attr.task = attr.ksymbol = attr.bpf_event =
            attr.context_switch = false;
    event->real_cpu = choose_real_cpu(event);
    return (int)REAL(syscall)(SYS_perf_event_open, &attr, event->tid, event->real_cpu, group, flags);
}

/* A multiplexed event takes fewer samples. Here it gets a longer period, which has that effect. */
static void thin_out_samples(const struct event *newest)
{
    for (const struct event *event = open_events; event; event = event->next) {
        if (event->pmu != newest->pmu || event->tid != newest->tid || event->cpu != newest->cpu ||
            !event->attr.sample_period)
            continue;
        double share = driver_share_of_time(event);
        uint64_t period =
            event->attr.freq ? NANOSECONDS / event->attr.sample_freq : event->attr.sample_period;
        period = share > 0 ? (uint64_t)((double)period / share) : INT64_MAX;
        if (share < 1)
            ioctl(event->descriptor, PERF_EVENT_IOC_PERIOD, &period);
    }
}

/* Returns errno of the refusal, or 0. */
static int open_checked(struct event *event, int group, unsigned long flags)
{
    /* A sandbox such as gVisor gives this errno to every call. */
    const char *sandbox = getenv("STAND_IN_SANDBOX");
    if (sandbox)
        return atoi(sandbox);
    int refusal = event->cpu >= machine.cpu_count ? EINVAL : core_check_attributes(&event->attr);
    if (refusal)
        return refusal;
    refusal = driver_accept(event);
    if (!refusal) {
        event->descriptor = open_real(event, event->pmu, group, flags);
        return event->descriptor < 0 ? errno : 0;
    }
    /* The kernel checks the caller's right to measure the kernel before it asks a driver. */
    int trial = open_real(event, true, -1, flags);
    if (trial >= 0)
        REAL(close)(trial);
    return trial < 0 && errno == EACCES && !event->attr.exclude_kernel ? EACCES : refusal;
}

static int open_event(const struct perf_event_attr *attr, int tid, int cpu, int group, unsigned long flags)
{
    struct event *event = malloc(sizeof *event);
    *event = (struct event){.descriptor = -1, .tid = tid, .cpu = cpu, .leader = find_event(group) ?: event};
    size_t size = attr->size ?: PERF_ATTR_SIZE_VER0;
    memcpy(&event->attr, attr, size < sizeof *attr ? size : sizeof *attr);
    pthread_mutex_lock(&lock);
    int refusal = open_checked(event, group, flags), descriptor = event->descriptor;
    log_open(event, group, refusal);
    if (refusal || descriptor >= MOST_DESCRIPTORS) {
        free(event);
    } else {
        event->next = open_events;
        open_events = by_descriptor[descriptor] = event;
        if (event->pmu)
            thin_out_samples(event);
    }
    pthread_mutex_unlock(&lock);
    errno = refusal;
    return descriptor;
}

long syscall(long number, ...)
{
    va_list list;
    long values[SYSCALL_ARGUMENTS];
    va_start(list, number);
    for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
        values[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_perf_event_open && machine.directory)
        return open_event((struct perf_event_attr *)values[0], (int)values[1], (int)values[2], (int)values[3],
                          (unsigned long)values[4]);
    return REAL(syscall)(number, values[0], values[1], values[2], values[3], values[4], values[5]);
}

/* The event is not freed, because members of its group may still point to it. */
int close(int descriptor)
{
    struct event *event = find_event(descriptor);
    if (event) {
        pthread_mutex_lock(&lock);
        struct event **link = &open_events;
        while (*link != event)
            link = &(*link)->next;
        *link = event->next;
        by_descriptor[descriptor] = NULL;
        pthread_mutex_unlock(&lock);
    }
    return REAL(close)(descriptor);
}

/* Turns cpu-clock's nanoseconds into a count, reduced for multiplexing. Group reads stay as they are. */
ssize_t read(int descriptor, void *buffer, size_t size)
{
    ssize_t got = REAL(read)(descriptor, buffer, size);
    const struct event *event = find_event(descriptor);
    if (got <= 0 || !event || !event->pmu || event->attr.read_format & PERF_FORMAT_GROUP)
        return got;
    uint64_t *words = buffer, format = event->attr.read_format;
    pthread_mutex_lock(&lock);
    double share = driver_share_of_time(event);
    pthread_mutex_unlock(&lock);
    words[0] = (uint64_t)((double)words[0] * driver_rate(event) * share);
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING) {
        uint64_t *running = &words[format & PERF_FORMAT_TOTAL_TIME_ENABLED ? 2 : 1];
        *running = (uint64_t)((double)*running * share);
    }
    return got;
}

/* An idle CPU's ring stays empty, so only its control page is real, and counts as locked memory. */
void *mmap64(void *address, size_t size, int protection, int flags, int descriptor, off64_t offset)
{
    const struct event *event = flags & MAP_ANONYMOUS ? NULL : find_event(descriptor);
    if (!event || event->cpu < REAL_CPUS)
        return REAL(mmap64)(address, size, protection, flags, descriptor, offset);
    void *area = REAL(mmap64)(address, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED)
        return area;
    return REAL(mmap64)(area, (size_t)getpagesize(), protection, flags | MAP_FIXED, descriptor, offset);
}
