#include "model/runtimes/hotspot/vm.h"

#include "base/text.h"

#include <stdio.h>

/* These bound what is read of a damaged VM. Each is several times what a real one has. */
enum { MOST_TABLE_ENTRIES = 8192, MOST_HEAPS = 8, MOST_CODELETS = 2048, LARGEST_CODELET = 1 << 16 };
enum { LONGEST_NAME = 128 };

/* Each field's names in JDK 17, 21 and 25, newest first. A size has only the name of its type. */
static const char *const field_names[VM_FIELDS][2] = {
    [VM_MAJOR_VERSION] = {"Abstract_VM_Version._vm_major_version"},
    [VM_CODE_HEAPS] = {"CodeCache._heaps"},
    [VM_INTERPRETER_CODE] = {"AbstractInterpreter._code"},
    [VM_CALL_STUB_RETURN] = {"StubRoutines._call_stub_return_address"},
    [ARRAY_DATA] = {"GrowableArray<int>._data"},
    [HEAP_MEMORY] = {"CodeHeap._memory"},
    [HEAP_SEGMENT_MAP] = {"CodeHeap._segmap"},
    [HEAP_SEGMENT_SHIFT] = {"CodeHeap._log2_segment_size"},
    [SPACE_LOW] = {"VirtualSpace._low_boundary"},
    [SPACE_HIGH] = {"VirtualSpace._high_boundary"},
    [HEAP_BLOCK_USED] = {"HeapBlock::Header._used"},
    [SIZE_OF_HEAP_BLOCK] = {"HeapBlock"},
    [QUEUE_BUFFER] = {"StubQueue._stub_buffer"},
    [QUEUE_END] = {"StubQueue._queue_end"},
    [CODELET_SIZE] = {"InterpreterCodelet._size"},
    [CODELET_DESCRIPTION] = {"InterpreterCodelet._description"},
    [BLOB_NAME] = {"CodeBlob._name"},
    [BLOB_SIZE] = {"CodeBlob._size"},
    [BLOB_FRAME_SIZE] = {"CodeBlob._frame_size"},
    [BLOB_FRAME_COMPLETE] = {"CodeBlob._frame_complete_offset"},
    [BLOB_CODE] = {"CodeBlob._code_offset", "CodeBlob._code_begin"},
    [NMETHOD_VERIFIED_ENTRY] = {"nmethod._verified_entry_offset", "nmethod._verified_entry_point"},
    [NMETHOD_DEOPT_HANDLER] = {"nmethod._deopt_handler_offset", "CompiledMethod._deopt_handler_begin"},
    [NMETHOD_SCOPES] = {"nmethod._scopes_data_offset", "CompiledMethod._scopes_data_begin"},
    [NMETHOD_METHOD] = {"nmethod._method", "CompiledMethod._method"},
    [NMETHOD_COMPILE_ID] = {"nmethod._compile_id"},
    [NMETHOD_ORIGINAL_PC] = {"nmethod._orig_pc_offset"},
    [NMETHOD_PCS] = {"nmethod._scopes_pcs_offset"},
    [NMETHOD_PCS_END] = {"nmethod._scopes_data_offset", "nmethod._dependencies_offset"},
    [NMETHOD_METADATA] = {"CodeBlob._relocation_size", "nmethod._metadata_offset"},
    [NMETHOD_ENTRY_BCI] = {"nmethod._entry_bci"},
    [NMETHOD_OSR_ENTRY] = {"nmethod._osr_entry_point"},
    [PC_DESC_OFFSET] = {"PcDesc._pc_offset"},
    [PC_DESC_SCOPE] = {"PcDesc._scope_decode_offset"},
    [SIZE_OF_PC_DESC] = {"PcDesc"},
    [METHOD_CONST] = {"Method._constMethod"},
    [CONST_METHOD_POOL] = {"ConstMethod._constants"},
    [CONST_METHOD_NAME] = {"ConstMethod._name_index"},
    [CONST_METHOD_CODE_SIZE] = {"ConstMethod._code_size"},
    [CONST_METHOD_FLAGS] = {"ConstMethod._flags._flags", "ConstMethod._flags"},
    [SIZE_OF_CONST_METHOD] = {"ConstMethod"},
    [POOL_HOLDER] = {"ConstantPool._pool_holder"},
    [POOL_SOURCE_FILE] = {"ConstantPool._source_file_name_index"},
    [SIZE_OF_POOL] = {"ConstantPool"},
    [KLASS_NAME] = {"Klass._name"},
    [KLASS_POOL] = {"InstanceKlass._constants"},
    [SYMBOL_LENGTH] = {"Symbol._length"},
    [SYMBOL_BODY] = {"Symbol._body"},
    [NMETHOD_IMMUTABLE_DATA] = {"nmethod._immutable_data"},
    [BLOB_MUTABLE_DATA] = {"CodeBlob._mutable_data"},
};

