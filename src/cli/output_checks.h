/*
 * What a command checks about its output paths before it starts any work, so that a long run does not end in
 * a refusal. A NULL path means that the option was not given, and passes every check.
 */
#pragma once

#include "cli/inputs/input.h"

/* The file name's ending, from its last dot, or NULL. The ".2" of "flame-1.2" does not count as one. */
const char *output_ending(const char *path);
/* Whether the path has one of the space-separated `endings`. Case does not matter. */
bool output_has_ending(const char *path, const char *endings);
/* Refuses the endings of pictures and archives that no command of ours writes, such as .png. */
bool output_check_foreign_ending(const char *option, const char *path, struct error *error);
/* For plain text or JSON: also refuses .html, .svg and the like. */
bool output_check_text_ending(const char *option, const char *path, struct error *error);

/*
 * Fails unless a result can be written to `path` without overwriting a recording or one of the command's
 * inputs. `default_input` is what the command reads if `input` names nothing. Either may be NULL.
 */
bool output_check(const char *path, const struct input_settings *input, const char *default_input,
                  struct error *error);
/* The same for --html, which also needs the ending of a page, or none. */
bool output_check_page(const char *path, const struct input_settings *input, const char *default_input,
                       struct error *error);
/* Fails if writing a recording to `path` would move or delete one of the inputs. */
bool output_check_recording(const char *path, const struct input_settings *input, struct error *error);
/* Whether two paths name the same entry of the same directory. It need not exist yet. */
bool outputs_collide(const char *first, const char *second);
