#include "analysis/sharing/sampled_state.h"

#include "model/stacks/unwind.h"
#include "model/tasks/object_file.h"

bool sampled_state_is_in_samples(const struct perf_event_attr *attr)
{
    uint64_t needed = unwind_register_mask(&machine_x86_64);
    return attr->sample_type & PERF_SAMPLE_REGS_USER && (attr->sample_regs_user & needed) == needed;
}

bool sampled_state_read(struct sampled_state *state, struct planner *planner, struct resolver *resolver,
                        const struct sample *sample)
{
    uint64_t address;
    if (sample->cpu_mode != PERF_RECORD_MISC_USER || sample->user_registers.abi != PERF_SAMPLE_REGS_ABI_64)
        return false;
    state->location = resolver_locate_ip(resolver, sample);
    struct binary *binary = location_binary(&resolver->machine->origin, state->location, &address);
    if (!binary || !(state->plan = planner_plan(planner, binary, address)))
        return false;
    state->registers[REGISTER_LOAD_BIAS] = sample->ip - address;
    for (size_t i = 0; i < GENERAL_REGISTERS; i++)
        if (!sample_register(&sample->user_registers, x86_perf_numbers[i], &state->registers[i]))
            return false;
    return true;
}
