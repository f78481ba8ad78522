/* `jitter --fail-above`: parses the limit, and checks a finished run against it. */
#pragma once

#include "analysis/jitter/jitter.h"

/* The limit of --fail-above. */
struct gate {
    const char *text;          /* As the user wrote it, or NULL if there is no limit. */
    struct gap_length longest; /* The longest allowed gap. If it is 0, `percent` applies. */
    double percent;            /* The share of its time that a CPU may lose. */
};

/* Parses a time, in which a bare number is microseconds, or a number of cycles. */
bool text_to_gap_length(const char *text, uint64_t least_ns, struct gap_length *length);
/* Parses the argument of --fail-above. It is an option_parser whose `member` is a `struct gate`. */
bool parse_gate(void *member, const char *text, struct error *error);
/* Fails if the run exceeded the limit, or if it could have missed a gap that exceeds it. */
bool gate_passes(const struct gate *gate, const struct jitter *jitter, struct error *error);
