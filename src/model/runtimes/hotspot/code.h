/*
 * Describes an address in HotSpot's code cache: the blob (one piece of generated code) that holds it, and the
 * Java frames that it stands for.
 */
#pragma once

#include "model/runtimes/hotspot/vm.h"

enum blob_kind {
    BLOB_NONE,
    BLOB_COMPILED, /* a compiled Java method */
    BLOB_NATIVE,   /* the compiled wrapper of a native method */
    BLOB_STUB,     /* any other generated code */
};

struct code_site {
    enum blob_kind kind;
    uint64_t blob, blob_end;
    uint32_t compile_id;     /* No two compiled methods of a VM have the same one. */
    uint64_t generation;     /* The memory cache's generation when the blob was last seen, plus one. */
    uint64_t frame_size;     /* in bytes, with the return address; 0 if the blob does not say */
    uint64_t frame_complete; /* Before this address, the frame is still being built. */
    uint64_t entry;          /* where a compiled method begins to build its frame */
    /* The VM has recorded which methods are active here, as it does at each return address of a Java call. */
    bool has_scopes;
    bool is_adapter; /* It converts between the calling conventions of compiled and interpreted code. */
    /*
     * A deoptimised frame returns to this address. Its real return address is then stored
     * `original_pc_offset` bytes above its stack pointer.
     */
    bool is_deopt_handler;
    uint32_t original_pc_offset;
    u64_vector frames; /* The Java frames, as results of runtime_offset, innermost first. */
};

/* The result is valid until code_sites_trim. Its kind is BLOB_NONE outside any blob. */
const struct code_site *code_site_at(struct vm *vm, uint64_t address);
/* Frees the sites if there are more than `most`. */
void code_sites_trim(struct vm *vm, size_t most);
