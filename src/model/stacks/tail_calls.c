#include "model/stacks/tail_calls.h"

#include "base/text.h"
#include "binary/code.h"
#include "model/tasks/object_file.h"

enum {
    /*
     * Only this many innermost frames are examined. Unoptimised C++ has five frames of library code below the
     * function that holds the lock, but makes no tail calls.
     */
    FRAMES_RESTORED = 4,
    LONGEST_CHAIN = 4,
    DIRECT_CALL = 0xe8,
    DIRECT_CALL_SIZE = 5,
};

/* The functions that a call may have passed through, outermost first. Addresses are link-time addresses. */
struct tail_chain {
    size_t count;
    struct tail_link {
        uint64_t function;
        uint64_t jump; /* The jump instruction by which it probably left. */
    } links[LONGEST_CHAIN];
};

static const char *name_at(struct binary *binary, uint64_t address)
{
    const struct symbol *function = binary_function_at(binary, address);
    return function ? function->name : "";
}

/*
 * Finds the jump by which a function leaves. `*next` becomes its target, or 0 if there are several targets.
 * Among several jumps, it prefers one that leads to an unlock function. Only the inlined frames depend on
 * that choice.
 */
static uint64_t find_exit(struct binary *binary, const struct symbol *function, uint64_t *next)
{
    AUTO_VECTOR function_code code = {0};
    code_add_range(&code, binary_image(binary), function->start, function->start + function->size);
    uint64_t chosen = 0;
    vector_each(step, &code) {
        enum flow flow = step->instruction.flow;
        uint64_t target = step->instruction.target;
        bool is_direct = (flow == FLOW_JUMP || flow == FLOW_CONDITIONAL) &&
                         target - function->start >= function->size &&
                         !strstr(name_at(binary, target), ".cold");
        if (!is_direct && (flow != FLOW_INDIRECT_JUMP || step->effects.memory.base != REGISTER_LOAD_BIAS))
            continue;
        *next = is_direct && (!chosen || *next == target) ? target : 0;
        if (!chosen || (is_direct && strstr(name_at(binary, target), "unlock")))
            chosen = step->address;
    }
    return chosen;
}

static void follow_call(struct binary *binary, uint64_t return_address, struct tail_chain *chain)
{
    struct cursor call =
        cursor_over(elf_image_bytes_at(binary_image(binary), return_address - DIRECT_CALL_SIZE), false);
    if (binary_image(binary)->header.e_machine != EM_X86_64 || cursor_u8(&call) != DIRECT_CALL)
        return;
    uint64_t target = return_address + (uint64_t)(int32_t)cursor_u32(&call);
    while (target && chain->count < LONGEST_CHAIN) {
        const struct symbol *function = binary_function_at(binary, target);
        if (!function || function->start != target || text_ends_with(function->name, "@plt"))
            return;
        uint64_t jump = find_exit(binary, function, &target);
        if (!jump)
            return;
        chain->links[chain->count++] = (struct tail_link){.function = function->start, .jump = jump};
    }
}

static const struct tail_chain *chain_of(struct resolver *resolver, struct binary *binary,
                                         struct location caller, uint64_t link_address)
{
    struct map_entry *known = map_put(&resolver->tail_chains, (uintptr_t)caller.object, caller.offset);
    if (!known->pointer) {
        known->pointer = ARENA_NEW(&resolver->arena, struct tail_chain);
        follow_call(binary, link_address + 1, known->pointer);
    }
    return known->pointer;
}

/* Returns how many frames it has inserted before the frame `caller`. */
static size_t restore_callees(struct resolver *resolver, size_t caller)
{
    struct stack *stack = &resolver->stack;
    struct origin *origin = &resolver->machine->origin;
    uint64_t call, inner;
    struct binary *binary = location_binary(origin, stack->locations[caller], &call);
    if (!binary)
        return 0;
    const struct tail_chain *chain = chain_of(resolver, binary, stack->locations[caller], call);
    const struct symbol *callee = location_binary(origin, stack->locations[caller - 1], &inner) == binary
                                      ? binary_function_at(binary, inner)
                                      : NULL;
    if (callee && strstr(callee->name, ".cold"))
        return 0;
    uint64_t bias = stack->addresses[caller] - call;
    size_t count = 0;
    for (; count < chain->count && stack->count < DEEPEST_STACK; count++) {
        if (callee && callee->start == chain->links[count].function)
            break;
        uint64_t address = chain->links[count].jump + bias;
        stack_insert(
            stack, caller,
            (struct stack_frame){.location = resolver_locate(resolver, address, false), .address = address});
    }
    return count;
}

void tail_calls_restore(struct resolver *resolver)
{
    for (size_t seen = 1, caller = 1; seen < FRAMES_RESTORED && caller < resolver->stack.count; seen++)
        caller += 1 + restore_callees(resolver, caller);
}
