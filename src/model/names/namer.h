/*
 * Finds the function, and the calls inlined into it, at a location. A namer caches its answers, so each
 * thread needs its own.
 */
#pragma once

#include "model/stacks/resolver.h"

/* What lies at one location. */
struct place {
    const struct function *function; /* the out-of-line function */
    uint64_t offset;                 /* from its start */
    uint64_t extent;                 /* the function is known to cover this much from its start; or 0 */
    /* A serial number in this namer, by which callers can index tables of their own. */
    uint32_t index;
    uint32_t inlined_count;
    const struct function *inlined[]; /* innermost first */
};

/* An entry of the namer's cache: a range of an object that is known to belong to one function. */
struct recent_function {
    const struct object *object;
    const struct function *function;
    uint64_t function_start;
    uint32_t skipped, size; /* The range begins `skipped` bytes into the function. */
    uint64_t note;          /* for the caller's own use; 0 when the entry is new */
};

/* The cache has this many entries, each for 64 bytes of code. They affect only speed. */
enum { RECENT_FUNCTIONS = 1 << 14, RECENT_GRAIN_BITS = 6 };

struct namer {
    struct machine *machine;
    bool with_inlines;
    bool wants_lines; /* namer_place_with_lines will be used, so all of the DWARF is opened anyway. */
    bool full_paths;  /* Source files are named by their paths, and not by their base names. */
    const struct function *cut; /* the made-up function [cut], which marks a truncated stack */
    struct map places, plain_places, places_with_lines, functions, source_names;
    struct recent_function *recent; /* indexed by address */
    struct arena arena;
    struct output text;
};

ALWAYS_INLINE struct recent_function *namer_recent(struct namer *namer, struct location location)
{
    uint64_t slot = (location.offset >> RECENT_GRAIN_BITS) + ((uintptr_t)location.object >> 4) * 0x9e37;
    if (UNLIKELY(!namer->recent))
        namer->recent = pages_new_present(RECENT_FUNCTIONS * sizeof *namer->recent);
    return &namer->recent[slot % RECENT_FUNCTIONS];
}

void namer_init(struct namer *namer, struct machine *machine, bool with_inlines);
void namer_free(struct namer *namer);
void namer_forget_recent(struct namer *namer);
/* The slow path of namer_place. */
const struct place *namer_describe(struct namer *namer, struct location location);

ALWAYS_INLINE const struct place *namer_place(struct namer *namer, struct location location)
{
    struct map_entry *entry = map_put(&namer->places, (uintptr_t)location.object, location.offset);
    if (UNLIKELY(!entry->pointer))
        entry->pointer = (void *)namer_describe(namer, location);
    return entry->pointer;
}

/* The slow path of namer_function. */
const struct function *namer_find_function(struct namer *namer, struct location location);

/* Finds only the out-of-line function, which is much cheaper than namer_place. */
ALWAYS_INLINE const struct function *namer_function(struct namer *namer, struct location location)
{
    const struct recent_function *recent = namer_recent(namer, location);
    if (LIKELY(recent->object == location.object &&
               location.offset - recent->function_start - recent->skipped < recent->size))
        return recent->function;
    return namer_find_function(namer, location);
}

/* How far a location lies into the function that namer_function has just found for it. */
ALWAYS_INLINE uint64_t namer_offset(struct namer *namer, struct location location)
{
    return location.offset - namer_recent(namer, location)->function_start;
}

/* In a runtime's function, the line is 0 if only the file is known. */
bool location_source_line(struct machine *machine, struct location location, struct source_line *line);

/* What the sort keys srcline and srcfile call a location. The texts are interned. */
struct source_names {
    const char *line; /* "file.c:12", or "function (no line)" */
    const char *file; /* "file.c", or "library.so (no line)" */
    bool is_known;
};
/* What they call a function or a binary that has no lines. The caller frees it. */
char *name_without_line(const char *name);
const struct source_names *namer_source_names(struct namer *namer, struct location location);
/* As perf script prints it: "file.c:12", or "??:0" without line information. */
const char *namer_source_line(struct namer *namer, struct location location);
/*
 * As namer_place, but each function has the line that it is executing, if that is known. In a function into
 * which a call was inlined, that is the line of the call.
 */
const struct place *namer_place_with_lines(struct namer *namer, struct location location);

/*
 * A chain of frame pointers runs on for a frame or two past its root, so this many outer frames are searched.
 */
enum { FRAMES_SEARCHED_FOR_ROOT = 8 };
/*
 * The outermost function of a stack that is truncated, or NULL if it is whole. A call chain from the kernel
 * does not say which it is, so its outermost names decide.
 */
const struct function *stack_cut_function(const struct stack *stack, struct namer *namer);

ALWAYS_INLINE bool stack_is_cut(const struct stack *stack, struct namer *namer)
{
    return stack->ending == STACK_CUT || (stack->ending != STACK_WHOLE && stack_cut_function(stack, namer));
}
