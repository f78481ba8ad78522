#include "live/jitter/jitter_advice.h"

#include "analysis/jitter/inference.h"
#include "base/text.h"
#include "kernel/events/pmu.h"
#include "kernel/proc.h"
#include "kernel/tasks/target.h"
#include "live/jitter/jitter_probes.h"

/* These values were chosen by judgement, not measured. */
enum {
    MOST_DEVICES = 3,  /* Advice is given for this many device interrupts on each CPU. */
    SLOW_WAKE_US = 10, /* An idle state is mentioned if leaving it takes longer than this. */
};

struct adviser {
    struct jitter *jitter;
    uint32_t cpu;
    unsigned devices;
    struct map given; /* Has a key (advice function, kind of cause) for each advice given so far. */
};

typedef void advice_function(struct adviser *adviser, const struct cause *cause);

#define ADVISE(adviser, ...) jitter_add_advice((adviser)->jitter, (adviser)->cpu, __VA_ARGS__)

static char *cpu_setting(const char *name)
{
    char *text = file_text("%s/devices/system/cpu/%s", sysfs_root(), name);
    if (text && text_equal(text, "(null)"))
        *text = 0;
    return text;
}

static bool list_has(const char *list, uint32_t cpu)
{
    AUTO_VECTOR int_vector cpus = {0};
    return list && text_to_list(list, INT16_MAX, &cpus) && int_vector_has(&cpus, (int)cpu);
}

static void advise_device(struct adviser *adviser, const struct cause *cause)
{
    long irq = cause->irq;
    AUTO_FREE char *affinity = file_text("/proc/irq/%ld/smp_affinity_list", irq);
    AUTO_VECTOR int_vector online = {0};
    proc_online_cpus(&online);
    if (affinity && online.count > 1 && adviser->devices++ < MOST_DEVICES)
        ADVISE(adviser,
               "%s may run on CPUs %s. Move it: echo %d >/proc/irq/%ld/smp_affinity_list (stop irqbalance "
               "first; "
               "a managed interrupt needs isolcpus=managed_irq,%u instead).",
               cause->name, affinity, online.items[online.items[0] == (int)adviser->cpu], irq, adviser->cpu);
}

static void advise_tick(struct adviser *adviser, const struct cause *cause)
{
    AUTO_FREE char *tickless = cpu_setting("nohz_full");
    if (!tickless)
        ADVISE(adviser,
               "This kernel cannot stop the tick of a busy CPU: use one with CONFIG_NO_HZ_FULL, and boot "
               "it with nohz_full=%u.",
               adviser->cpu);
    else if (!list_has(tickless, adviser->cpu))
        ADVISE(adviser, "The tick runs here (nohz_full is %s). Boot with nohz_full=%u rcu_nocbs=%u.",
               *tickless ? tickless : "empty", adviser->cpu, adviser->cpu);
    else
        ADVISE(adviser,
               "This CPU is in nohz_full (%s), yet timers fire: a second runnable task, a CPU quota or a "
               "timer that is pinned here keeps the tick running.",
               tickless);
}

static void advise_isolation(struct adviser *adviser, const struct cause *cause)
{
    AUTO_FREE char *isolated = cpu_setting("isolated");
    if (list_has(isolated, adviser->cpu))
        ADVISE(adviser,
               "This CPU is isolated (%s), so %s is pinned to it: see taskset -p, and for kernel workers "
               "/sys/devices/virtual/workqueue/cpumask.",
               isolated, cause->name);
    else
        ADVISE(adviser,
               "Other tasks may run here (the isolated CPUs are: %s). Boot with isolcpus=%u, or give it a "
               "cpuset whose cpuset.cpus.partition is \"isolated\".",
               isolated && *isolated ? isolated : "none", adviser->cpu);
}

static void advise_frequency(struct adviser *adviser, const struct cause *cause)
{
    AUTO_FREE char *governor =
        file_text("%s/devices/system/cpu/cpu%u/cpufreq/scaling_governor", sysfs_root(), adviser->cpu);
    ADVISE(adviser,
           "The frequency changes (the governor is %s). To keep it constant, use the performance governor, "
           "switch turbo off, and check the cooling.",
           governor ?: "unknown: the kernel does not control it");
}

