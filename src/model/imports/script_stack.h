/*
 * Builds the stack of one sample of `perf script` text from its lines. Most lines recur many times, so each
 * is parsed once and then recognised by its digest.
 */
#pragma once

#include "format/imports/script_text.h"
#include "model/imports/named_samples.h"

/* One parsed line of a stack. It fits into a map's value, which saves a cache miss for each line. */
union frame_line {
    struct {
        uint32_t frame;
        uint32_t address : 30; /* the low bits, which are enough to tell neighbouring frames apart */
        uint32_t is_inlined : 1;
        uint32_t is_known : 1;
    };
    uint64_t bits;
};

/* Set `samples`, and leave the rest zero. */
struct script_stack {
    struct named_samples *samples;
    VECTOR(union frame_line) lines; /* innermost first */
    bool has_inlined;
    size_t described; /* how many of the lines come before the last source line */
    u32_vector frames;

    struct bytes rest; /* the unparsed end of the header, which may end in a frame */
    struct digest rest_key;
    bool has_payload;

    struct map known;       /* from a line's digest to its union frame_line */
    struct bytes last_path; /* in `samples->strings` */
    /*
     * The key is an inlined frame and the frame that it was inlined into. The value is one more than the
     * number of a copy of the inlined frame, which has the outer frame's path.
     */
    struct map placed;
};

/* `rest` is the unparsed end of the sample's header, and must stay valid until the stack is finished. */
void script_stack_begin(struct script_stack *stack, struct bytes rest, bool has_payload);

/* Returns what script_stack_learn returned for the same text, or else a line with `is_known` clear. */
static inline union frame_line script_stack_recall(const struct script_stack *stack, struct bytes text)
{
    struct digest key = digest_of(text.data, text.size);
    return (union frame_line){.bits = map_get(&stack->known, key.low, key.high)};
}

union frame_line script_stack_learn(struct script_stack *stack, struct bytes text,
                                    const struct script_frame *parsed);

static inline void script_stack_add(struct script_stack *stack, union frame_line line)
{
    vector_push(&stack->lines, line);
    stack->has_inlined |= line.is_inlined;
}

/* Adds the frame at the end of a header, if there is one. */
bool script_stack_add_from_header(struct script_stack *stack);
/* Returns false if the text is not the source line of the frame above it. The stack must have a frame. */
bool script_stack_take_source_line(struct script_stack *stack, struct bytes text);
/* Whether this frame has no path, although the text's frames have one. */
bool script_stack_lacks_path(const struct script_stack *stack, const struct script_frame *parsed);
/* Sets the sample's frames. They are valid until the next stack is finished. */
void script_stack_finish(struct script_stack *stack, struct named_sample *sample);
void script_stack_free(struct script_stack *stack);
