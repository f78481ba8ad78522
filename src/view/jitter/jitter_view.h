/* A finished jitter run as text, as JSON and as a page. */
#pragma once

#include "analysis/jitter/gap_list.h"
#include "view/output/json.h"

struct jitter_report {
    const struct jitter *jitter;
    const struct gap_list *gaps; /* NULL unless every gap is to be listed. */
    const char *snapshot_path;   /* The flight recorder's file, or NULL without --snapshot. */
    text_list snapshot_lines;    /* The events in that file around the gap that triggered it. */
};

/* Writes a heading such as "Gaps over 1.00 us seen by osnoise". */
void jitter_describe_subject(const struct jitter *jitter, struct output *out);
void jitter_print(const struct jitter_report *report, struct sink *sink);
void jitter_write_page(const struct jitter *jitter, const struct gap_list *gaps, struct sink *sink);
/* These two write the members of an object. */
void jitter_cause_to_json(const struct cause *cause, struct json *json);
void jitter_to_json(const struct jitter_report *report, struct json *json);
