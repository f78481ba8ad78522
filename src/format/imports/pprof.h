/*
 * Decodes a pprof profile: the protocol buffer of pprof's profile.proto, without its gzip. Texts are indexes
 * into `strings`, and everything else refers to its parts by id. pprof_open does not check that those indexes
 * and ids are valid.
 */
#pragma once

#include "base/cursor.h"
#include "base/pprof_fields.h"
#include "base/vector.h"

struct pprof_value_type {
    uint64_t type, unit;
};

struct pprof_mapping {
    uint64_t id, start, offset, file_name;
};

struct pprof_function {
    uint64_t id, name, system_name, file_name;
};

struct pprof_line {
    uint64_t function, line;
};

struct pprof_location {
    uint64_t id, mapping, address;
    size_t first_line, line_count; /* in `lines`, innermost first: all but the last were inlined */
};

struct pprof_label {
    uint64_t key, text, number;
};

struct pprof_sample {
    u64_vector locations; /* innermost first */
    u64_vector values;    /* one for each type; they are signed */
    VECTOR(struct pprof_label) labels;
};

struct pprof_file {
    struct bytes contents;
    VECTOR(struct bytes) strings;
    VECTOR(struct pprof_value_type) types;
    VECTOR(struct pprof_mapping) mappings;
    VECTOR(struct pprof_function) functions;
    VECTOR(struct pprof_location) locations;
    VECTOR(struct pprof_line) lines;
    u64_vector comments;
    struct pprof_value_type period_type;
    uint64_t period, default_type, time, duration;
};

/* pprof has no magic number, so this looks at whether the first fields are those of a profile. */
bool pprof_recognise(struct bytes contents);
/* Reads all but the samples. False if the encoding is damaged. Free `file` even then. */
bool pprof_open(struct pprof_file *file, struct bytes contents);
void pprof_free(struct pprof_file *file);
/*
 * Takes the next sample off `rest`, which starts as a cursor over the contents. False at the end, and also if
 * the sample is damaged, in which case the cursor's `failed` is set.
 */
bool pprof_next_sample(struct cursor *rest, struct pprof_sample *sample);
void pprof_sample_free(struct pprof_sample *sample);
