#include "analysis/sharing/stop.h"

#include "model/stacks/unwind.h"
#include "model/tasks/object_file.h"

bool stop_is_in_samples(const struct perf_event_attr *attr)
{
    uint64_t needed = unwind_register_mask(&machine_x86_64);
    return attr->sample_type & PERF_SAMPLE_REGS_USER && (attr->sample_regs_user & needed) == needed;
}

bool stop_read(struct stop *stop, struct planner *planner, struct resolver *resolver,
               const struct sample *sample)
{
    uint64_t address;
    if (sample->cpu_mode != PERF_RECORD_MISC_USER || sample->user_registers.abi != PERF_SAMPLE_REGS_ABI_64)
        return false;
    stop->location = resolver_locate_ip(resolver, sample);
    struct binary *binary = location_binary(&resolver->machine->origin, stop->location, &address);
    if (!binary || !(stop->plan = planner_plan(planner, binary, address)))
        return false;
    stop->registers[REGISTER_LOAD_BIAS] = sample->ip - address;
    for (size_t i = 0; i < GENERAL_REGISTERS; i++)
        if (!sample_register(&sample->user_registers, x86_perf_numbers[i], &stop->registers[i]))
            return false;
    return true;
}
