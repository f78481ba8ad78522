/*
 * The search for a frame's layout follows no path through a call, because JIT code is full of calls that
 * never return, and of callees that pop their own arguments.
 */
#include "binary/frames/frame_ahead.h"

#include "binary/frames/frame_values.h"

enum {
    /* The CFA is not known yet, so offsets count from an arbitrary point, 16 MB above the stack pointer. */
    START_OFFSET = -(1 << 24),
    /*
     * These limits bound the time that one search takes. They were chosen by judgement: a prologue or an
     * epilogue is far shorter.
     */
    MOST_INSTRUCTIONS = 128,
    MOST_PENDING_PATHS = 16,
};

struct path {
    size_t offset;
    struct frame_values values;
    int32_t rbp_slot; /* The offset from which this path has restored rbp, or 0. */
};

struct search {
    struct bytes code;
    struct path pending[MOST_PENDING_PATHS];
    size_t visited[MOST_INSTRUCTIONS], pending_count, visited_count;
    bool is_in_body;
};

static bool is_first_visit(struct search *search, size_t offset)
{
    for (size_t i = 0; i < search->visited_count; i++)
        if (search->visited[i] == offset)
            return false;
    search->visited[search->visited_count++] = offset;
    return true;
}

static bool describe_frame(int32_t frame_address, int32_t rbp_slot, struct frame_layout *layout)
{
    if (frame_address < START_OFFSET + X86_WORD || frame_address > 0)
        return false;
    int32_t height = frame_address - START_OFFSET;
    *layout = (struct frame_layout){.height = height, .base_offset = height, .base_register = REGISTER_RSP};
    for (size_t i = 0; i < PRESERVED_REGISTERS; i++)
        layout->slots[i] = SLOT_LOST;
    layout->slots[PRESERVED_RBP] = rbp_slot;
    return true;
}

static bool describe_at_return(const struct path *path, struct frame_layout *layout)
{
    int32_t return_slot = path->values.registers[REGISTER_RSP], slot = SLOT_LOST;
    if (path->values.registers[REGISTER_RBP] == VALUE_OF_CALLER)
        slot = SLOT_UNCHANGED;
    else if (path->rbp_slot >= START_OFFSET && path->rbp_slot < return_slot)
        slot = path->rbp_slot - return_slot - X86_WORD;
    return describe_frame(return_slot + X86_WORD, slot, layout);
}

static void apply(struct path *path, const struct step *step, const uint8_t *bytes)
{
    const struct instruction_effects *effects = &step->effects;
    int32_t stack_pointer = path->values.registers[REGISTER_RSP];
    if (effects->written >> REGISTER_RBP & 1) {
        bool loads = effects->effect == EFFECT_LOAD && effects->memory.base == REGISTER_RSP &&
                     effects->memory.index == NO_REGISTER;
        path->rbp_slot = loads || effects->effect == EFFECT_POP
                             ? (int32_t)(stack_pointer + (loads ? effects->memory.displacement : 0))
                             : 0;
    }
    frame_values_apply(&path->values, step, bytes);
}

/* Follows one path, and queues its branches. Returns whether it has found the layout. */
static bool follow(struct search *search, struct path path, struct frame_layout *layout)
{
    while (path.offset < search->code.size && search->visited_count < MOST_INSTRUCTIONS &&
           is_first_visit(search, path.offset)) {
        struct bytes rest = {.data = search->code.data + path.offset,
                             .size = search->code.size - path.offset};
        struct step step = {.address = path.offset};
        if (!instruction_examine(rest, step.address, &step.instruction, &step.effects) ||
            code_is_trap(rest.data))
            break;
        enum flow flow = step.instruction.flow;
        int32_t record = path.values.registers[REGISTER_RBP];
        if (flow == FLOW_RETURN)
            return describe_at_return(&path, layout);
        if (step_is_call(&step) || flow == FLOW_INDIRECT_JUMP) {
            search->is_in_body |= step_is_call(&step);
            break;
        }
        /*
         * A prologue has set up a frame record. The search stops here unless this instruction writes rbp,
         * because a HotSpot prologue may still add an offset to rbp.
         */
        if (value_is_offset(record) && !(step.effects.written >> REGISTER_RBP & 1))
            break;
        apply(&path, &step, rest.data);
        if (!value_is_offset(path.values.registers[REGISTER_RSP])) {
            search->is_in_body |= record == VALUE_OF_CALLER && (step.effects.memory.base == REGISTER_RBP ||
                                                                step.effects.written >> REGISTER_RBP & 1);
            return false;
        }
        path.offset = flow == FLOW_JUMP ? step.instruction.target : path.offset + step.instruction.size;
        if (flow == FLOW_CONDITIONAL && search->pending_count < MOST_PENDING_PATHS) {
            search->pending[search->pending_count] = path;
            search->pending[search->pending_count++].offset = step.instruction.target;
        }
    }
    int32_t record = path.values.registers[REGISTER_RBP];
    return value_is_offset(record) && describe_frame(record + 2 * X86_WORD, SLOT_UNCHANGED, layout);
}

enum frame_ahead frame_look_ahead(struct bytes code, size_t start, struct frame_layout *layout)
{
    struct search search = {
        .code = code, .pending = {{.offset = start, .values = frame_values_at_entry()}}, .pending_count = 1};
    search.pending[0].values.registers[REGISTER_RSP] = START_OFFSET;
    while (search.pending_count)
        if (follow(&search, search.pending[--search.pending_count], layout))
            return AHEAD_SIZED;
    return search.is_in_body || search.visited_count == MOST_INSTRUCTIONS ? AHEAD_IN_BODY : AHEAD_UNKNOWN;
}