/* The value of an exported variable of 64 bits. */
static uint64_t exported(const struct vm *vm, const char *name)
{
    return VM_READ(uint64_t, vm, vm->process->find_symbol(vm->process, name));
}

/*
 * Where a VM has both names of a field, the older name wins, because it is the one with the right meaning in
 * that version.
 */
static void note_field(struct vm *vm, uint8_t found[VM_FIELDS], const char *name, uint64_t value)
{
    for (size_t field = 0; field < VM_FIELDS; field++) {
        for (size_t age = found[field]; age < COUNT_OF(field_names[field]); age++) {
            if (field_names[field][age] && text_equal(field_names[field][age], name)) {
                vm->fields[field] = value;
                found[field] = (uint8_t)(age + 1);
            }
        }
    }
}

static bool read_name(const struct vm *vm, uint64_t pointer_address, char name[LONGEST_NAME])
{
    uint64_t address = VM_READ(uint64_t, vm, pointer_address);
    cached_memory_read_text(&vm->process->memory, address, name, LONGEST_NAME);
    return address;
}

static void read_structs(struct vm *vm, uint8_t found[VM_FIELDS])
{
    uint64_t entry = exported(vm, "gHotSpotVMStructs");
    uint64_t stride = exported(vm, "gHotSpotVMStructEntryArrayStride");
    uint64_t type_at = exported(vm, "gHotSpotVMStructEntryTypeNameOffset");
    uint64_t field_at = exported(vm, "gHotSpotVMStructEntryFieldNameOffset");
    uint64_t is_static_at = exported(vm, "gHotSpotVMStructEntryIsStaticOffset");
    uint64_t offset_at = exported(vm, "gHotSpotVMStructEntryOffsetOffset");
    uint64_t address_at = exported(vm, "gHotSpotVMStructEntryAddressOffset");
    char type[LONGEST_NAME], field[LONGEST_NAME], name[2 * LONGEST_NAME];
    for (size_t i = 0; i < MOST_TABLE_ENTRIES && read_name(vm, entry + type_at, type); i++, entry += stride) {
        read_name(vm, entry + field_at, field);
        snprintf(name, sizeof name, "%s.%s", type, field);
        bool is_static = VM_READ(int32_t, vm, entry + is_static_at);
        note_field(vm, found, name, VM_READ(uint64_t, vm, entry + (is_static ? address_at : offset_at)));
    }
}

static void read_types(struct vm *vm, uint8_t found[VM_FIELDS])
{
    uint64_t entry = exported(vm, "gHotSpotVMTypes"), stride = exported(vm, "gHotSpotVMTypeEntryArrayStride");
    uint64_t name_at = exported(vm, "gHotSpotVMTypeEntryTypeNameOffset");
    uint64_t size_at = exported(vm, "gHotSpotVMTypeEntrySizeOffset");
    char name[LONGEST_NAME];
    for (size_t i = 0; i < MOST_TABLE_ENTRIES && read_name(vm, entry + name_at, name); i++, entry += stride)
        note_field(vm, found, name, VM_READ(uint64_t, vm, entry + size_at));
}

/*
 * The tables are complete before the VM generates any code, and this is called only for a sample in generated
 * code.
 */
static bool read_layout(struct vm *vm)
{
    uint8_t found[VM_FIELDS] = {0};
    read_structs(vm, found);
    read_types(vm, found);
    vm->version = VM_FIELD(uint32_t, vm, 0, VM_MAJOR_VERSION);
    if (vm->version != 17 && vm->version != 21 && vm->version != 25)
        return false;
    return !memchr(found, 0, vm->version == 25 ? VM_FIELDS : FIRST_FIELD_OF_25) &&
           vm->fields[SIZE_OF_PC_DESC];
}

