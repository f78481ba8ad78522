/* Draws an object around the line that it lies on. */
#pragma once

#include "analysis/sharing/sharing.h"
#include "binary/members.h"

/* An object of a known type, at a known place. */
struct placement {
    struct type_table *table;
    struct type *type; /* NULL: there is none */
    const char *variable;
    int64_t position; /* from the start of the line */
};

/* Appends to the line's layout. Its texts are kept in `texts`. */
void layout_add(struct shared_line *line, const struct placement *placement, struct strings *texts);
