/* The reporting half of c2c, which `c2c` and `c2c report` share. */
#pragma once

#include "cli/input.h"

/* The options that choose the form of the report. */
struct c2c_view_settings {
    bool json;
    bool full;
    bool stats;
    bool types;
    const char *html;
};

extern const struct option_spec c2c_view_options[];

/* Fails if the options contradict each other. */
bool c2c_check_view(const struct c2c_view_settings *view, struct error *error);
/* Analyses the recording at `path` and shows the result. Returns the exit status. */
int c2c_report(const struct c2c_view_settings *view, const struct input_settings *input, const char *path,
               struct error *error);
