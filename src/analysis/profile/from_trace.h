/* Adding an Intel PT trace to a profile: its instructions, or a sample of them, with their call stacks. */
#pragma once

#include "analysis/profile/from_recording.h"
#include "trace/pt/itrace.h"

/*
 * As profile_add_recording, but also adds the event "instructions". Inlined functions and source lines are
 * distinguished only if the options ask for them, because that requires looking up every instruction.
 */
void profile_add_trace(struct profile *profile, struct pt_trace *trace, const struct itrace_options *itrace,
                       const struct profile_options *options, const char *label);
