/* Folded stacks: one line for each stack, with its frames joined by semicolons and then its weight. */
#pragma once

#include "analysis/profile/profile.h"
#include "view/output/sink.h"

/* Appends a name so that it stays one frame on one line. */
void output_folded_name(struct output *out, const char *name);
/* With several events, each stack begins with its event. */
void folded_print(const struct profile *profile, struct sink *sink);
