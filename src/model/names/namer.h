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
    uint32_t inlined_count;
    const struct function *inlined[]; /* innermost first */
};

/* A range of an object that is known to belong to one function. */
struct function_range {
    const struct object *object;
    const struct function *function;
    uint64_t function_start;
    uint32_t skipped, size; /* The range begins `skipped` bytes into the function. */
    uint64_t note;          /* for the caller's own use; 0 when the range is new */
};

/*
 * The cache of ranges has this many slots, each for 128 bytes of code. That covers the sampled code of a
 * large compiler. They affect only speed.
 */
enum { RANGE_SLOTS = 1 << 16, SLOT_GRAIN_BITS = 7 };

/* The indexes of the last two ranges that were found for this slot's addresses. Range 0 holds no address. */
struct range_slot {
    uint32_t newer, older;
};

struct namer {
    struct machine *machine;
    bool with_inlines;
    bool wants_lines; /* namer_place_with_lines will be used, so all of the DWARF is opened anyway. */
    bool full_paths;  /* Source files are named by their paths, and not by their base names. */
    const struct function *cut; /* the made-up function [cut], which marks a truncated stack */
    struct map places, places_with_lines, functions, source_names;
    struct place *draft; /* the place that is being described, with room for the most inlined calls */

    /* The next members are the cache of namer_function. */
    VECTOR(struct function_range) ranges;
    struct range_slot *slots;
    /* The indexes of the ranges, by object and start: those of whole functions, and those of one address. */
    struct map whole_ranges, single_ranges;
    struct function_range *found; /* the range of the last call */

    struct arena arena;
    struct output text;
};

void namer_init(struct namer *namer, struct machine *machine, bool with_inlines);
void namer_free(struct namer *namer);
void namer_forget_ranges(struct namer *namer);
/* The slow path of namer_place. */
const struct place *namer_describe(struct namer *namer, struct location location);

ALWAYS_INLINE const struct place *namer_place(struct namer *namer, struct location location)
{
    struct map_entry *entry = map_put(&namer->places, (uintptr_t)location.object, location.offset);
    if (UNLIKELY(!entry->pointer))
        entry->pointer = (void *)namer_describe(namer, location);
    return entry->pointer;
}

ALWAYS_INLINE struct range_slot *namer_slot(const struct namer *namer, struct location location)
{
    /* In JIT code, the upper half of the offset can be the number of a function. */
    uint64_t region = ((uintptr_t)location.object >> 4) + (location.offset >> 32);
    return &namer->slots[((location.offset >> SLOT_GRAIN_BITS) + region * 0x9e37) % RANGE_SLOTS];
}

ALWAYS_INLINE bool function_range_holds(const struct function_range *range, struct location location)
{
    return range->object == location.object &&
           location.offset - range->function_start - range->skipped < range->size;
}

/* The slow path of namer_function. */
struct function_range *namer_find_range(struct namer *namer, struct location location);

/* Finds only the out-of-line function, which is much cheaper than namer_place. */
ALWAYS_INLINE const struct function *namer_function(struct namer *namer, struct location location)
{
    struct function_range *range =
        namer->slots ? &namer->ranges.items[namer_slot(namer, location)->newer] : NULL;
    if (UNLIKELY(!range || !function_range_holds(range, location)))
        range = namer_find_range(namer, location);
    namer->found = range;
    return range->function;
}

/* How far a location lies into the function that namer_function has just found for it. */
ALWAYS_INLINE uint64_t namer_offset(const struct namer *namer, struct location location)
{
    return location.offset - namer->found->function_start;
}

/* In a runtime's function, the line is 0 if only the file is known. */
bool location_source_line(struct machine *machine, struct location location, struct source_line *line);

/* What the sort keys srcline and srcfile call a location. The texts are interned. */
struct source_names {
    const char *line; /* "file.c:12", or "function (no line)" */
    const char *file; /* "file.c", or "library.so (no line)" */
    bool is_known;
};
/* The name that those sort keys give a function or a binary without line information. The caller frees it. */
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
 * does not say whether it is whole, so that is judged by the names of its outermost functions.
 */
const struct function *stack_cut_function(const struct stack *stack, struct namer *namer);

ALWAYS_INLINE bool stack_is_cut(const struct stack *stack, struct namer *namer)
{
    return stack->ending == STACK_CUT || (stack->ending != STACK_WHOLE && stack_cut_function(stack, namer));
}
