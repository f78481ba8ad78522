/* The reporting half of c2c, which `c2c` and `c2c report` share. */
#pragma once

#include "cli/inputs/input.h"

/* The options that choose the form of the report. */
struct c2c_view_settings {
    bool json;
    bool full;
    bool stats;
    bool types;
    const char *html;
    unsigned coalesces;      /* as in struct sharing_options */
    uint32_t contended_bits; /* the same */
    enum callers_choice { CALLERS_IF_RECORDED, CALLERS_WANTED, CALLERS_HIDDEN } callers;
};

/*
 * c2c_view_options has the report options that `c2c` itself accepts. It lacks the short options and
 * --call-graph of c2c_report_options, because in `c2c` those control the recording.
 */
extern const struct option_spec c2c_view_options[], c2c_report_options[];

/* Fails if the options contradict each other. */
bool c2c_check_view(const struct c2c_view_settings *view, struct error *error);
/* Analyses the recording at `path` and shows the result. Returns the exit status. */
int c2c_report(const struct c2c_view_settings *view, const struct input_settings *input, const char *path,
               struct error *error);
