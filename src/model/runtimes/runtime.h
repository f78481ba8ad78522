/*
 * The interface between the unwinder and the language runtimes whose frames perfglass reads from a running
 * process. To add a runtime, write a module that defines a `struct runtime`, and list it in runtime.c.
 *
 * The recorder gives each process that maps a runtime's library a synthetic mapping. The runtime's frames are
 * addresses in that mapping: see runtime_functions.h.
 */
#pragma once

#include "model/runtimes/cached_memory.h"
#include "model/runtimes/interpreter.h"
#include "model/runtimes/runtime_functions.h"
#include "model/stacks/stack.h"

struct resolver;
struct unwinding;

/* One image of a process that has a runtime. */
struct runtime_process {
    const struct runtime *runtime;
    struct cached_memory memory;
    struct runtime_functions *functions;
    /* Finds the address of a symbol in the runtime's library. Call it only from the runtime's `step`. */
    uint64_t (*find_symbol)(const struct runtime_process *process, const char *name);
    struct resolver *resolver;
    void *state;        /* Private to the runtime's module. It is zeroed at first. */
    uint64_t last_used; /* on the monotonic clock */
};

enum runtime_step {
    RUNTIME_DECLINED, /* The code is not the runtime's, or this version of the runtime is unknown. */
    RUNTIME_STEPPED,  /* It has appended the frame, and turned the state into that of the caller. */
    RUNTIME_FAILED,   /* It has appended what it could verify, at least one frame, but found no caller. */
};

struct runtime {
    const char *name; /* The name of its synthetic mapping, such as "[java]". */
    bool (*is_library)(const struct object *object);
    /* A runtime has either this, if its frames are on the heap, or the members below. */
    const struct interpreter *interpreter;

    size_t state_size;
    /* Unwinds one frame in JIT code. A leaf is a frame that was stopped by a sample or a signal. */
    enum runtime_step (*step)(struct runtime_process *process, struct unwinding *unwinding, uint64_t ip,
                              bool is_leaf);
    void (*free_state)(void *state);
};

/* The runtime whose library this is, or whose mapping has this name; or NULL. */
const struct runtime *runtime_of_library(const struct object *object);
const struct runtime *runtime_named(const char *name);
/* Where the runtime's synthetic mapping begins. No real mapping can lie there. */
uint64_t runtime_mapping_start(const struct runtime *runtime);

/* The interpreter in a file, allocated in `arena`; or NULL. */
const struct interpreter_build *runtime_examine_interpreter(const struct elf_image *image,
                                                            struct arena *arena);
/* Whether a file of this name holds nothing but an interpreter. */
bool runtime_interpreter_owns(const char *file_name);
/* The name of the interpreter's global lock that lies in this static variable, or NULL. */
const char *runtime_global_lock_in(const char *variable);

/* A resolver's processes. A zeroed struct is empty. */
struct runtime_processes {
    struct map by_image;
    struct memory_cache cache;
    uint64_t last_serial;
};

/* Invalidates the cached memory, since the processes have run on, and forgets long-idle processes. */
void runtime_processes_refresh(struct runtime_processes *processes);
void runtime_processes_free(struct runtime_processes *processes);

/* Lets the current task's runtime unwind a frame in JIT code. Only a live machine has runtimes. */
enum runtime_step runtime_unwind_frame(struct unwinding *unwinding, uint64_t ip, bool is_leaf);
/* For a runtime's `step`: appends a frame. `offset` comes from runtime_offset. */
bool runtime_push_frame(const struct runtime_process *process, uint64_t offset, uint64_t stack_pointer);
