/*
 * Examines JIT code, which can be read while its process is being recorded. The code shows whether a frame
 * pointer is in place at an instruction, and often the frame's size. The answers are kept in the resolver.
 */
#pragma once

#include "binary/frames/frame_ahead.h"
#include "model/stacks/resolver.h"

/*
 * For the x86-64 instruction at `address` in the current task. Without the code, the answer is AHEAD_UNKNOWN.
 */
enum frame_ahead jit_frame_at(struct resolver *resolver, uint64_t address, struct frame_layout *layout);
