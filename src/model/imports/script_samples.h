/* Reads the text of `perf script` as named samples. docs/formats.md lists what it accepts. */
#pragma once

#include "model/imports/named_samples.h"
#include "model/imports/script_survey.h"

struct script_source {
    struct bytes text; /* from input_map */
    struct script_survey survey;
    uint64_t written_at; /* the file's time of last change, in nanoseconds since 1970 */
};

/* `source` is a struct script_source. */
named_samples_reader script_samples_read;
