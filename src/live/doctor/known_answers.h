/*
 * Short workloads for which the correct measurements are known, for `doctor --test`. They are part of
 * perfglass so that the test needs no compiler. meson.build exports every symbol that begins with
 * "known_answer", so they keep their names in a stripped binary.
 */
#pragma once

#include "base/clock.h"

#include <stdbool.h>

enum known_workload {
    WORKLOAD_IDLE,          /* Does nothing, to measure the start-up that WORKLOAD_COUNTS includes. */
    WORKLOAD_COUNTS,        /* Makes KNOWN_PAGE_FAULTS page faults, then loops KNOWN_LOOP_TURNS times. */
    WORKLOAD_CPU_SPLIT,     /* Uses KNOWN_SPLIT_TIME of CPU time, divided as known_split says. */
    WORKLOAD_FALSE_SHARING, /* Two threads each increment their own member of KNOWN_VARIABLE. */
    WORKLOAD_PADDED,        /* Does the same with members on different cache lines. */
    KNOWN_WORKLOADS
};
extern const char *const known_workload_names[KNOWN_WORKLOADS];

enum {
    KNOWN_PAGE_FAULTS = 2000,
    KNOWN_LOOP_TURNS = 200000000, /* Each iteration is one branch and one other instruction. */
    KNOWN_INSTRUCTIONS_PER_TURN = 2,
    KNOWN_SPLIT_PARTS = 3,
    KNOWN_MEMBER_DISTANCE = 8, /* The bytes between the two members that share a line. */
    /* The exit status of a workload whose two threads did not run at the same time for long enough. */
    KNOWN_STATUS_NOT_CONCURRENT = 75,
};
#define KNOWN_SPLIT_TIME (2 * SECOND)
#define KNOWN_SPLIT_CALLER "known_answer_split"
#define KNOWN_VARIABLE "known_answer_counters"

struct known_part {
    const char *function;
    unsigned percent;
};
extern const struct known_part known_split[KNOWN_SPLIT_PARTS];

/* The CPUs on which the workloads run. */
struct cpu_pair {
    int first, second; /* They are equal if this process may use only one. */
    bool share_core;   /* They are SMT siblings, and so have the same L1 cache. */
};
/* Returns the lowest and the highest allowed CPU, which on a hybrid CPU are of different kinds. */
struct cpu_pair known_workload_cpus(void);

/* Runs a workload in this process, and returns its exit status. */
int known_workload_run(enum known_workload workload);
