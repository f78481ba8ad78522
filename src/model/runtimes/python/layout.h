/* Recognises a build of CPython from its file, and knows where that version keeps what the walk needs. */
#pragma once

#include "model/runtimes/interpreter.h"

/* Offsets of members. The comments give the structure, and the member where its name differs. */
struct python_layout {
    unsigned minor_version;
    uint64_t first_interpreter;              /* _PyRuntimeState: interpreters.head */
    uint64_t next_interpreter, first_thread; /* PyInterpreterState: next, threads.head */

    /* PyThreadState. `pthread` is thread_id, and `tid` is native_thread_id, or 0 if that cannot be used. */
    uint16_t next_thread, pthread, tid;
    /* In 3.11 and 3.12, `current_frame` is in the _PyCFrame that the thread's `cframe` points to. */
    uint16_t cframe, current_frame, previous_cframe;

    /*
     * _PyInterpreterFrame, or PyFrameObject before 3.11. `instruction` is instr_ptr, prev_instr or f_lasti.
     */
    uint16_t previous_frame, code, instruction, owner, is_entry;
    uint16_t frame_size; /* The bytes up to the end of the last of those members. */

    /* PyCodeObject. `name` is co_qualname from 3.11 on, and `bytecode` is co_code_adaptive. */
    uint16_t name, file, first_line, line_table, version, first_traceable, bytecode;
    uint16_t code_size;

    uint16_t ascii_text; /* The size of PyASCIIObject. */
};

/* No `frame_size` or `code_size` is larger. */
enum { PYTHON_LARGEST_STRUCT = 208 };

/* The `details` of a build whose frames can be read. Addresses are link-time addresses. */
struct python_build {
    struct python_layout layout;
    uint64_t runtime_state, code_type; /* _PyRuntime and PyCode_Type */
    uint16_t pthread_tid[2];           /* Where glibc and musl keep the tid in a thread's descriptor. */
};

/* NULL for a version that is not known. */
const struct python_layout *python_layout_of(unsigned minor_version);
/* The `examine` of `struct interpreter`. */
bool python_examine(const struct elf_image *image, struct arena *arena, struct interpreter_build *build);
