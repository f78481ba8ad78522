/*
 * Reads an input that is not a recording: `perf script` text, folded stacks or pprof. It recognises the
 * format, and refuses the options for which the input has no data.
 */
#pragma once

#include "analysis/imports/import.h"
#include "cli/inputs/selection.h"

struct import_request {
    struct bytes contents;
    const char *name;
    uint64_t written_at; /* the file's time of last change, in nanoseconds since 1970 */
    struct selection_settings *selection;
    struct profile_options options;
    unsigned sort_keys; /* a bit for each key that the user asked for */
};

/*
 * Whether this is `perf script` text with frames. Such text is unambiguous, whereas `perf script` text that
 * has only tracepoints looks much like ftrace's.
 */
bool import_is_script_with_frames(struct bytes contents);
/* Afterwards `samples` describes the input. Free it even if this fails. */
bool import_input(struct profile *profile, struct import_request *request, struct named_samples *samples,
                  struct error *error);
