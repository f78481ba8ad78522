#include "kernel/jitter/gap_counters.h"

#include "base/clock.h"
#include "kernel/events/event_open.h"
#include "kernel/proc.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* The addresses are from volume 4 of Intel's Software Developer's Manual. `flag` is in /proc/cpuinfo. */
static const struct {
    const char *event, *flag;
    off_t address;
} msrs[] = {
    [MSR_SMI] = {.event = "msr/smi/", .flag = "msr", .address = 0x34},
    [MSR_APERF] = {.event = "msr/aperf/", .flag = "aperfmperf", .address = 0xe8},
    [MSR_MPERF] = {.event = "msr/mperf/", .flag = "aperfmperf", .address = 0xe7},
};

static int open_event(enum msr_counter counter)
{
    CLEANUP(event_specs_free) event_specs specs = {0};
    return event_specs_parse(msrs[counter].event, &specs, &(struct error){0})
               ? event_open(&specs.items[0].attr, 0, -1, -1, 0)
               : -1;
}

static int open_device(enum msr_counter counter, int cpu)
{
    AUTO_FREE char *path = text_format("/dev/cpu/%d/msr", cpu);
    int device = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t value;
    if (device >= 0 && (pread(device, &value, sizeof value, msrs[counter].address) != sizeof value ||
                        !proc_cpu_has_flag(msrs[counter].flag)))
        descriptor_close(&device);
    return device;
}

void gap_counters_open(struct gap_counters *counters, int cpu)
{
    counters->reads_cpu_time = proc_reports_steal();
    for (enum msr_counter counter = 0; counter < MSR_COUNTERS; counter++) {
        int event = open_event(counter);
        counters->from_device[counter] = event < 0;
        counters->descriptors[counter] = event < 0 ? open_device(counter, cpu) : event;
    }
}

static uint64_t read_msr(const struct gap_counters *counters, enum msr_counter counter, uint64_t last)
{
    uint64_t value;
    int descriptor = counters->descriptors[counter];
    ssize_t size = counters->from_device[counter]
                       ? pread(descriptor, &value, sizeof value, msrs[counter].address)
                       : read(descriptor, &value, sizeof value);
    return size == sizeof value ? value : last;
}

void gap_counters_read(const struct gap_counters *counters, struct gap_readings *readings)
{
    struct rusage usage;
    if (counters->reads_usage && getrusage(RUSAGE_THREAD, &usage) == 0) {
        readings->switches = (uint32_t)(usage.ru_nivcsw + usage.ru_nvcsw);
        readings->faults = (uint32_t)(usage.ru_minflt + usage.ru_majflt);
    }
    for (enum msr_counter counter = 0; counter < MSR_COUNTERS; counter++)
        if (counters->descriptors[counter] >= 0)
            readings->msrs[counter] = read_msr(counters, counter, readings->msrs[counter]);
    /* Last, because the scheduler may take the CPU away on this call's return. */
    if (counters->reads_cpu_time)
        readings->cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
}

void gap_counters_close(struct gap_counters *counters)
{
    for (enum msr_counter counter = 0; counter < MSR_COUNTERS; counter++)
        descriptor_close(&counters->descriptors[counter]);
}
