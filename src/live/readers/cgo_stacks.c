#include "live/readers/cgo_stacks.h"

#include "base/text.h"
#include "model/stacks/goroutine.h"
#include "model/tasks/object_file.h"

/* This bounds the time for which the sampled thread waits. The value was chosen by judgement. */
enum { MOST_BYTES_READ = 256 << 10 };

uint64_t cgo_find_truncation(struct machine *machine, const struct stack *stack)
{
    if (stack->ending != STACK_CUT || stack->cut_cause != CUT_OTHER_STACK ||
        stack->count < stack->kernel_count + 2)
        return 0;
    uint64_t address;
    struct binary *binary = location_binary(&machine->origin, stack->locations[stack->count - 1], &address);
    const struct symbol *function = binary ? binary_function_at(binary, address) : NULL;
    bool is_cgo = function && text_after(function->name, "runtime.asmcgocall") &&
                  unwind_machine_of(binary_image(binary)) == &machine_x86_64;
    return is_cgo ? stack->addresses[stack->count - 1] + 1 : 0;
}

/*
 * The address comes from the stack and may be wrong, so only anonymous memory is read, and never a mapped
 * file or device.
 */
static bool read_process(void *process, uint64_t address, void *buffer, size_t size)
{
    struct memory_range mapping = process_memory_find_anonymous(process, address);
    return address >= mapping.start && address < mapping.end && size <= mapping.end - address &&
           process_memory_read(process, address, buffer, size) == size;
}

bool cgo_capture(struct process_memory *process, const struct sample *sample, uint64_t start,
                 uint64_t return_address, struct captured_goroutine *captured)
{
    struct bytes copy = sample->stack;
    const uint8_t *slot =
        copy.size ? memmem(copy.data, copy.size, &return_address, sizeof return_address) : NULL;
    struct memory_reader reader = {.read = read_process, .context = process};
    struct thread_memory memory = {.copy = copy, .start = start, .beyond = &reader};
    struct goroutine_stack found;
    if (!slot ||
        !goroutine_stack_find(&memory, start + (uint64_t)(slot - copy.data) + sizeof return_address, &found))
        return false;
    size_t size = MIN(found.end - found.pointer, MOST_BYTES_READ);
    if (!read_process(process, found.goroutine, captured->bounds, sizeof captured->bounds) ||
        !read_process(process, found.pointer, output_room(&captured->stack, size), size))
        return false;
    captured->address = found.goroutine;
    captured->stack_start = found.pointer;
    captured->stack.size = size;
    return true;
}

static bool copy_from(struct bytes block, uint64_t offset, void *buffer, size_t size)
{
    struct cursor part = cursor_at(block, offset, size, false);
    if (!part.failed)
        memcpy(buffer, part.at, size);
    return !part.failed;
}

bool cgo_read_captured(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct captured_goroutine *captured = *(const struct captured_goroutine **)context;
    return captured &&
           (copy_from(output_contents(&captured->stack), address - captured->stack_start, buffer, size) ||
            copy_from((struct bytes){.data = captured->bounds, .size = sizeof captured->bounds},
                      address - captured->address, buffer, size));
}
