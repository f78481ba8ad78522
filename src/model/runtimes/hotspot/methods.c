#include "model/runtimes/hotspot/methods.h"

/*
 * A class file allows names of 65,535 bytes. But no real name comes near the limit here, so a longer one is
 * taken to be damaged.
 */
enum { LONGEST_SYMBOL = 4096 };
enum { HAS_LINE_TABLE = 1 }; /* among a ConstMethod's flags */

static bool append_symbol(const struct vm *vm, uint64_t symbol, struct output *text)
{
    size_t length = VM_FIELD(uint16_t, vm, symbol, SYMBOL_LENGTH);
    if (!length || length > LONGEST_SYMBOL)
        return false;
    char *room = output_room(text, length);
    if (!cached_memory_read(&vm->process->memory, symbol + vm->fields[SYMBOL_BODY], room, length) ||
        memchr(room, 0, length))
        return false;
    text->size += length;
    return true;
}

static uint64_t symbol_in_pool(const struct vm *vm, uint64_t pool, uint16_t index)
{
    return index ? VM_READ(uint64_t, vm, pool + vm->fields[SIZE_OF_POOL] + index * sizeof(uint64_t)) : 0;
}

/*
 * Turns "java/util/HashMap" into "java.util.HashMap". The name of a hidden class, such as a lambda's, ends in
 * its address. That is left out, so that the class has the same name in every run.
 */
static void tidy_class_name(struct output *name)
{
    const char *address = memmem(name->data, name->size, "+0x", 3);
    name->size = address ? (size_t)(address - name->data) : name->size;
    for (size_t i = 0; i < name->size; i++)
        name->data[i] = name->data[i] == '/' ? '.' : name->data[i];
}

/* The name is such as "java.util.HashMap.put", and the file "java/util/HashMap.java". */
static uint32_t read_function(const struct vm *vm, uint64_t constant_part)
{
    uint64_t pool = VM_FIELD(uint64_t, vm, constant_part, CONST_METHOD_POOL);
    uint64_t class = VM_FIELD(uint64_t, vm, pool, POOL_HOLDER);
    AUTO_OUTPUT struct output name = {0};
    AUTO_OUTPUT struct output file = {0};
    /* A redefined class has a new pool, while its old methods may still run. Both pools name the class. */
    if (!class || VM_FIELD(uint64_t, vm, VM_FIELD(uint64_t, vm, class, KLASS_POOL), POOL_HOLDER) != class ||
        !append_symbol(vm, VM_FIELD(uint64_t, vm, class, KLASS_NAME), &name))
        return RUNTIME_NOT_CAPTURED;
    const char *package_end = memrchr(name.data, '/', name.size);
    output_bytes(&file, name.data, package_end ? (size_t)(package_end + 1 - name.data) : 0);
    if (!append_symbol(vm, symbol_in_pool(vm, pool, VM_FIELD(uint16_t, vm, pool, POOL_SOURCE_FILE)), &file))
        file.size = 0;
    tidy_class_name(&name);
    output_char(&name, '.');
    if (!append_symbol(vm, symbol_in_pool(vm, pool, VM_FIELD(uint16_t, vm, constant_part, CONST_METHOD_NAME)),
                       &name))
        return RUNTIME_NOT_CAPTURED;
    return runtime_functions_add(
        vm->process->functions,
        (struct runtime_function){.name = output_string(&name), .file = output_string(&file)});
}

struct method method_at(struct vm *vm, uint64_t address)
{
    uint64_t constant_part = address % sizeof(uint64_t) ? 0 : VM_FIELD(uint64_t, vm, address, METHOD_CONST);
    if (!constant_part)
        return (struct method){.function = RUNTIME_NOT_CAPTURED};
    uint64_t known = map_get(&vm->methods, address, 0);
    if (!known)
        known = map_put(&vm->methods, address, 0)->value = read_function(vm, constant_part) + 1ULL;
    return (struct method){.function = (uint32_t)(known - 1),
                           .code = constant_part + vm->fields[SIZE_OF_CONST_METHOD],
                           .code_size = VM_FIELD(uint16_t, vm, constant_part, CONST_METHOD_CODE_SIZE),
                           .has_lines =
                               VM_FIELD(uint8_t, vm, constant_part, CONST_METHOD_FLAGS) & HAS_LINE_TABLE};
}

static uint32_t read_signed(const struct vm *vm, uint64_t *address)
{
    uint32_t value = vm_read_packed(vm, address);
    return value >> 1 ^ -(value & 1);
}

/*
 * The line table follows the bytecode. Each entry holds an increment of the bytecode index and one of the
 * line. They are the upper five and the lower three bits of one byte, or else two numbers after the byte
 * 0xff. The entries need not be in order, and a zero byte ends them.
 */
static uint32_t find_line(const struct vm *vm, const struct method *method, uint32_t wanted)
{
    uint64_t address = method->code + method->code_size;
    uint32_t index = 0, line = 0, best_index = 0, best_line = 0;
    for (size_t entries = 0; entries <= UINT16_MAX; entries++) {
        uint8_t byte = VM_READ(uint8_t, vm, address++);
        if (!byte)
            return best_line;
        index += byte == 0xff ? read_signed(vm, &address) : byte >> 3;
        line += byte == 0xff ? read_signed(vm, &address) : byte & 7;
        if (index == wanted)
            return line;
        if (index < wanted && index >= best_index) {
            best_index = index;
            best_line = line;
        }
    }
    return 0;
}

uint64_t method_frame(const struct vm *vm, const struct method *method, uint64_t bytecode_index)
{
    bool has_line = method->function && method->has_lines && bytecode_index < method->code_size;
    return runtime_offset(method->function, has_line ? find_line(vm, method, (uint32_t)bytecode_index) : 0);
}

void methods_forget(struct vm *vm)
{
    map_free(&vm->methods);
}
