/*
 * Opens a file of bare Intel PT packets as if it were a recording of one thread that had mapped the given
 * binaries.
 */
#pragma once

#include "model/recording.h"

struct raw_trace_options {
    text_list binaries; /* each "FILE" or "FILE@ADDRESS", the address being that of its lowest segment */
    double tsc_mhz;     /* 0: the trace gets no times */
};

struct recording *raw_trace_open(const char *path, const struct raw_trace_options *options,
                                 const struct naming_options *naming, struct error *error);
/* Whether the file has PSB packets and is not a perf.data file. */
bool raw_trace_is_likely(const char *path);
