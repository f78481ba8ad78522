/* The parts of the profile page's data. page/profile/model/data.js describes their layout. */
#pragma once

#include "view/export/exports.h"
#include "view/output/json.h"

/*
 * Writes the call tree, the threads, and the weights by thread and time. The outermost nodes may stand for
 * commands. Their names are appended to `commands`, and their labels follow those of the profile's frames.
 */
void html_add_stacks(struct profile *profile, text_list *commands, struct json *json);
/*
 * Writes a comparison of each event that both sides have. It must come first, because the report points to
 * the profile's frames, and html_add_stacks may move them.
 */
void html_add_comparison(const struct comparison_report *report, struct json *json);
