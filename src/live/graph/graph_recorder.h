/* Runs function_graph or the function tracer on a target, and moves its raw pages into a trace.dat. */
#pragma once

#include "kernel/tasks/target.h"

struct graph_options {
    struct target_options target;
    const char *tracer; /* "function_graph" or "function". */
    const char *output;
    text_list roots;              /* Trace only these functions and all that they call. */
    text_list excluded_roots;     /* Leave out these functions and all that they call. */
    text_list functions;          /* Trace only these functions, without their callees. */
    text_list excluded_functions; /* Leave out these functions, but not their callees. */
    text_list tracepoints;        /* Record these too. */

    /* Each of these is 0 if the user did not give it. */
    uint64_t max_depth;
    uint64_t threshold;   /* Record only calls that take this many nanoseconds. */
    uint64_t buffer_size; /* In bytes, for each CPU. */
    uint64_t duration;

    bool no_irq_tracepoints;             /* Leave out the default tracepoints for interrupts and switches. */
    void (*on_remark)(const char *text); /* Receives each message for the user. It is optional. */
};

struct graph_result {
    uint64_t events, lost, bytes;
    int status; /* The command's exit status. */
    /* Free these even after a failure. */
    char *path;        /* Where the file is, which is not always `output`. */
    text_list remarks; /* Messages about what became of earlier recordings. */
};

/* `command` may be NULL. */
bool graph_record(const struct graph_options *options, char *const *command, struct graph_result *result,
                  struct error *error);
