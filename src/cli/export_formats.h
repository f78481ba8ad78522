/* The formats that export, flame and diff write, and what each needs of a profile. */
#pragma once

#include "cli/inputs/profile_input.h"
#include "view/export/exports.h"

struct export_format {
    const char *name;
    const char *endings; /* The file name endings that select this format, separated by spaces. */
    void (*write)(const struct export_request *request, struct sink *sink);
    enum frame_identity identity; /* Which frames the format cannot distinguish, so that they are merged. */
    struct profile_options needs; /* What the profile must keep for this format, such as threads or times. */
};

/*
 * Chooses a format by `name`, or else by the ending of `path`. Either may be NULL. Returns NULL with an error
 * if no format fits.
 */
const struct export_format *export_format_choose(const char *name, const char *path, struct error *error);
/*
 * Chooses the format of a flame graph: SVG for .svg, and HTML for .html or no ending. Returns NULL with an
 * error for any other ending.
 */
const struct export_format *export_format_of_drawing(const char *path, struct error *error);
/* Refuses options that mean nothing in this format. */
bool export_check_selection(const struct export_format *format, const struct selection_settings *selection,
                            struct error *error);
/* Writes the profile to `path`, then prints its health. Returns the exit status. */
int export_write(const struct export_format *format, struct export_request request, const char *path,
                 struct error *error);
/* Loads the inputs as one profile, and writes it as export_write does. Returns the exit status. */
int export_inputs(const struct export_format *format, struct input_settings *input,
                  struct selection_settings *selection, const char *title, const char *path,
                  struct error *error);
