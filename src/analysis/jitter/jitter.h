/*
 * The gaps of a run, by CPU and cause. A source (the spin loop, a saved run, a tracer's text) adds gaps in
 * time order for each CPU, with the parts that it has evidence for, and ends an interval now and then. What
 * is left of a gap waits in a bounded window for inference. Only totals and the worst gaps are kept.
 *
 * All zeroes, then jitter_begin, is a run. One thread at a time.
 */
#pragma once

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
    CAUSE_OUTSIDE,
    CAUSE_UNKNOWN,
    CAUSE_KINDS
};
enum evidence { EVIDENCE_TRACED, EVIDENCE_COUNTED, EVIDENCE_INFERRED, EVIDENCE_NONE, EVIDENCES };
enum jitter_source {
    SOURCE_SPIN,
    SOURCE_HWLAT,
    SOURCE_OSNOISE,
    SOURCE_TIMERLAT,
    SOURCE_TRACE,
    JITTER_SOURCES
};

extern const char *const cause_kind_names[CAUSE_KINDS];
extern const char *const evidence_names[EVIDENCES];
extern const char *const jitter_source_names[JITTER_SOURCES];

/* The causes that every run has. */
enum { PLAIN_UNKNOWN, FURTHER_CAUSES };
enum { MOST_CAUSES = 4096, MOST_JITTER_CPUS = 8192, GAP_PARTS = 8, WORST_GAPS = 10, MOST_WINDOWS = 100000 };
/* Times and lengths above this are refused, which keeps the arithmetic on them safe. */
#define LONGEST_TIME (1ULL << 61)

struct cause {
    enum cause_kind kind;
    enum evidence evidence;
    const char *name;
    double period, length; /* of a cluster of gaps, or 0 */
    bool journaled;
};

struct gap_part {
    uint32_t cause, events;
    uint64_t ns;
};

struct gap {
    uint64_t time, ns; /* its start and length */
    uint32_t cpu;
    uint16_t speed; /* APERF for 1,000 MPERF since the gap before; 0 if that is not known */
    uint16_t part_count;
    struct gap_part parts[GAP_PARTS]; /* in a finished gap they add up to `ns`, the largest first */
};
typedef VECTOR(struct gap) gap_vector;

/* How often something happened in an interval, without saying when. */
struct jitter_count {
    uint32_t cause;
    bool matched;    /* gaps that it caused have it as a part already */
    uint64_t events; /* how many */
    uint64_t ns;     /* the time that they took, if that is known */
    uint64_t period; /* of the scheduler's tick, if it is among them */
};
typedef VECTOR(struct jitter_count) jitter_counts;

struct jitter_interval {
    uint64_t watched_ns, turns, turning_ns, reading_ns;
    uint64_t unlisted, unlisted_ns, longest_unlisted; /* gaps that are known only as a total */
    uint64_t lost_records;
};

struct cause_total {
    uint32_t cause;
    uint64_t gaps, led, events, ns, longest; /* `led`: the gaps in which it had the largest part */
};

struct gap_window {
    gap_vector gaps;
    jitter_counts counts;
};

enum { GAP_BITS = 6 };

struct jitter_cpu {
    uint32_t cpu;
    struct jitter_interval totals;
    uint64_t gaps, gap_ns, longest;
    uint64_t listed_gaps;              /* those whose length is known */
    uint64_t *histogram;               /* of them, with GAP_BITS */
    VECTOR(struct cause_total) causes; /* once finished, by time lost */
    jitter_counts counts;
    gap_vector worst; /* the longest first */
    text_list advice;

    struct map cause_slots;
    struct gap_window recent, leftover;
};

/* A line of a kernel detector. The values are named by detector_columns. */
enum { DETECTOR_VALUES = 8 };
struct detector_window {
    uint64_t time;
    uint32_t cpu;
    uint64_t values[DETECTOR_VALUES];
};

struct jitter_setup {
    enum jitter_source source;
    uint64_t threshold;
    const char *counter; /* what the loop read, or "" */
};

struct jitter {
    struct jitter_setup setup;
    VECTOR(struct cause) causes;
    VECTOR(struct jitter_cpu *) cpus; /* once finished, by number */
    VECTOR(struct detector_window) windows;
    VECTOR(struct trace_jump) jumps; /* of a trace: the longest first */
    uint64_t first_time, last_time;
    struct health health;
    struct gap caught; /* the gap that set off --signal or --snapshot; without a length if there is none */

    /* Optional. Gets every finished gap, in no order. */
    void (*on_gap)(void *context, const struct gap *gap);
    void *context;
    struct journal *journal; /* optional: told all that the source says */

    struct strings names;
    struct map causes_by_name, cpus_by_number;
};

void jitter_begin(struct jitter *jitter, struct jitter_setup setup);
/* The number of this cause. The name is copied. */
uint32_t jitter_cause(struct jitter *jitter, enum cause_kind kind, enum evidence evidence, const char *name);
/* `cpu` is below MOST_JITTER_CPUS. */
struct jitter_cpu *jitter_cpu(struct jitter *jitter, uint32_t cpu);
void jitter_add_gap(struct jitter *jitter, const struct gap *gap);
/* Counts describe the gaps since the last interval ended. */
void jitter_add_count(struct jitter *jitter, uint32_t cpu, struct jitter_count count);
void jitter_end_interval(struct jitter *jitter, uint32_t cpu, struct jitter_interval interval);
void jitter_add_window(struct jitter *jitter, const struct detector_window *window);
/* The gap that starts at this time on this CPU, which is yet to be added, is the catch. */
void jitter_expect_catch(struct jitter *jitter, uint32_t cpu, uint64_t time);
void jitter_add_note(struct jitter *jitter, const char *format, ...) PRINTF_LIKE(2);
/* This one may also follow jitter_finish. */
void jitter_add_advice(struct jitter *jitter, uint32_t cpu, const char *format, ...) PRINTF_LIKE(3);
void jitter_finish(struct jitter *jitter);
/* Drops the other CPUs from a finished run. */
void jitter_keep_cpus(struct jitter *jitter, const int_vector *numbers);
void jitter_free(struct jitter *jitter);

/* Gives a cause up to `ns` of what is left of a gap. */
void gap_add_part(struct gap *gap, uint32_t cause, uint64_t ns, uint32_t events);
uint64_t gap_unexplained(const struct gap *gap);
