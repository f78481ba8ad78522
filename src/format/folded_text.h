/* Folded stacks as text: frames joined by semicolons, blanks, and a weight. */
#pragma once

#include "base/memory.h"

/* Splits a line; false if it does not end in a weight. */
bool folded_line_parse(struct bytes line, struct bytes *stack, uint64_t *weight);
/* Takes the next frame off a stack; false at its end. */
bool folded_next_frame(struct bytes *stack, struct bytes *frame);
