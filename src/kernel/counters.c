#include "kernel/counters.h"

#include "kernel/refusal.h"

#include <errno.h>
#include <unistd.h>

/* Returns errno of the failure, or 0. */
static int open_counter(struct counter *counter, struct event_spec *spec, const struct counter *leader,
                        const struct target *target, int *failed_tid)
{
    bool by_cpu = target->system_wide || target->cpus_chosen;
    vector_each(thread, &target->threads) {
        for (size_t i = 0; i < (by_cpu ? target->cpus.count : 1); i++) {
            int cpu = by_cpu ? target->cpus.items[i] : -1, descriptor = -1;
            size_t slot = counter->descriptors.count;
            int group = leader && leader->state == COUNTER_OPEN ? leader->descriptors.items[slot] : -1;
            if (!by_cpu || !spec->cpus.count || int_vector_has(&spec->cpus, cpu)) {
                descriptor = event_spec_open(spec, target, thread->tid, cpu, group);
                *failed_tid = thread->tid;
                if (descriptor < 0 && errno != ESRCH)
                    return errno;
            }
            vector_push(&counter->descriptors, descriptor);
        }
    }
    vector_extend(&counter->last, counter->descriptors.count);
    return 0;
}

bool counters_open(struct counters *counters, event_specs *specs, const struct target *target,
                   struct error *error)
{
    bool any_open = false, any_forbidden = false;
    vector_extend(&counters->list, specs->count);
    for (size_t i = 0; i < specs->count; i++) {
        struct event_spec *spec = &specs->items[i];
        struct counter *counter = &counters->list.items[i];
        spec->attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        spec->attr.sample_period = spec->attr.freq = 0;
        spec->attr.disabled = true;
        spec->attr.inherit = target->inherit;
        spec->attr.enable_on_exec = target->is_command;
        counter->scales = target->system_wide || (!target->cpus_chosen && !spec->cpus.count);
        int tid = 0, cause = open_counter(counter, spec,
                                          spec->leader != i ? &counters->list.items[spec->leader] : NULL,
                                          target, &tid);
        if (cause && !errno_is_permission(cause) && !errno_is_unsupported(cause))
            return event_explain_failure(spec, target, tid, cause, error);
        counter->state = !cause                       ? COUNTER_OPEN
                         : errno_is_permission(cause) ? COUNTER_FORBIDDEN
                                                      : COUNTER_UNSUPPORTED;
        if (counter->state == COUNTER_FORBIDDEN && !any_forbidden)
            event_explain_failure(spec, target, tid, cause, error);
        any_open |= counter->state == COUNTER_OPEN;
        any_forbidden |= counter->state == COUNTER_FORBIDDEN;
    }
    /* An event that only the kernel raises can be forbidden while the target as such is not. */
    return any_open || !any_forbidden || target->is_command;
}

void counters_enable(const struct counters *counters)
{
    vector_each(counter, &counters->list)
        descriptors_enable(&counter->descriptors, true);
}

struct counter_growth counter_read(struct counter *counter)
{
    struct counter_growth sum = {0};
    for (size_t i = 0; i < counter->last.count; i++) {
        struct counter_reading now, *last = &counter->last.items[i];
        if (read(counter->descriptors.items[i], &now, sizeof now) != sizeof now)
            continue;
        uint64_t enabled = now.enabled - last->enabled, running = now.running - last->running;
        sum.value += (double)(now.value - last->value) *
                     (running && counter->scales ? (double)enabled / (double)running : 1);
        sum.enabled += counter->scales ? enabled : running;
        sum.running += running;
        *last = now;
    }
    return sum;
}

void counters_close(struct counters *counters)
{
    vector_each(counter, &counters->list) {
        descriptors_close(&counter->descriptors);
        vector_free(&counter->last);
    }
    vector_free(&counters->list);
}
