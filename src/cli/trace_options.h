/* The options of `script` that are short for a combination of --itrace and -F, such as --insn-trace. */
#pragma once

#include "cli/options.h"
#include "trace/pt/itrace.h"
#include "view/script/script_line.h"

struct trace_shorthands {
    unsigned instruction_field; /* The field that --insn-trace adds, or 0 without that option. */
    bool calls;                 /* --call-trace */
    bool calls_and_returns;     /* --call-ret-trace */
};

extern const struct option_spec trace_shorthand_options[];

/*
 * Expands the shorthands, and fills in the default for --itrace. An explicit --itrace or -F takes precedence.
 */
void trace_shorthands_apply(const struct trace_shorthands *shorthands, struct itrace_options *itrace,
                            struct script_options *script);
