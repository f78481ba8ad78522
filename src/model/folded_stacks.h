/* Folded text as a source of stacks. */
#pragma once

#include "format/folded_text.h"
#include "model/health.h"

/* `stack` is read with folded_next_frame. Returns whether to go on. */
typedef bool folded_visitor(void *context, struct bytes stack, uint64_t weight);

/* False if the text is something else: most of its lines are no stacks. */
bool folded_text_is_plausible(struct bytes text);
/* Titles, comments and blank lines are passed over; other lines that are no stacks are counted in a note. */
struct health folded_text_visit(struct bytes text, folded_visitor *visit, void *context);
