/* Folded stacks: one line for each stack, with its frames joined by semicolons and then its weight. */
#pragma once

#include "analysis/profile/profile.h"
#include "view/output/sink.h"

/* Appends a name, escaped so that a reader of folded stacks takes it for exactly one frame. */
void output_folded_name(struct output *out, const char *name);
/* If the profile has several events, each stack begins with the name of its event. */
void folded_print(const struct profile *profile, struct sink *sink);
