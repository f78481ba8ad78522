#include "analysis/jitter/gap_stacks.h"

void gap_stacks_define(struct gap_stacks *stacks, uint32_t number, uint32_t caller, const frame_names *names)
{
    size_t count = MIN(names->count, MOST_FRAME_NAMES);
    vector_extend(&stacks->frames, number + 1);
    stacks->frames.items[number] = (struct gap_frame){
        .caller = caller, .first_name = (uint32_t)stacks->names.count, .name_count = (uint32_t)count};
    for (size_t i = names->count - count; i < names->count; i++)
        vector_push(&stacks->names, strings_add_part(&stacks->texts, names->items[i],
                                                     strnlen(names->items[i], LONGEST_FRAME_NAME)));
}

struct gap_frame gap_stacks_frame(const struct gap_stacks *stacks, uint32_t number)
{
    return number < stacks->frames.count ? stacks->frames.items[number] : (struct gap_frame){0};
}

void gap_stacks_list(const struct gap_stacks *stacks, uint32_t stack, frame_names *names)
{
    for (size_t depth = 0; stack != NO_GAP_STACK && depth < DEEPEST_GAP_STACK; depth++) {
        struct gap_frame frame = gap_stacks_frame(stacks, stack);
        for (uint32_t i = 0; i < frame.name_count; i++)
            vector_push(names, stacks->names.items[frame.first_name + i]);
        stack = frame.caller;
    }
}

void gap_stacks_free(struct gap_stacks *stacks)
{
    vector_free(&stacks->frames);
    vector_free(&stacks->names);
    strings_free(&stacks->texts);
}
