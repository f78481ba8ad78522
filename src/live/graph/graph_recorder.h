/* Runs function_graph or the function tracer on a target, and moves its raw pages into a trace.dat. */
#pragma once

#include "kernel/tasks/target.h"

struct graph_options {
    struct target_options target;
    const char *tracer, *output;
    text_list roots, excluded_roots; /* with, and without, all that they call */
    text_list functions, excluded_functions;
    text_list tracepoints;
    uint64_t max_depth, threshold, buffer_size, duration;
    bool no_irq_tracepoints;
    void (*on_remark)(const char *text);
};

struct graph_result {
    uint64_t events, lost, bytes;
    int status; /* the command's */
    /* Free these even after a failure. */
    char *path;        /* where the file is, which is not always `output` */
    text_list remarks; /* from destination_settle */
};

/* `command` may be NULL. */
bool graph_record(const struct graph_options *options, char *const *command, struct graph_result *result,
                  struct error *error);
