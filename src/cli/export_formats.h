/* The formats that export, flame and diff write, and what each needs of a profile. */
#pragma once

#include "cli/profile_input.h"
#include "view/export/exports.h"

struct export_format {
    const char *name;
    const char *endings; /* with spaces between */
    void (*write)(const struct export_request *request, struct sink *sink);
    enum frame_identity identity;
    struct profile_options needs;
};

/* By `name`, or else by the ending of `path`; either may be NULL. NULL with an error if none fits. */
const struct export_format *export_format_choose(const char *name, const char *path, struct error *error);
/* The format of a flame graph: SVG for .svg, and HTML for .html or no ending. NULL with an error for any
 * other. */
const struct export_format *export_format_of_drawing(const char *path, struct error *error);
/* Writes the profile to `path`, then prints its health. Returns the exit status. */
int export_write(const struct export_format *format, struct export_request request, const char *path,
                 struct error *error);
/* Reads the inputs and writes them. */
int export_inputs(const struct export_format *format, struct input_settings *input,
                  struct selection_settings *selection, const char *title, const char *path,
                  struct error *error);
