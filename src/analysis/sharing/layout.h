/* Builds the rows that show an object's members around a cache line, much as pahole does. */
#pragma once

#include "analysis/sharing/sharing.h"
#include "binary/members.h"

/* An object of a known type, at a known place. */
struct placement {
    struct type_table *table;
    struct type *type;    /* NULL if no object is known */
    const char *variable; /* its name if it is a static variable, or NULL */
    int64_t position;     /* from the start of the line */
};

/* Appends the object's rows to the line's layout. Their strings are kept in `texts`. */
void layout_add(struct shared_line *line, const struct placement *placement, struct strings *texts);
