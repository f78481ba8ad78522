#include "model/stacks/stack.h"

struct stack_frame stack_frame_at(const struct stack *stack, size_t index)
{
    bool was_unwound = index >= stack->kernel_count && index < stack->unwound_end;
    return (struct stack_frame){.location = stack->locations[index],
                                .address = stack->addresses[index],
                                .stack_pointer = was_unwound ? stack->stack_pointers[index] : 0,
                                .behind_call = stack->behind_call[index]};
}

#define INSERT(array, index, count, item)                                                                    \
    do {                                                                                                     \
        memmove((array) + (index) + 1, (array) + (index), ((count) - (index)) * sizeof *(array));            \
        (array)[index] = (item);                                                                             \
    } while (0)

void stack_insert(struct stack *stack, size_t index, struct stack_frame frame)
{
    if (stack->count == DEEPEST_STACK) {
        stack_cut(stack, CUT_TOO_MANY_FRAMES);
        if (index == DEEPEST_STACK)
            return;
        stack->count--;
        stack->unwound_end = MIN(stack->unwound_end, stack->count);
    }
    INSERT(stack->locations, index, stack->count, frame.location);
    INSERT(stack->addresses, index, stack->count, frame.address);
    INSERT(stack->behind_call, index, stack->count, frame.behind_call);
    stack->count++;
    if (index < stack->unwound_end) {
        INSERT(stack->stack_pointers, index, stack->unwound_end, frame.stack_pointer);
        stack->unwound_end++;
    }
}
