#include "model/runtimes/hotspot/code.h"

#include "base/text.h"
#include "model/runtimes/hotspot/methods.h"

#include <stdio.h>

/* These chosen limits guard against a damaged VM. The compilers inline far less deeply. */
enum { DEEPEST_INLINING = 256, MOST_SEGMENT_HOPS = 4096 };
enum { FREE_SEGMENT = 0xff, NORMAL_ENTRY_BCI = -1, LONGEST_BLOB_NAME = 96 };

static uint64_t find_blob(const struct vm *vm, uint64_t address)
{
    const struct code_heap *heap = vm_heap_at(vm, address);
    if (!heap)
        return 0;
    uint64_t segment = (address - heap->start) >> heap->segment_shift;
    for (size_t hops = 0;; hops++) {
        uint8_t back;
        if (!cached_memory_read(&vm->process->memory, heap->segment_map + segment, &back, sizeof back) ||
            back == FREE_SEGMENT || back > segment || hops == MOST_SEGMENT_HOPS)
            return 0;
        if (!back)
            break;
        segment -= back;
    }
    uint64_t block = heap->start + (segment << heap->segment_shift);
    uint64_t blob = block + vm->fields[SIZE_OF_HEAP_BLOCK];
    bool is_inside = address - blob < VM_FIELD(uint32_t, vm, blob, BLOB_SIZE);
    return is_inside && VM_FIELD(uint8_t, vm, block, HEAP_BLOCK_USED) ? blob : 0;
}

/* Reads a field that is an address before JDK 25, and from then on an offset of 32 bits from `base`. */
static uint64_t read_address(const struct vm *vm, uint64_t blob, enum vm_field field, uint64_t base)
{
    return vm->version < 25 ? VM_FIELD(uint64_t, vm, blob, field)
                            : base + VM_FIELD(uint32_t, vm, blob, field);
}

/* In JDK 25, the debug information has moved out of the code cache. */
static uint64_t debug_data_of(const struct vm *vm, uint64_t blob)
{
    return vm->version < 25 ? blob : VM_FIELD(uint64_t, vm, blob, NMETHOD_IMMUTABLE_DATA);
}

/* Returns the offset of the innermost scope at exactly this offset into the code, or 0. */
static uint32_t find_scope(const struct vm *vm, uint64_t blob, int64_t code_offset)
{
    uint64_t first = VM_FIELD(uint32_t, vm, blob, NMETHOD_PCS), size = vm->fields[SIZE_OF_PC_DESC];
    uint64_t low = 0, high = subtract_saturating(VM_FIELD(uint32_t, vm, blob, NMETHOD_PCS_END), first) / size;
    first += debug_data_of(vm, blob);
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        int64_t found = VM_FIELD(int32_t, vm, first + middle * size, PC_DESC_OFFSET);
        if (found == code_offset)
            return VM_FIELD(uint32_t, vm, first + middle * size, PC_DESC_SCOPE);
        *(found < code_offset ? &low : &high) = middle + (found < code_offset);
    }
    return 0;
}

/*
 * A scope describes one method that is active at an address. It is stored as the offset of its caller's
 * scope, the index of its method plus one, and its bytecode index plus one.
 */
static bool read_scopes(struct vm *vm, struct code_site *site, uint32_t scope)
{
    uint64_t blob = site->blob, scopes = read_address(vm, blob, NMETHOD_SCOPES, debug_data_of(vm, blob));
    uint64_t metadata = VM_FIELD(uint32_t, vm, blob, NMETHOD_METADATA) +
                        (vm->version < 25 ? blob : VM_FIELD(uint64_t, vm, blob, BLOB_MUTABLE_DATA));
    while (scope && site->frames.count < DEEPEST_INLINING) {
        uint64_t address = scopes + scope;
        scope = vm_read_packed(vm, &address);
        uint64_t slot = metadata + (vm_read_packed(vm, &address) - 1ULL) * sizeof(uint64_t);
        struct method method = method_at(vm, VM_READ(uint64_t, vm, slot));
        if (method.function == RUNTIME_NOT_CAPTURED)
            return false;
        /*
         * The bytecode index is -1 while a synchronized method takes its lock. That counts as the method's
         * first line.
         */
        uint32_t index = vm_read_packed(vm, &address);
        vector_push(&site->frames, method_frame(vm, &method, index ? index - 1 : 0));
    }
    return !scope;
}

/*
 * Unless it has DebugNonSafepoints, the VM records the inlined methods only at calls and safepoints. Anywhere
 * else, only the compiled method itself is certain.
 */
