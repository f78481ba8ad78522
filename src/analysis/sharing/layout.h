/* Builds the rows that show an object's members around a cache line, much as pahole does. */
#pragma once

#include "analysis/sharing/sharing.h"

/* Appends the object's rows to the line's layout. Their strings are kept in `texts`. */
void layout_add(struct shared_line *line, const struct placement *placement, struct strings *texts);
