/*
 * The text that the hwlat, osnoise and timerlat tracers print, also as a mail program wraps and quotes it,
 * and with prose around it. An entry begins on a line with a CPU in brackets, and lasts until the next.
 */
#pragma once

#include "analysis/jitter/attribution.h"

struct detector_column {
    const char *key, *title; /* a key that ends in _ns is a duration */
};
/* What a tracer's windows hold; the list ends with a NULL key. The first value is the one to rank by. */
const struct detector_column *detector_columns(enum jitter_source source);

/* Set the first two members. The run must have begun. */
struct detector_reader {
    struct jitter *jitter;
    bool lists_gaps; /* osnoise has its events enabled, so its windows are not needed for the totals */
    struct output entry;
    VECTOR(struct detector_cpu) cpus;
    uint64_t entries, malformed;
};

/* `text` holds whole lines. */
void detector_read_lines(struct detector_reader *reader, struct bytes text);
/* Also frees the reader. */
void detector_read_end(struct detector_reader *reader);

/* Begins the run and tells it everything. False if the text is no such tracer's. */
bool detector_read_text(struct jitter *jitter, struct bytes text);
