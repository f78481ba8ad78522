/*
 * The names that a recording carries with it (BLOCK_NAMES; see docs/formats.md), so that it reads the same
 * without its binaries.
 */
#pragma once

#include "base/cursor.h"
#include "base/intern.h"
#include "format/code_lists.h"
#include "model/tasks/object.h"

/* The name of one location. The texts are ready to show. */
struct stored_place {
    uint64_t offset, function_start;
    const char *name;
    const char *const *inlined; /* innermost first */
    uint32_t inlined_count;
    uint8_t absence;
};

struct stored_object {
    VECTOR(struct stored_place) places; /* sorted */
    code_list code;                     /* the code entries of a JIT */
    bool unverified;                    /* nothing proved that the names came from the file that was mapped */
    bool code_is_timed;                 /* the entries' times are on the recording's clock */
    bool code_is_incomplete; /* some sampled code has no entry, and its process may still write one */
    bool code_is_older;      /* the entries are from a map that was written before the recording began */
    uint8_t code_absence;    /* why there are no entries */
};

/* A zeroed struct is empty. */
struct stored_names {
    struct map by_key;
    struct arena arena;
};

/* The key by which both the recorder and a reader identify an object. */
struct digest object_key(const struct object *object);
/* Appends the bytes from which object_key computes its digest. */
void object_key_write(struct output *out, const struct object *object);

/* The block must outlive the result. What is malformed is left out. */
void stored_names_read(struct stored_names *names, struct cursor block);
const struct stored_object *stored_names_find(const struct stored_names *names, const struct object *object);
void stored_names_free(struct stored_names *names);
/* Appends one object to a block. An object may be appended several times, with further places. */
void stored_object_write(struct output *block, const struct object *object,
                         const struct stored_object *stored);
