/*
 * Reads versions 6 and 7 of trace-cmd's file format, and writes version 6. See trace-cmd.dat.v6(5) and
 * trace-cmd.dat.v7(5).
 */
#pragma once

#include "base/error.h"
#include "format/trace_pages.h"
#include "format/tracepoint/tracepoints.h"

struct trace_dat {
    struct tracepoints *tracepoints;
    struct bytes kallsyms, command_names;
    VECTOR(struct trace_buffer) buffers; /* one for each CPU of each instance */
    uint64_t overruns;                   /* the events that the kernel counted as lost */
    uint32_t time_multiplier,
        time_shift;    /* These convert times to nanoseconds, unless the multiplier is 0. */
    bool clock_counts; /* The trace clock counts something other than nanoseconds. */
    bool swapped;
    bool truncated;                 /* Part of the file is missing or damaged. */
    VECTOR(struct output) sections; /* those that had to be decompressed */
};

bool trace_dat_recognise(struct bytes contents);
/* The contents must outlive the file. Close it even if this fails. */
bool trace_dat_open(struct trace_dat *file, struct bytes contents, struct error *error);
void trace_dat_close(struct trace_dat *file);
/* The events that a per_cpu/cpuN/stats file counts as lost. */
uint64_t trace_stats_lost(struct bytes stats);

struct trace_dat_cpu {
    uint64_t size; /* the size of its pages */
    char *stats;   /* or NULL */
};

struct trace_dat_parts {
    const struct tracing_source *formats;
    struct bytes kallsyms;
    const char *command_names, *uname;
    const struct trace_dat_cpu *cpus;
    uint32_t cpu_count;
};

/* Appends everything that comes before the pages. Those of each CPU follow in turn. */
void trace_dat_write_head(struct output *out, const struct trace_dat_parts *parts);