static void describe_method(struct vm *vm, struct code_site *site, uint64_t address, uint64_t code)
{
    uint64_t blob = site->blob;
    site->compile_id = VM_FIELD(uint32_t, vm, blob, NMETHOD_COMPILE_ID);
    site->entry = vm->version < 25 ? VM_FIELD(uint64_t, vm, blob, NMETHOD_VERIFIED_ENTRY)
                                   : code + VM_FIELD(uint16_t, vm, blob, NMETHOD_VERIFIED_ENTRY);
    if (site->kind == BLOB_COMPILED) {
        if (VM_FIELD(int32_t, vm, blob, NMETHOD_ENTRY_BCI) != NORMAL_ENTRY_BCI)
            site->entry = VM_FIELD(uint64_t, vm, blob, NMETHOD_OSR_ENTRY);
        site->is_deopt_handler = address == read_address(vm, blob, NMETHOD_DEOPT_HANDLER, blob);
        site->original_pc_offset = VM_FIELD(uint32_t, vm, blob, NMETHOD_ORIGINAL_PC);
        uint32_t scope = find_scope(vm, blob, (int64_t)(address - code));
        site->has_scopes = scope && read_scopes(vm, site, scope);
    }
    if (site->has_scopes)
        return;
    struct method method = method_at(vm, VM_FIELD(uint64_t, vm, blob, NMETHOD_METHOD));
    site->frames.count = 0;
    vector_push(&site->frames, runtime_offset(method.function, 0));
    /* The method may still be being installed, so it is read again in the next generation. */
    if (method.function == RUNTIME_NOT_CAPTURED)
        site->compile_id = 0;
}

static void describe(struct vm *vm, struct code_site *site, uint64_t address)
{
    uint64_t blob = find_blob(vm, address);
    char name[LONGEST_BLOB_NAME];
    *site = (struct code_site){.frames = {.items = site->frames.items, .capacity = site->frames.capacity}};
    if (!blob || !cached_memory_read_text(&vm->process->memory, VM_FIELD(uint64_t, vm, blob, BLOB_NAME), name,
                                          sizeof name))
        return;
    uint64_t code = read_address(vm, blob, BLOB_CODE, blob);
    int32_t complete = vm->version < 25 ? VM_FIELD(int32_t, vm, blob, BLOB_FRAME_COMPLETE)
                                        : VM_FIELD(int16_t, vm, blob, BLOB_FRAME_COMPLETE);
    int32_t words = VM_FIELD(int32_t, vm, blob, BLOB_FRAME_SIZE);
    site->blob = blob;
    site->blob_end = blob + VM_FIELD(uint32_t, vm, blob, BLOB_SIZE);
    site->frame_size = (uint64_t)MAX(words, 0) * sizeof(uint64_t);
    /* A negative offset says that no address is known to have a complete frame. */
    site->frame_complete = complete < 0 ? UINT64_MAX : code + (uint32_t)complete;
    site->kind = text_equal(name, "native nmethod") ? BLOB_NATIVE : BLOB_STUB;
    if (text_equal(name, "nmethod"))
        site->kind = BLOB_COMPILED;
    if (site->kind != BLOB_STUB)
        return describe_method(vm, site, address, code);
    site->is_adapter = text_after(name, "I2C/C2I");
    char bracketed[LONGEST_BLOB_NAME + 2];
    snprintf(bracketed, sizeof bracketed, "[%s]", address == vm->call_stub_return ? "call_stub" : name);
    struct runtime_function function = {.name = bracketed, .file = ""};
    vector_push(&site->frames, runtime_offset(runtime_functions_add(vm->process->functions, function), 0));
}

/* The code cache reuses its memory, so a site is kept only while the same compilation is at its address. */
static bool is_current(const struct vm *vm, const struct code_site *site)
{
    uint32_t compile_id;
    if (!site->compile_id)
        return false;
    /* Once the process has exited, its last known code is the best evidence. */
    return !cached_memory_read(&vm->process->memory, site->blob + vm->fields[NMETHOD_COMPILE_ID], &compile_id,
                               sizeof compile_id) ||
           (compile_id == site->compile_id &&
            VM_FIELD(uint8_t, vm, site->blob - vm->fields[SIZE_OF_HEAP_BLOCK], HEAP_BLOCK_USED));
}

const struct code_site *code_site_at(struct vm *vm, uint64_t address)
{
    static const struct code_site nowhere = {.kind = BLOB_NONE};
    if (!vm_heap_at(vm, address))
        return &nowhere;
    struct map_entry *entry = map_put(&vm->sites, address, 0);
    struct code_site *site = entry->pointer = entry->pointer ?: NEW(struct code_site);
    uint64_t generation = vm->process->memory.cache->generation + 1;
    if (site->generation != generation && !is_current(vm, site))
        describe(vm, site, address);
    site->generation = generation;
    return site;
}

void code_sites_trim(struct vm *vm, size_t most)
{
    if (vm->sites.count <= most)
        return;
    map_each(entry, &vm->sites) {
        vector_free(&((struct code_site *)entry->pointer)->frames);
        free(entry->pointer);
    }
    map_free(&vm->sites);
}