static void read_heaps(struct vm *vm, uint64_t array)
{
    uint64_t items = VM_FIELD(uint64_t, vm, array, ARRAY_DATA);
    /* A GrowableArray begins with its length. */
    uint32_t count = VM_READ(uint32_t, vm, array);
    for (uint32_t i = 0; i < MIN(count, MOST_HEAPS); i++) {
        uint64_t heap = VM_READ(uint64_t, vm, items + i * sizeof(uint64_t));
        uint64_t memory = heap + vm->fields[HEAP_MEMORY], map = heap + vm->fields[HEAP_SEGMENT_MAP];
        vector_push(&vm->heaps, (struct code_heap){
                                    .start = VM_FIELD(uint64_t, vm, memory, SPACE_LOW),
                                    .end = VM_FIELD(uint64_t, vm, memory, SPACE_HIGH),
                                    .segment_map = VM_FIELD(uint64_t, vm, map, SPACE_LOW),
                                    .segment_shift = VM_FIELD(uint32_t, vm, heap, HEAP_SEGMENT_SHIFT) % 64});
    }
}

static uint64_t find_enter(const struct vm *vm, uint64_t start, uint64_t end)
{
    const uint32_t push_rbp_then_mov_rsp_to_rbp = 0xec8b4855;
    while (start < end && VM_READ(uint32_t, vm, start) != push_rbp_then_mov_rsp_to_rbp)
        start++;
    return start;
}

/* Returns whether the interpreter is complete. Its last codelet resumes methods after a deoptimisation. */
static bool read_codelets(struct vm *vm)
{
    char description[LONGEST_NAME] = "";
    uint64_t codelet = vm->interpreter_start;
    for (size_t i = 0; i < MOST_CODELETS && codelet < vm->interpreter_end; i++) {
        uint32_t size = VM_FIELD(uint32_t, vm, codelet, CODELET_SIZE);
        if (!size || size > LARGEST_CODELET)
            return false;
        read_name(vm, codelet + vm->fields[CODELET_DESCRIPTION], description);
        if (text_after(description, "method entry"))
            vector_push(&vm->entries,
                        (struct entry_codelet){.start = codelet,
                                               .end = codelet + size,
                                               .enter = find_enter(vm, codelet, codelet + size)});
        codelet += size;
    }
    return text_after(description, "deoptimization");
}

/* Returns false until the VM has generated its whole interpreter. */
static bool read_code_cache(struct vm *vm)
{
    uint64_t heaps = VM_FIELD(uint64_t, vm, 0, VM_CODE_HEAPS);
    uint64_t queue = VM_FIELD(uint64_t, vm, 0, VM_INTERPRETER_CODE);
    vm->call_stub_return = VM_FIELD(uint64_t, vm, 0, VM_CALL_STUB_RETURN);
    vm->heaps.count = vm->entries.count = 0;
    if (!heaps || !queue || !vm->call_stub_return)
        return false;
    read_heaps(vm, heaps);
    vm->interpreter_start = VM_FIELD(uint64_t, vm, queue, QUEUE_BUFFER);
    vm->interpreter_end = vm->interpreter_start + VM_FIELD(uint32_t, vm, queue, QUEUE_END);
    return read_codelets(vm);
}

bool vm_prepare(struct vm *vm, const struct runtime_process *process)
{
    uint64_t generation = process->memory.cache->generation + 1;
    if (vm->status != VM_STARTING || vm->tried_generation == generation)
        return vm->status == VM_READY;
    vm->process = process;
    vm->tried_generation = generation;
    if (!vm->version && !read_layout(vm))
        vm->status = VM_UNKNOWN;
    else if (read_code_cache(vm))
        vm->status = VM_READY;
    return vm->status == VM_READY;
}

const struct code_heap *vm_heap_at(const struct vm *vm, uint64_t address)
{
    vector_each(heap, &vm->heaps)
        if (address >= heap->start && address < heap->end)
            return heap;
    return NULL;
}

uint32_t vm_read_packed(const struct vm *vm, uint64_t *address)
{
    enum { LONGEST = 5, FIRST_HIGH_BYTE = 192, BITS_PER_BYTE = 6 };
    /* From JDK 21 on, the encoding avoids zero bytes. */
    uint32_t value = 0, lowest = vm->version >= 21;
    for (unsigned i = 0; i < LONGEST; i++) {
        uint32_t byte = VM_READ(uint8_t, vm, (*address)++);
        value += (byte - lowest) << BITS_PER_BYTE * i;
        if (byte < FIRST_HIGH_BYTE)
            break;
    }
    return value;
}

void vm_free(struct vm *vm)
{
    vector_free(&vm->heaps);
    vector_free(&vm->entries);
}
