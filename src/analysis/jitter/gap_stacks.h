/*
 * Stores the call stacks at which gaps interrupted the measured threads, as a tree of frames. A stack is
 * identified by the number of its innermost frame, so a gap needs only four bytes for it. Frames are named
 * after the run has ended, because reading debug information could take the CPU from the measured threads. A
 * zeroed struct is empty.
 */
#pragma once

#include "base/intern.h"
#include "base/vector.h"

/* No frame has this number. A gap has it if its stack is not known. */
enum { NO_GAP_STACK };
/*
 * These limits were chosen by judgement. They bound the memory of a long run, and keep each frame within the
 * 64 KB that one record of a saved run can hold.
 */
enum { MOST_GAP_FRAMES = 1 << 21, MOST_FRAME_NAMES = 30, LONGEST_FRAME_NAME = 2000 };
/* No unwound stack is deeper than this. The limit bounds the output for a damaged file. */
enum { DEEPEST_GAP_STACK = 8192 };

typedef VECTOR(const char *) frame_names;

struct gap_frame {
    uint32_t caller; /* The number of the calling frame, which is lower than this frame's own. */
    /*
     * The frame's range in `gap_stacks.names`: its inlined functions, innermost first, and then the function
     * that contains them. The range is empty until the frame is named.
     */
    uint32_t first_name, name_count;
};

struct gap_stacks {
    VECTOR(struct gap_frame) frames; /* A frame's number is its index. */
    frame_names names;               /* The names of all frames, one range for each. */
    struct strings texts;            /* This owns the strings that `names` points to. */
};

/* Defines the frame with this number, which must be below MOST_GAP_FRAMES. The names are copied. */
void gap_stacks_define(struct gap_stacks *stacks, uint32_t number, uint32_t caller, const frame_names *names);
/* Returns the frame with this number. One that was never defined has no names and no caller. */
struct gap_frame gap_stacks_frame(const struct gap_stacks *stacks, uint32_t number);
/* Appends the names of a stack's functions, innermost first. They belong to `stacks`. */
void gap_stacks_list(const struct gap_stacks *stacks, uint32_t stack, frame_names *names);
void gap_stacks_free(struct gap_stacks *stacks);
