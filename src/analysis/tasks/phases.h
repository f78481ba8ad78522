/* Divides a run into phases by how many CPUs it kept busy, and finds the busiest process of each phase. */
#pragma once

#include "base/vector.h"

/* Some CPU time of one process, within the slice of time that begins at `time`. */
struct cpu_use {
    uint64_t time;
    uint64_t cpu_time;
    uint32_t process;
};
typedef VECTOR(struct cpu_use) cpu_uses;

enum parallelism { NO_CPU_BUSY, ONE_CPU_BUSY, SOME_CPUS_BUSY, MOST_CPUS_BUSY };

struct phase {
    uint64_t start, end;
    uint64_t cpu_time;
    enum parallelism parallelism;
    uint32_t busiest;      /* The process that used most of `cpu_time`. */
    uint64_t busiest_time; /* That process's CPU time in the phase, or 0 if no process ran. */
};
typedef VECTOR(struct phase) phase_list;

/* Appends the phases from `first` to `last`, and sorts `uses`. Slices begin at multiples of `slice`. */
void phases_find(phase_list *phases, cpu_uses *uses, uint64_t first, uint64_t last, uint64_t slice);

/* The mean number of busy CPUs. */
static inline double phase_load(const struct phase *phase)
{
    return (double)phase->cpu_time / (double)MAX(phase->end - phase->start, 1);
}
