/*
 * Finds the x86-64 frame at one instruction by following the code onwards from it. This is for JIT code,
 * where nothing says where a function begins, and only a few bytes around the instruction are at hand.
 */
#pragma once

#include "binary/frames/frame_layout.h"

enum frame_ahead {
    AHEAD_UNKNOWN, /* Every path ends in a jump that cannot be followed. */
    AHEAD_IN_BODY, /* The instruction is in no prologue or epilogue, so any frame record is in place. */
    AHEAD_SIZED,   /* The frame's size and the place of the caller's rbp are known. */
};

/* `start` is the instruction's offset in `code`. `layout` is set only for AHEAD_SIZED. */
enum frame_ahead frame_look_ahead(struct bytes code, size_t start, struct frame_layout *layout);
