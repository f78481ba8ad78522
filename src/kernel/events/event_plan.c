#include "kernel/events/event_plan.h"

#include "base/generic_events.h"
#include "base/text.h"
#include "kernel/events/event_features.h"
#include "kernel/events/event_open.h"
#include "kernel/events/pmu.h"

#include <errno.h>

/* The index after the last member of a group. */
static size_t group_end(const event_specs *specs, size_t leader)
{
    size_t end = leader + 1;
    while (end < specs->count && specs->items[end].leader == leader)
        end++;
    return end;
}

static bool runs_on_target(const struct event_spec *spec, const struct target *target)
{
    vector_each(cpu, &spec->cpus)
        if (int_vector_has(&target->cpus, *cpu))
            return true;
    return !spec->cpus.count;
}

/* Copies are found by name, so that those that the user wrote out, such as cpu_atom/cycles/, count too. */
static bool has_copy_on_target(const event_specs *specs, const struct event_spec *spec,
                               const struct target *target)
{
    AUTO_FREE char *name = event_name_without_core_pmu(spec->name);
    vector_each(other, specs) {
        AUTO_FREE char *other_name = event_name_without_core_pmu(other->name);
        if (text_equal(name, other_name) && runs_on_target(other, target))
            return true;
    }
    return false;
}

/* Whether the group is for a kind of core that the target lacks, and another group counts the same events. */
static bool is_spare_group(const event_specs *specs, size_t leader, const struct target *target)
{
    if (runs_on_target(&specs->items[leader], target))
        return false;
    for (size_t i = leader, end = group_end(specs, leader); i < end; i++)
        if (has_copy_on_target(specs, &specs->items[i], target))
            return true;
    return false;
}

static void remove_spare_groups(event_specs *specs, const struct target *target)
{
    for (size_t leader = 0; leader < specs->count;) {
        size_t end = group_end(specs, leader);
        if (is_spare_group(specs, leader, target)) {
            while (end > leader)
                event_specs_remove(specs, --end);
        }
        leader = end;
    }
}

void event_plan_for_counting(event_specs *specs, const struct target *target)
{
    if (target->cpus_chosen)
        remove_spare_groups(specs, target);
    vector_each(spec, specs) {
        /*
         * Without the PMU's type, the kernel gives a generic event to the PMU of the CPU that it is opened
         * on.
         */
        if (attr_extended_type(&spec->attr) && !event_extended_type_works(&spec->attr)) {
            spec->attr.config &= PERF_HW_EVENT_MASK;
            spec->needs_cpu = true;
        }
    }
}

static bool is_cycles(const struct event_spec *spec)
{
    return spec->attr.type == PERF_TYPE_HARDWARE && spec->attr.config == PERF_COUNT_HW_CPU_CYCLES &&
           !spec->pmu;
}

static void replace_missing_cycles(event_specs *specs)
{
    vector_each(spec, specs)
        if (is_cycles(spec) && !event_is_available("cycles", false, true) && errno_is_unsupported(errno))
            event_spec_replace_by_clock(spec);
}

/*
 * An event that is given by its PMU's own codes may be unable to sample, as msr/tsc/ and the topdown events
 * are.
 */
static bool members_can_sample(const event_specs *specs, size_t leader)
{
    for (size_t i = leader + 1, end = group_end(specs, leader); i < end; i++)
        if (specs->items[i].attr.type >= PERF_TYPE_MAX || specs->items[i].attr.type == PERF_TYPE_RAW)
            return false;
    return true;
}

/*
 * Before Linux 6.12, a group with :S cannot be inherited. A profile without new threads and children would be
 * wrong, while one in which each member samples by itself is only noisier. So :S is dropped.
 */
static void keep_groups_inheritable(event_specs *specs)
{
    for (size_t i = 0; i < specs->count; i = group_end(specs, i)) {
        struct event_spec *leader = &specs->items[i];
        if (leader->leader_samples && members_can_sample(specs, i) &&
            !event_feature_exists(FEATURE_INHERITED_GROUP_READ)) {
            leader->leader_samples = false;
            leader->given_up |= GAVE_UP_GROUP_READ;
        }
    }
}

static bool is_core_event(const struct event_spec *spec)
{
    return attr_is_generic_hardware(&spec->attr) || spec->attr.type == PERF_TYPE_RAW;
}

/* On AMD, a precise event is IBS, which is a PMU of its own and cannot share a group with the core's. */
static void keep_groups_off_ibs(event_specs *specs)
{
    for (size_t leader = 0, end; leader < specs->count; leader = end) {
        size_t core_events = 0;
        end = group_end(specs, leader);
        for (size_t i = leader; i < end; i++)
            core_events += is_core_event(&specs->items[i]);
        for (struct event_spec *spec = specs->items + leader; core_events > 1 && spec < specs->items + end;
             spec++) {
            if (spec->most_precise && is_core_event(spec)) {
                spec->most_precise = false;
                spec->given_up |= GAVE_UP_PRECISION;
            }
        }
    }
}

void event_plan_for_sampling(event_specs *specs, const struct target *target)
{
    event_plan_for_counting(specs, target);
    replace_missing_cycles(specs);
    if (pmu_type("ibs_op") >= 0)
        keep_groups_off_ibs(specs);
    if (target->inherit)
        keep_groups_inheritable(specs);
}
