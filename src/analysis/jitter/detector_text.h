/*
 * Reads the text of the kernel's latency detectors: the hwlat, osnoise and timerlat tracers. The text may be
 * wrapped and quoted as in a mail, with prose around it. An entry begins on a line with a CPU in brackets,
 * and lasts until the next such line.
 */
#pragma once

#include "analysis/jitter/attribution.h"

struct detector_column {
    const char *key;   /* The name in JSON. */
    const char *title; /* The heading in text. */
    bool is_duration;  /* The value is in nanoseconds. Otherwise it is a count. */
    bool is_optional;  /* Old kernels do not print this value. It is 0 only if it was not printed. */
};
/*
 * A window is one measuring period of a tracer. This lists the values that the tracer reports for each
 * window, and ends with a NULL key. Windows are ranked by the first value.
 */
const struct detector_column *detector_columns(enum jitter_source source);

/* Returns the singular noun for what the CPU's `gaps` counts, since not every tracer reports each gap. */
const char *detector_counted_unit(enum jitter_source source, const struct jitter_cpu *cpu);

/* The caller sets the first two members, and calls jitter_begin before reading. */
struct detector_reader {
    struct jitter *jitter;
    bool lists_gaps;     /* osnoise has its events enabled, so its windows are not needed for the totals */
    struct output entry; /* the joined lines of the current entry */
    uint64_t records, announced; /* the entries of any kind, and how many the heading counts */
    VECTOR(struct detector_cpu) cpus;
    uint64_t entries, malformed;
};

/* Reads more text, which must consist of whole lines. */
void detector_read_lines(struct detector_reader *reader, struct bytes text);
/* Reads the last entry, adds notes to the run, and frees the reader. */
void detector_read_end(struct detector_reader *reader);

/* Calls jitter_begin and adds all of the text to the run. Returns false if none of these tracers wrote it. */
bool detector_read_text(struct jitter *jitter, struct bytes text);