static void advise_in_general(struct adviser *adviser, const struct cause *cause)
{
    if (cause->kind == CAUSE_SMI)
        ADVISE(adviser,
               "SMIs come from the firmware: look in its setup for power management, USB emulation and "
               "memory error reporting.");
    else if (cause->kind == CAUSE_NMI && kernel_setting("nmi_watchdog", 0))
        ADVISE(adviser, "kernel.nmi_watchdog is 1. Switch it off: sysctl kernel.nmi_watchdog=0");
    else if (cause->kind == CAUSE_FAULT && kernel_setting("numa_balancing", 0))
        ADVISE(adviser,
               "kernel.numa_balancing is on, and causes page faults: sysctl kernel.numa_balancing=0");
    else if (cause->kind == CAUSE_STEAL)
        ADVISE(adviser,
               "The hypervisor ran something else on this CPU. Ask the host's owner for a dedicated CPU.");
    else if (cause->kind == CAUSE_OUTSIDE)
        ADVISE(adviser,
               "The cause is outside this kernel, so none of its settings helps. In a VM it is likely the "
               "host's tick, which nohz_full on the host stops. Otherwise it is likely the firmware.");
    else if (text_equal(cause->name, THROTTLING_NAME))
        ADVISE(adviser,
               "This cgroup ran out of its CPU quota: raise cpu.max (cpu.cfs_quota_us), or use a cpuset.");
}

static void advise_faults(struct adviser *adviser, const struct cause *cause)
{
    ADVISE(adviser,
           "To avoid page faults, call mlockall(MCL_CURRENT | MCL_FUTURE), and allocate memory before it "
           "is needed.");
    advise_in_general(adviser, cause);
}

static void advise_own_threads(struct adviser *adviser, const struct cause *cause)
{
    ADVISE(adviser,
           "The measured threads take the CPU from each other, as %s does. Give them more CPUs, or different "
           "priorities.",
           cause->name);
}

static advice_function *advice_for(const struct jitter *jitter, const struct cause *cause)
{
    if (cause->is_measured_thread)
        return advise_own_threads;
    if (cause->kind == CAUSE_FAULT && jitter->total)
        return advise_faults;
    if (cause->kind == CAUSE_IRQ && strstr(cause->name, "timer"))
        return advise_tick;
    if (cause->is_device)
        return advise_device;
    if (cause->kind == CAUSE_TASK && !text_equal(cause->name, THROTTLING_NAME) &&
        !text_equal(cause->name, OWN_THREAD_NAME) && !text_equal(cause->name, IDLE_NAME) &&
        !text_equal(cause->name, IDLE_WAKE_UP_NAME))
        return advise_isolation;
    return cause->kind == CAUSE_FREQUENCY ? advise_frequency : advise_in_general;
}

/* A spinning thread never lets its CPU idle, so a thread that sleeps would see these delays in addition. */
static void advise_idle_states(struct adviser *adviser, struct idle_limit limit)
{
    AUTO_FREE char *states = text_format("%s/devices/system/cpu/cpu%u/cpuidle", sysfs_root(), adviser->cpu);
    int64_t slowest = 0;
    int deepest = 0;
    for (int state = 0; file_number(-1, "%s/state%d/latency", states, state) >= 0; state++) {
        int64_t latency = file_number(0, "%s/state%d/latency", states, state);
        if (latency > slowest && (!limit.is_set || latency <= limit.microseconds) &&
            !file_number(0, "%s/state%d/disable", states, state)) {
            slowest = latency;
            deepest = state;
        }
    }
    AUTO_FREE char *name = file_text("%s/state%d/name", states, deepest);
    if (slowest > SLOW_WAKE_US)
        ADVISE(adviser,
               "The idle state %s is enabled, so a thread that sleeps waits up to %d us for the CPU to leave "
               "it. "
               "To measure without it, give --dma-latency %d. To disable it: cpupower -c %u idle-set -D %d",
               name ?: "?", (int)slowest, SLOW_WAKE_US, adviser->cpu, SLOW_WAKE_US);
    if (limit.is_set)
        ADVISE(adviser,
               "This run held /dev/cpu_dma_latency at %d us. Your program must do the same to avoid deeper "
               "idle states.",
               limit.microseconds);
}

static void advise_cpu(struct jitter *jitter, const struct jitter_cpu *cpu, struct idle_limit idle_limit)
{
    struct adviser adviser = {.jitter = jitter, .cpu = cpu->cpu};
    vector_each(total, &cpu->causes) {
        const struct cause *cause = &jitter->causes.items[total->cause];
        advice_function *advise = advice_for(jitter, cause);
        if (advise == advise_device || !map_put(&adviser.given, (uintptr_t)advise, cause->kind)->value++)
            advise(&adviser, cause);
    }
    advise_idle_states(&adviser, idle_limit);
    map_free(&adviser.given);
}

void jitter_advise(struct jitter *jitter, struct idle_limit idle_limit)
{
    /* The user's threads may have visited every CPU, so only the one on which they lost most gets advice. */
    const struct jitter_cpu *worst = NULL;
    vector_each(cpu, &jitter->cpus) {
        if (!jitter->total)
            advise_cpu(jitter, *cpu, idle_limit);
        else if (!worst || (*cpu)->gap_ns > worst->gap_ns)
            worst = *cpu;
    }
    if (worst)
        advise_cpu(jitter, worst, idle_limit);
}
