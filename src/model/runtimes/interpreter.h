/*
 * The part of the runtime interface (runtime.h) for an interpreter that keeps its frames on the heap, as
 * CPython does. A sample's copy of the stack has only the calls of the interpreter's loop, and the frames
 * change within microseconds. So they are captured from the process while the thread provably does not run
 * (live/readers/interpreters.h), and are later spliced into the native stack (interpreted_stacks.h).
 */
#pragma once

#include "binary/elf_image.h"
#include "model/runtimes/runtime_functions.h"
#include "model/stacks/thread_memory.h"

/* What became of the interpreted frames of a sample. */
enum capture_outcome {
    CAPTURE_DONE,
    CAPTURE_MISSED,
    CAPTURE_REFUSED, /* This user may not read the process. */
    CAPTURE_UNKNOWN_VERSION,
    CAPTURE_UNKNOWN_BUILD,
    CAPTURE_OUTCOMES
};

/* What an interpreter's executable or library says about itself. */
struct interpreter_build {
    const struct runtime *runtime;
    enum capture_outcome obstacle; /* It is CAPTURE_DONE if frames can be read from this build. */
    /* The function that runs the bytecode: its link-time address, its offset in the file, and its size. */
    uint64_t loop_address, loop_offset, loop_size;
    const void *details; /* Private data of the module for this interpreter. */
};

struct interpreted_frame {
    uint64_t offset; /* from runtime_offset */
    bool is_entry;   /* It is the outermost of the frames that one call of the loop runs. */
    uint64_t anchor; /* For an entry: an address in the native frame of that call, or 0 if none is known. */
};

struct interpreted_frames {
    VECTOR(struct interpreted_frame) list; /* The innermost comes first, and the last is an entry. */
    bool is_captured;                      /* Otherwise the rest means nothing. */
    bool is_truncated;                     /* There were more than MOST_INTERPRETED_FRAMES. */
};

/* This is about as many frames as a recording can hold in one stack. */
enum { MOST_INTERPRETED_FRAMES = 7000 };

/* One reading of one thread's frames. */
struct interpreter_walk {
    const struct interpreter_build *build;
    uint64_t bias;   /* Add it to a link-time address to get the address in the process. */
    uint64_t serial; /* It tells this image of a process from all others. */
    int32_t tid;     /* in the process's own pid namespace */
    struct memory_reader memory;
    uint64_t thread_state; /* Where the last walk found this thread's state, or 0. The walk updates it. */
    struct map *memo;      /* The walk may keep here what it has worked out. It can be emptied at any time. */
    struct runtime_functions *functions;
    struct interpreted_frames *frames; /* The walk appends to its empty list. */
};

struct interpreter {
    /* Whether a file of this name holds nothing but the interpreter, so that views may hide its frames. */
    bool (*owns_file)(const char *name);
    /*
     * Returns false if the file does not contain this interpreter. It sets every member of `build` except
     * `runtime`.
     */
    bool (*examine)(const struct elf_image *image, struct arena *arena, struct interpreter_build *build);
    /* Returns false if the frames are not consistent. The memory is untrusted. Any thread may call it. */
    bool (*walk)(struct interpreter_walk *walk);
    /*
     * The static variable whose futexes are all part of the interpreter's global lock, and that lock's name.
     */
    const char *lock_variable, *lock_name;
};
