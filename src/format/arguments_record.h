/*
 * Stores the command line of a process image. perf.data has no record for that, and a new type would make
 * perf reject the file, so the arguments are the padding of a READ record whose values are all 0.
 * docs/formats.md describes the bytes.
 */
#pragma once

#include "base/cursor.h"
#include "base/output.h"

/* A record holds at most 64 KB. Longer command lines end in the argument "...". */
enum { LONGEST_ARGUMENTS = 60 << 10 };

struct exec_arguments {
    uint64_t time;     /* The time of the exec. The record's own time is later, or 0. */
    struct bytes text; /* Each argument ends in a zero byte, as in /proc/PID/cmdline. */
};

/* Appends the arguments, in the form in which they follow the values of a READ record. */
void arguments_write(struct output *out, struct exec_arguments arguments);
/* Reads the arguments from the rest of a READ record's body. The result is empty if it has none. */
struct exec_arguments arguments_parse(struct cursor *body);
