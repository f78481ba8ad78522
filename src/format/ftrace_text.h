/*
 * Parses one line of ftrace text: from function_graph with any columns, from the function tracer, from
 * tracepoints, or from `trace-cmd report`. Each line is parsed on its own, so text that was quoted in a
 * mail or lost its indentation can still be read.
 */
#pragma once

#include "base/cursor.h"

#define FTRACE_UNKNOWN UINT64_MAX
enum { FTRACE_MOST_CPUS = 8192 };

/*
 * The bits of a record's common_flags that give its interrupt context. FTRACE_HAS_FLAGS is ours, and says
 * that the flags are known.
 */
enum ftrace_flag { FTRACE_HAS_FLAGS = 0x01, FTRACE_HARDIRQ = 0x08, FTRACE_SOFTIRQ = 0x10, FTRACE_NMI = 0x40 };
/* Any of these in a tracepoint's common_flags means that it fired in an interrupt. */
enum { FTRACE_IN_INTERRUPT = FTRACE_HARDIRQ | FTRACE_SOFTIRQ | FTRACE_NMI };

enum ftrace_line_kind {
    LINE_PROSE,       /* anything that is not ftrace output */
    LINE_IGNORED,     /* headings, rules, stack dumps, and the input's own interrupt arrows */
    LINE_ELISION,     /* "..." or the like, where somebody left lines out */
    LINE_OVERWRITTEN, /* a heading says that `count` earlier events were overwritten */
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

/*
 * Where the line's flags, the decimal point of its time, and the end of its leading columns are. Each may
 * be NULL.
 */
struct ftrace_places {
    const uint8_t *flags, *point, *end;
    bool is_event;
};

/* The bytes point into the line. */
struct ftrace_line {
    enum ftrace_line_kind kind;
    int32_t cpu, depth; /* -1: not given */
    uint8_t flags;
    bool has_columns;   /* Without leading columns, the line might be C source instead. */
    bool has_bar;       /* Without a "|", `depth` is right only if the text kept its indentation. */
    bool is_new_prefix; /* its leading columns were not recognised from an earlier line */
    uint64_t time, duration;
    struct ftrace_task task;
    struct bytes name, module, text;
    /* These three are set only for the kinds of line whose comments mention them. */
    struct bytes fields;
    struct ftrace_task next;
    uint64_t count;
    struct ftrace_places places; /* private to the parser */
};

enum { KNOWN_PREFIXES = 4, LONGEST_PREFIX = 72 };

/*
 * The leading columns of an earlier line. Later lines repeat them, except for the microseconds and the flags.
 * `mask` is zero at the positions of those two.
 */
struct ftrace_prefix {
    uint8_t text[LONGEST_PREFIX], mask[LONGEST_PREFIX];
    uint64_t second; /* the whole seconds of its time, in nanoseconds */
    int32_t cpu, tid;
    uint8_t size;
    uint8_t comm_at, comm_size;   /* where the task's name is */
    uint8_t context_at, point_at; /* where the context flag and the time's decimal point are; 0 if absent */
    bool is_event;                /* The columns are those of a tracepoint, not of a function graph. */
    bool has_bar;
};

/* A cache of recent prefixes, which changes only the speed. Start with all zeroes. */
struct ftrace_parser {
    struct ftrace_prefix prefixes[KNOWN_PREFIXES];
    unsigned latest; /* the prefix that matched last */
    unsigned learnt; /* how many have been stored so far */
};

void ftrace_line_parse(struct ftrace_parser *parser, struct bytes text, struct ftrace_line *line);
/* The number after `label` in a tracepoint's fields, or FTRACE_UNKNOWN. */
uint64_t ftrace_field_number(struct bytes fields, const char *label);
/* What follows `label`; empty if it is missing. */
struct bytes ftrace_field_rest(struct bytes fields, const char *label);
