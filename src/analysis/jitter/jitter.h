/*
 * The result of a jitter run. A gap is a time in which a measured thread was kept from running, and the
 * run totals the gaps by CPU and cause.
 *
 * A source (the spin loop, the user's threads, a saved run, a tracer's text) adds each CPU's gaps in time
 * order, with the causes for which it has evidence, and regularly ends an interval. Gaps with unexplained
 * time wait in a bounded window until inference.h has looked at them. Only totals and the worst gaps are
 * kept.
 *
 * To start a run, zero the struct and call jitter_begin. It is not thread-safe.
 */
#pragma once

#include "analysis/jitter/gap_stacks.h"
#include "base/file.h"
#include "base/intern.h"
#include "model/health/health.h"

enum cause_kind {
    CAUSE_IRQ,
    CAUSE_SOFTIRQ,
    CAUSE_NMI,
    CAUSE_TASK,
    CAUSE_FAULT,
    CAUSE_SMI,
    CAUSE_FREQUENCY,
    CAUSE_STEAL,
    CAUSE_OUTSIDE, /* outside this kernel: hardware, firmware or a hypervisor */
    CAUSE_UNKNOWN,
    CAUSE_KINDS
};
/* How a cause is known: from tracepoints, from a counter, from the timing of the gaps, or not at all. */
enum evidence { EVIDENCE_TRACED, EVIDENCE_COUNTED, EVIDENCE_INFERRED, EVIDENCE_NONE, EVIDENCES };
enum jitter_source {
    SOURCE_SPIN,
    SOURCE_HWLAT,
    SOURCE_OSNOISE,
    SOURCE_TIMERLAT,
    SOURCE_TRACE,
    SOURCE_THREADS, /* the user's own threads: see thread_gaps.h */
    JITTER_SOURCES
};

extern const char *const cause_kind_names[CAUSE_KINDS];
extern const char *const evidence_names[EVIDENCES];
extern const char *const jitter_source_names[JITTER_SOURCES];

/*
 * The numbers of two causes that every run has: "unknown", and one that stands for all further causes once
 * MOST_CAUSES is reached.
 */
enum { PLAIN_UNKNOWN, FURTHER_CAUSES };
/* Limits that bound memory. docs/jitter.md states them. */
enum { MOST_CAUSES = 4096, MOST_JITTER_CPUS = 8192, GAP_PARTS = 8, WORST_GAPS = 10, MOST_WINDOWS = 100000 };
enum { MOST_JITTER_THREADS = 100000 };
/* Times and lengths above this are refused, which keeps the arithmetic on them safe. */
#define LONGEST_TIME (1ULL << 61)

struct cause {
    enum cause_kind kind;
    enum evidence evidence;
    const char *name;
    /* If the cause stands for a cluster of gaps, these are in nanoseconds. Otherwise they are 0. */
    double period, length;
    bool is_device; /* It is a device's interrupt, with the number `irq`. Known only during a live run. */
    uint32_t irq;
    bool is_measured_thread; /* It is one of the user's threads. Known only during a live run. */
    bool journaled;          /* It has been written to the journal. */
};

/* The time that one cause took in a gap. */
struct gap_part {
    uint32_t cause;  /* an index into the run's `causes` */
    uint32_t events; /* how often it occurred in the gap */
    uint64_t ns;
};

struct gap {
    uint64_t time, ns; /* its start and length */
    uint32_t cpu;
    /* These three are set only for SOURCE_THREADS. `stack` is in the run's `stacks`. */
    int32_t pid, tid;
    uint32_t stack;
    uint16_t speed; /* 1,000 * APERF / MPERF since the previous gap; 0 if that is not known */
    uint16_t part_count;
    struct gap_part parts[GAP_PARTS]; /* in a finished gap they add up to `ns`, the largest first */
};
typedef VECTOR(struct gap) gap_vector;

/* How often something happened in an interval, from a counter that does not say when. */
struct jitter_count {
    uint32_t cause;
    bool matched; /* Its gaps already have it as a part, so inference must not use it. */
    uint64_t events;
    uint64_t ns;     /* the time that they took, if that is known */
    uint64_t period; /* the period of the scheduler's tick, if the events include the tick */
};
typedef VECTOR(struct jitter_count) jitter_counts;

/*
 * Totals for a stretch of measuring on one CPU. For timerlat and hwlat, which print no measured time, `turns`
 * counts all wake-ups or windows, including those without a gap.
 */
struct jitter_interval {
    uint64_t watched_ns;                              /* the measured time, gaps included */
    uint64_t turns, turning_ns;                       /* the iterations of the spin loop, and their time */
    uint64_t reading_ns;                              /* spent reading counters after gaps */
    uint64_t unlisted, unlisted_ns, longest_unlisted; /* gaps that are known only as a total */
    uint64_t lost_records;
};

struct cause_total {
    uint32_t cause;
    uint64_t gaps; /* the gaps in which it had a part */
    uint64_t led;  /* the gaps in which it had the largest part */
    uint64_t events;
    uint64_t ns, longest; /* the sum of its parts, and the longest one */
};

/* Gaps that wait for inference, and the counts of the same time. */
struct gap_window {
    gap_vector gaps;
    jitter_counts counts;
};

/* The precision of the histogram of gap lengths: see base/histogram.h. */
enum { GAP_BITS = 6 };

struct jitter_cpu {
    uint32_t cpu;
    struct jitter_interval totals;
    uint64_t gaps, gap_ns, longest;
    uint64_t listed_gaps;              /* the gaps whose length is known */
    uint64_t *histogram;               /* a histogram of those lengths */
    VECTOR(struct cause_total) causes; /* sorted by lost time once the run is finished */
    jitter_counts counts;
    gap_vector worst; /* the longest first */
    text_list advice;

