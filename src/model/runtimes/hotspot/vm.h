/*
 * What perfglass knows of one HotSpot VM: the layout of its structures, and where its generated code lies.
 * The VM describes both in the gHotSpotVM* tables, which it exports for debuggers. The names here are
 * HotSpot's.
 */
#pragma once

#include "model/runtimes/runtime.h"

/* Each is the offset of a field, the address of a static field, or the size of a type. */
enum vm_field {
    VM_MAJOR_VERSION,
    VM_CODE_HEAPS,
    VM_INTERPRETER_CODE,
    VM_CALL_STUB_RETURN,
    ARRAY_DATA,
    HEAP_MEMORY,
    HEAP_SEGMENT_MAP,
    HEAP_SEGMENT_SHIFT,
    SPACE_LOW,
    SPACE_HIGH,
    HEAP_BLOCK_USED,
    SIZE_OF_HEAP_BLOCK,
    QUEUE_BUFFER,
    QUEUE_END,
    CODELET_SIZE,
    CODELET_DESCRIPTION,
    BLOB_NAME,
    BLOB_SIZE,
    BLOB_FRAME_SIZE,
    BLOB_FRAME_COMPLETE,
    BLOB_CODE, /* From JDK 25 on, this field and the next three hold offsets. Before, they hold addresses. */
    NMETHOD_VERIFIED_ENTRY,
    NMETHOD_DEOPT_HANDLER,
    NMETHOD_SCOPES,
    NMETHOD_METHOD,
    NMETHOD_COMPILE_ID,
    NMETHOD_ORIGINAL_PC,
    NMETHOD_PCS,
    NMETHOD_PCS_END,
    NMETHOD_METADATA,
    NMETHOD_ENTRY_BCI,
    NMETHOD_OSR_ENTRY,
    PC_DESC_OFFSET,
    PC_DESC_SCOPE,
    SIZE_OF_PC_DESC,
    METHOD_CONST,
    CONST_METHOD_POOL,
    CONST_METHOD_NAME,
    CONST_METHOD_CODE_SIZE,
    CONST_METHOD_FLAGS,
    SIZE_OF_CONST_METHOD,
    POOL_HOLDER,
    POOL_SOURCE_FILE,
    SIZE_OF_POOL,
    KLASS_NAME,
    KLASS_POOL,
    SYMBOL_LENGTH,
    SYMBOL_BODY,
    FIRST_FIELD_OF_25, /* The rest exist only from JDK 25 on. */
    NMETHOD_IMMUTABLE_DATA = FIRST_FIELD_OF_25,
    BLOB_MUTABLE_DATA,
    VM_FIELDS
};

/* One of the code cache's heaps. Its map has a byte for each segment, which leads back to a block's start. */
struct code_heap {
    uint64_t start, end, segment_map;
    unsigned segment_shift;
};

/* A piece of the interpreter that enters a method, and so builds its frame. */
struct entry_codelet {
    uint64_t start, end;
    uint64_t enter; /* the address of its `push %rbp`, or `end` if it builds no frame */
};

enum vm_status { VM_STARTING, VM_READY, VM_UNKNOWN };

/* A zeroed struct is a VM of which nothing has been read yet. */
struct vm {
    const struct runtime_process *process;
    enum vm_status status;
    /* While the VM is starting, it is read once in each generation of the memory cache. */
    uint64_t tried_generation;
    uint64_t fields[VM_FIELDS];
    /* The JDK's major version, such as 21. */
    unsigned version;
    VECTOR(struct code_heap) heaps;
    uint64_t interpreter_start, interpreter_end;
    VECTOR(struct entry_codelet) entries;
    uint64_t call_stub_return; /* Java methods that C++ has called return here. */

    /* The caches of methods.c and code.c. */
    struct map methods, sites;
};

#define VM_READ(type, vm, address) CACHED_MEMORY_READ(type, &(vm)->process->memory, address)
#define VM_FIELD(type, vm, base, field) VM_READ(type, vm, (base) + (vm)->fields[field])

/* Reads the tables if that has not succeeded yet. Returns whether the VM has started, and is one we know. */
bool vm_prepare(struct vm *vm, const struct runtime_process *process);
void vm_free(struct vm *vm);

static inline bool vm_is_interpreter(const struct vm *vm, uint64_t address)
{
    return address >= vm->interpreter_start && address < vm->interpreter_end;
}

/* The heap of the code cache that holds an address, or NULL. */
const struct code_heap *vm_heap_at(const struct vm *vm, uint64_t address);
/* Reads a number in the UNSIGNED5 encoding of debug information and line tables, and moves past it. */
uint32_t vm_read_packed(const struct vm *vm, uint64_t *address);
