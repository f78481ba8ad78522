/*
 * One line of ftrace text: function_graph with any columns, the function tracer, tracepoints, and what
 * `trace-cmd report` prints. A line stands by itself here, so quoting and lost indentation do no harm.
 */
#pragma once

#include "base/cursor.h"

#define FTRACE_UNKNOWN UINT64_MAX
enum { FTRACE_MOST_CPUS = 8192 };

/* The bits of a record's common_flags that say where it ran, and one of ours. */
enum ftrace_flag { FTRACE_HAS_FLAGS = 0x01, FTRACE_HARDIRQ = 0x08, FTRACE_SOFTIRQ = 0x10, FTRACE_NMI = 0x40 };

enum ftrace_line_kind {
    LINE_PROSE,
    LINE_IGNORED, /* headings, rules, stack dumps, and the input's own interrupt arrows */
    LINE_ELISION,
    LINE_OVERWRITTEN, /* a heading says that `count` events came before the first */
    LINE_LOST,        /* `count` may be 0, for an unknown number */
    LINE_SWITCH,      /* from `task` to `next` */
    LINE_ENTER,
    LINE_EXIT, /* may lack its name */
    LINE_LEAF,
    LINE_FUNCTION, /* `text` is the caller, if given */
    LINE_EVENT,    /* `text` is all of it, `name` and `fields` its parts */
};

struct ftrace_task {
    struct bytes comm;
    int32_t tid; /* -1: not given */
};

/* Where a line's flags, the point in its time, and the end of its leading columns are; or NULL. */
struct ftrace_places {
    const uint8_t *flags, *point, *end;
    bool is_event;
};

/* The bytes point into the line. */
struct ftrace_line {
    enum ftrace_line_kind kind;
    int32_t cpu, depth; /* -1: not given */
    uint8_t flags;
    bool has_columns;   /* if not, it could as well be a line of C */
    bool has_bar;       /* if not, `depth` is right only if the text kept its indentation */
    bool is_new_prefix; /* its leading columns were not recognised from an earlier line */
    uint64_t time, duration;
    struct ftrace_task task;
    struct bytes name, module, text;
    /* Set only for the kinds that name them. */
    struct bytes fields;
    struct ftrace_task next;
    uint64_t count;
    struct ftrace_places places; /* the parser's own */
};

enum { KNOWN_PREFIXES = 4, LONGEST_PREFIX = 72 };

/* A line's leading columns. Later lines repeat them, but for microseconds and flags, which the mask omits. */
struct ftrace_prefix {
    uint8_t text[LONGEST_PREFIX], mask[LONGEST_PREFIX];
    uint64_t second;
    int32_t cpu, tid;
    uint8_t size, comm_at, comm_size, context_at, point_at;
    bool is_event, has_bar;
};

/* It only saves time. All zeroes is ready. */
struct ftrace_parser {
    struct ftrace_prefix prefixes[KNOWN_PREFIXES];
    unsigned latest, learnt;
};

void ftrace_line_parse(struct ftrace_parser *parser, struct bytes text, struct ftrace_line *line);
/* The number after `label` in a tracepoint's fields, or FTRACE_UNKNOWN. */
uint64_t ftrace_field_number(struct bytes fields, const char *label);
/* What follows `label`; empty if it is missing. */
struct bytes ftrace_field_rest(struct bytes fields, const char *label);
