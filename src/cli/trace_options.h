/* script's options that stand for a choice of --itrace and -F. */
#pragma once

#include "cli/options.h"
#include "trace/pt/itrace.h"
#include "view/script/script_line.h"

struct trace_shorthands {
    unsigned instruction_field; /* of --insn-trace; 0 without it */
    bool calls, calls_and_returns;
};

extern const struct option_spec trace_shorthand_options[];

/* Also fills in the default for --itrace. What the user chose with --itrace or -F stays. */
void trace_shorthands_apply(const struct trace_shorthands *shorthands, struct itrace_options *itrace,
                            struct script_options *script);
