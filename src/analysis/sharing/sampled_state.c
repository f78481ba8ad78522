#include "analysis/sharing/sampled_state.h"

#include "model/stacks/unwind.h"
#include "model/tasks/object_file.h"

enum { X86_REGISTERS = 16 };

static const struct unwind_machine *machine_with_registers(uint64_t mask)
{
    const struct unwind_machine *const machines[] = {&machine_arm64, &machine_x86_64};
    for (size_t i = 0; i < COUNT_OF(machines); i++)
        if (!(unwind_register_mask(machines[i]) & ~mask))
            return machines[i];
    return NULL;
}

const struct unwind_machine *sampled_state_machine(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_REGS_USER ? machine_with_registers(attr->sample_regs_user) : NULL;
}

bool sampled_state_read(struct sampled_state *state, struct planner *planner, struct resolver *resolver,
                        const struct sample *sample)
{
    uint64_t address;
    if (sample->cpu_mode != PERF_RECORD_MISC_USER || sample->user_registers.abi != PERF_SAMPLE_REGS_ABI_64)
        return false;
    state->location = resolver_locate_ip(resolver, sample);
    struct binary *binary = location_binary(&resolver->machine->origin, state->location, &address);
    state->machine = machine_with_registers(sample->user_registers.mask);
    if (!binary || !state->machine || unwind_machine_of(binary_image(binary)) != state->machine ||
        !(state->plan = planner_plan(planner, binary, address)))
        return false;
    bool is_x86 = state->machine == &machine_x86_64;
    memset(state->registers, 0, sizeof state->registers);
    state->registers[REGISTER_LOAD_BIAS] = sample->ip - address;
    for (unsigned i = 0; i < (is_x86 ? X86_REGISTERS : GENERAL_REGISTERS); i++)
        if (!sample_register(&sample->user_registers, is_x86 ? x86_perf_numbers[i] : i, &state->registers[i]))
            return false;
    return true;
}
