#include "model/stacks/goroutine.h"

bool goroutine_stack_find(const struct thread_memory *memory, uint64_t frame, struct goroutine_stack *found)
{
    /*
     * asm_amd64.s saves how much of the stack is in use, and then `g`. The pair is at offsets[0] in Go 1.15
     * to 1.21, and at offsets[1] in Go 1.26.
     */
    static const uint8_t offsets[] = {40, 0};
    const size_t word = sizeof(uint64_t);
    const uint64_t largest_stack = 1000000000; /* This is the runtime's default limit. */
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        uint64_t depth, goroutine, start, end;
        if (thread_memory_read(memory, frame + offsets[i], word, &depth) && depth && depth < largest_stack &&
            thread_memory_read(memory, frame + offsets[i] + word, word, &goroutine) &&
            thread_memory_read(memory, goroutine, word, &start) &&
            thread_memory_read(memory, goroutine + word, word, &end) && end - start < largest_stack &&
            depth < end - start) {
            *found = (struct goroutine_stack){.goroutine = goroutine, .pointer = end - depth, .end = end};
            return true;
        }
    }
    return false;
}