    struct map cause_slots;     /* from a cause to its index in `causes`, plus one */
    struct gap_window recent;   /* the current interval */
    struct gap_window leftover; /* gaps of earlier intervals that are still unexplained */
};

/* One of the user's threads. */
struct jitter_thread {
    int32_t pid, tid;
    const char *name;    /* its latest name, or NULL */
    uint64_t watched_ns; /* the time in which it ran or was in a gap */
    uint64_t gaps, gap_ns, longest;
};

/* One measuring period of hwlat, osnoise or timerlat. detector_columns names its values. */
enum { DETECTOR_VALUES = 8 };
struct detector_window {
    uint64_t time;
    uint32_t cpu;
    uint64_t values[DETECTOR_VALUES];
};

/* A length that the user gave either as a time or in cycles of the TSC. */
struct gap_length {
    uint64_t ns; /* For a length in cycles, this is 0 until the TSC's rate is known. */
    uint64_t cycles;
};

static inline uint64_t gap_length_ns(struct gap_length length, double ns_per_cycle)
{
    double converted = (double)length.cycles * ns_per_cycle + 0.5;
    return length.cycles ? (uint64_t)MAX(MIN(converted, (double)LONGEST_TIME / 2), 1.0) : length.ns;
}

struct jitter_setup {
    enum jitter_source source;
    uint64_t threshold;  /* Shorter gaps were not kept. */
    const char *counter; /* the name of the clock that the spin loop read, or "" */
    double ns_per_cycle; /* The TSC's period in a trace. It is 0 for other sources, and is not saved. */
};

/* What the source could not see, so that the absence of a gap proves nothing. */
struct blind_spots {
    uint64_t holes;      /* How many parts of the run were lost, or could not be decoded. */
    uint64_t resolution; /* A gap up to this long may be hidden between two timestamps. */
};

struct jitter {
    struct jitter_setup setup;
    VECTOR(struct cause) causes;
    VECTOR(struct jitter_cpu *) cpus; /* sorted by number once the run is finished */
    VECTOR(struct detector_window) windows;
    VECTOR(struct trace_jump) jumps; /* details of an Intel PT trace's longest gaps */
    /* These three are used only for SOURCE_THREADS. Threads move between CPUs, so `total` sums all CPUs. */
    struct jitter_cpu *total;
    VECTOR(struct jitter_thread) threads; /* sorted by lost time once the run is finished */
    struct gap_stacks stacks;
    uint64_t first_time, last_time;
    struct health health;
    struct blind_spots blind;
    /* The gap that triggered --signal or --snapshot. Its length is 0 if there is none. */
    struct gap caught;

    /* If set, this is called for every gap once its causes are final, in no particular order. */
    void (*on_gap)(void *context, const struct gap *gap);
    void *context;
    struct journal *journal; /* If set, it saves everything that the source adds. */

    struct strings names;
    struct map causes_by_name, cpus_by_number;
    struct map threads_by_id; /* from pid and tid to the index in `threads`, plus one */
};

void jitter_begin(struct jitter *jitter, struct jitter_setup setup);
/* Returns the number of this cause, which is added if it is new. The name is copied. */
uint32_t jitter_cause(struct jitter *jitter, enum cause_kind kind, enum evidence evidence, const char *name);
/* Returns the CPU's totals, which are added if they are new. `cpu` must be below MOST_JITTER_CPUS. */
struct jitter_cpu *jitter_cpu(struct jitter *jitter, uint32_t cpu);
void jitter_add_gap(struct jitter *jitter, const struct gap *gap);
/* Adds to a thread's `watched_ns`, and renames it unless `name` is NULL. The name is copied. */
void jitter_add_thread(struct jitter *jitter, struct jitter_thread thread);
/* As gap_stacks_define. Gaps may refer to the frame before it is added. */
void jitter_add_frame(struct jitter *jitter, uint32_t number, uint32_t caller, const frame_names *names);
/* Returns the name of the thread that had the gap, or NULL. */
const char *jitter_thread_name(const struct jitter *jitter, const struct gap *gap);
/* Adds a count that covers the time since the last interval ended. */
void jitter_add_count(struct jitter *jitter, uint32_t cpu, struct jitter_count count);
void jitter_end_interval(struct jitter *jitter, uint32_t cpu, struct jitter_interval interval);
void jitter_add_window(struct jitter *jitter, const struct detector_window *window);
/*
 * Identifies the gap that triggered --signal or --snapshot. It is copied to `caught` when it has been added
 * and explained.
 */
void jitter_expect_catch(struct jitter *jitter, uint32_t cpu, uint64_t time);
void jitter_add_blind_spots(struct jitter *jitter, struct blind_spots blind);
void jitter_add_note(struct jitter *jitter, const char *format, ...) PRINTF_LIKE(2);
/* Unlike the other functions that add to a run, this may be called after jitter_finish. */
void jitter_add_advice(struct jitter *jitter, uint32_t cpu, const char *format, ...) PRINTF_LIKE(3);
void jitter_finish(struct jitter *jitter);
/* Drops the other CPUs from a finished run. */
void jitter_keep_cpus(struct jitter *jitter, const int_vector *numbers);
void jitter_free(struct jitter *jitter);

/* Whether anything shows that this CPU was measured. Without that, having no gaps means nothing. */
static inline bool jitter_cpu_was_measured(const struct jitter_cpu *cpu)
{
    return cpu->totals.watched_ns || cpu->totals.turns || cpu->gaps;
}

/* Charges `ns` of the gap to a cause, but no more than is still unexplained. */
void gap_add_part(struct gap *gap, uint32_t cause, uint64_t ns, uint32_t events);
uint64_t gap_unexplained(const struct gap *gap);
