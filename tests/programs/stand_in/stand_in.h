/*
 * A preloaded library that stands in for another machine's PMU drivers. It refuses what they would refuse,
 * and opens cpu-clock in place of each hardware event that they would accept. $STAND_IN names a directory
 * that tests/scenario/machines.py wrote: the machine's description, its /sys and /proc files, and our log.
 *
 * CPUs 0 and 1 are this machine's own, and every process that loads the library is confined to them. Any
 * further CPU is idle: its events open, and never count.
 */
#pragma once

#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define LINUX(major, minor) ((major)*1000 + (minor))

enum { REAL_CPUS = 2, MOST_PMUS = 8, ANY_CPU = -1 };

struct pmu {
    char driver[16]; /* "intel", "amd", "ibs", "arm", "apple" or "trace" */
    uint32_t type;
    int only_cpu;  /* on a machine with two kinds of core, the CPU of this kind; otherwise ANY_CPU */
    int counters;  /* general-purpose ones */
    int precision; /* the highest precise_ip */
    double gigahertz;
    char traits[256]; /* a list of words, with a comma before and after each */
};

struct machine {
    const char *directory; /* NULL: there is nothing to stand in for */
    int kernel;            /* as LINUX() gives it */
    int cpu_count;
    struct pmu pmus[MOST_PMUS];
    int pmu_count;
};

/* An event as the program asked for it. */
struct event {
    struct perf_event_attr attr;
    int descriptor, tid, cpu;
    int real_cpu;          /* where the real kernel has it */
    struct event *leader;  /* itself, if it is in no other's group */
    const struct pmu *pmu; /* NULL if the real kernel serves it */
    struct event *next;    /* in `open_events` */
};

extern struct machine machine;
extern struct event *open_events;

bool pmu_has_trait(const struct pmu *pmu, const char *trait);

/* The kernel's checks that precede all others. Returns errno of the refusal, or 0. */
int core_check_attributes(const struct perf_event_attr *attr);
/* Finds the event's PMU, and applies its driver's rules. Returns errno of the refusal, or 0. */
int driver_accept(struct event *event);
/* The fraction of its time for which a hardware event has a counter, among the events that are open. */
double driver_share_of_time(const struct event *event);
/* How often a hardware event happens in each nanosecond that it counts. */
double driver_rate(const struct event *event);
