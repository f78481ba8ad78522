#include "kernel/events/counters.h"

#include "kernel/events/event_features.h"
#include "kernel/events/event_plan.h"
#include "kernel/events/refusal.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

/*
 * The residency event is read just after the others, so a time derived from it is slightly off.
 * Multiplexing takes far more than this: at least one ninth of the time, on a PMU with eight counters.
 */
#define RESIDENCY_TOLERANCE 0.01

bool counter_may_count_on(const struct event_spec *spec, int cpu)
{
    return !spec->cpus.count || int_vector_has(&spec->cpus, cpu);
}

bool counters_has_cpu_without(const struct counters *counters, const struct event_spec *spec)
{
    vector_each(cpu, &counters->target->cpus)
        if (!counter_may_count_on(spec, *cpu))
            return true;
    return false;
}

struct opening {
    const struct target *target;
    bool by_cpu, from_exec;
    const struct counter *leader; /* The leader of the event's group, or NULL if it is the leader. */
    int failed_tid;
};

static void configure(struct perf_event_attr *attr, const struct opening *opening)
{
    attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr->sample_period = attr->freq = 0;
    attr->disabled = true;
    attr->inherit = opening->target->inherit;
    attr->enable_on_exec = opening->from_exec;
}

/*
 * Opens the event on every thread, and on every CPU if `by_cpu` is set. Returns the errno of a failure, or 0.
 */
static int open_parts(struct counter *counter, struct event_spec *spec, struct opening *opening)
{
    const struct target *target = opening->target;
    bool has_leader = opening->leader && opening->leader->state == COUNTER_OPEN, has_cpu = false;
    configure(&spec->attr, opening);
    vector_each(thread, &target->threads) {
        for (size_t i = 0; i < (opening->by_cpu ? target->cpus.count : 1); i++) {
            int cpu = opening->by_cpu ? target->cpus.items[i] : -1, descriptor = -1;
            int group = has_leader ? opening->leader->parts.items[counter->parts.count].descriptor : -1;
            if (!opening->by_cpu || counter_may_count_on(spec, cpu)) {
                has_cpu = true;
                descriptor = event_spec_open(spec, target, thread->tid, cpu, group);
                opening->failed_tid = thread->tid;
                if (descriptor < 0 && errno != ESRCH)
                    return errno;
            }
            vector_push(&counter->parts, (struct counter_part){.descriptor = descriptor});
        }
    }
    return has_cpu ? 0 : ENODEV;
}

static void close_parts(struct counter *counter)
{
    vector_each(part, &counter->parts)
        descriptor_close(&part->descriptor);
    vector_free(&counter->parts);
}

/* Only a group that has a hardware event can be multiplexed. */
static bool can_be_multiplexed(const struct counters *counters, size_t leader)
{
    for (size_t i = leader; i < counters->list.count && counters->list.items[i].spec->leader == leader; i++) {
        uint32_t type = counters->list.items[i].spec->attr.type;
        if (type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT && type != PERF_TYPE_BREAKPOINT)
            return true;
    }
    return false;
}

static bool open_residency(struct counters *counters, bool from_exec, struct error *error)
{
    const struct target *target = counters->target;
    bool is_needed = false;
    vector_each(counter, &counters->list)
        is_needed |= can_be_multiplexed(counters, counter->spec->leader) && counter->state == COUNTER_OPEN &&
                     (counters->by_cpu || counters_has_cpu_without(counters, counter->spec));
    if (target->system_wide || !is_needed)
        return true;
    struct event_spec spec = {.attr = {.type = PERF_TYPE_SOFTWARE,
                                       .config = PERF_COUNT_SW_DUMMY,
                                       .exclude_kernel = true,
                                       .exclude_hv = true},
                              .name = "dummy"};
    struct opening opening = {.target = target, .by_cpu = true, .from_exec = from_exec};
    int cause = open_parts(&counters->residency, &spec, &opening);
    return !cause || event_explain_failure(&spec, target, opening.failed_tid, cause, error);
}

bool counters_open(struct counters *counters, event_specs *specs, const struct target *target, bool from_exec,
                   struct error *error)
{
    event_plan_for_counting(specs, target);
    counters->target = target;
    counters->by_cpu = target->system_wide || target->cpus_chosen;
    vector_each(spec, specs)
        counters->by_cpu |= spec->needs_cpu && counters_has_cpu_without(counters, spec);
    vector_extend(&counters->list, specs->count);
    for (size_t i = 0; i < specs->count; i++) {
        struct event_spec *spec = &specs->items[i];
        struct counter *counter = &counters->list.items[i];
        struct opening opening = {.target = target,
                                  .by_cpu = counters->by_cpu,
                                  .from_exec = from_exec,
                                  .leader = spec->leader != i ? &counters->list.items[spec->leader] : NULL};
        counter->spec = spec;
        int cause = open_parts(counter, spec, &opening);
        if (!cause)
            continue;
        close_parts(counter);
        bool is_forbidden = errno_is_permission(cause);
        if (!is_forbidden && !errno_is_unsupported(cause))
            return event_explain_failure(spec, target, opening.failed_tid, cause, error);
        counter->state = is_forbidden ? COUNTER_FORBIDDEN : COUNTER_UNSUPPORTED;
        if (is_forbidden && !*counters->first_forbidden.message)
            event_explain_failure(spec, target, opening.failed_tid, cause, &counters->first_forbidden);
        if (i == 0)
            event_explain_failure(spec, target, opening.failed_tid, cause, &counters->first_refusal);
    }
    return open_residency(counters, from_exec, error);
}

static const struct counter *first_open(const struct counters *counters)
{
    vector_each(counter, &counters->list)
        if (counter->state == COUNTER_OPEN)
            return counter;
    return NULL;
}

bool counters_any_open(const struct counters *counters)
{
    return first_open(counters);
}

static void enable_parts(const struct counter *counter, bool enabled)
{
    vector_each(part, &counter->parts)
        if (part->descriptor >= 0)
            ioctl(part->descriptor, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/*
 * A group counts while its leader does. So that all members cover the same time, it starts last and stops
 * first.
 */
void counters_enable(const struct counters *counters, bool enabled)
{
    size_t count = counters->list.count;
    for (size_t i = 0; i < count; i++)
        enable_parts(&counters->list.items[enabled ? count - 1 - i : i], enabled);
    enable_parts(&counters->residency, enabled);
}

size_t counters_parts_per_thread(const struct counters *counters)
{
    return counters->by_cpu ? counters->target->cpus.count : 1;
}

static void read_parts(struct counter *counter)
{
    vector_each(part, &counter->parts) {
        struct counter_reading reading;
        part->previous = part->latest;
        if (part->descriptor >= 0 && read(part->descriptor, &reading, sizeof reading) == sizeof reading)
            part->latest = reading;
    }
}

void counters_read(struct counters *counters)
{
    vector_each(counter, &counters->list)
        read_parts(counter);
    read_parts(&counters->residency);
}

uint64_t counters_enabled_time(const struct counters *counters)
{
    const struct counter *counter = first_open(counters);
    /* Each of a thread's parts is enabled wherever the thread runs. */
    size_t per_thread = counters_parts_per_thread(counters);
    uint64_t sum = 0, longest = 0;
    for (size_t i = 0; counter && i < counter->parts.count; i++) {
        struct counter_reading reading;
        int descriptor = counter->parts.items[i].descriptor;
        if (descriptor >= 0 && read(descriptor, &reading, sizeof reading) == sizeof reading)
            longest = MAX(longest, reading.enabled);
        if ((i + 1) % per_thread == 0) {
            sum += longest;
            longest = 0;
        }
    }
    return sum;
}

static struct counter_reading growth_of(const struct counter_part *part, enum counter_span span)
{
    struct counter_reading from = span == SINCE_START ? (struct counter_reading){0} : part->previous;
    return (struct counter_reading){.value = subtract_saturating(part->latest.value, from.value),
                                    .enabled = subtract_saturating(part->latest.enabled, from.enabled),
                                    .running = subtract_saturating(part->latest.running, from.running)};
}

/* The fraction of its time that the thread of one part spent on the CPUs where that part can count. */
static double resident_share(const struct counters *counters, const struct event_spec *spec, size_t part,
                             enum counter_span span)
{
    const int_vector *cpus = &counters->target->cpus;
    size_t first = counters->by_cpu ? part : part * cpus->count, count = counters->by_cpu ? 1 : cpus->count;
    double share = 0;
    for (size_t i = first; i < first + count; i++) {
        struct counter_reading time = growth_of(&counters->residency.parts.items[i], span);
        if (time.enabled && counter_may_count_on(spec, cpus->items[i % cpus->count]))
            share += (double)time.running / (double)time.enabled;
    }
    return MIN(share, 1.0);
}

void counters_add_amount(const struct counters *counters, size_t index, const int_vector *parts,
                         enum counter_span span, struct counter_amount *sum)
{
    const struct counter *counter = &counters->list.items[index];
    const struct event_spec *spec = counter->spec;
    if (counter->state != COUNTER_OPEN)
        return;
    bool is_multiplexable = can_be_multiplexed(counters, spec->leader);
    bool is_confined =
        counters->residency.parts.count && (counters->by_cpu || counters_has_cpu_without(counters, spec));
    vector_each(part, parts) {
        struct counter_reading growth = growth_of(&counter->parts.items[*part], span);
        if (!is_multiplexable)
            growth.enabled = growth.running;
        else if (is_confined)
            growth.enabled =
                (uint64_t)((double)growth.enabled * resident_share(counters, spec, (size_t)*part, span));
        growth.enabled = MAX(growth.enabled, growth.running);
        double value = (double)growth.value * spec->scale;
        sum->counted += value;
        sum->scaled += growth.running ? value * (double)growth.enabled / (double)growth.running : value;
        sum->enabled += growth.enabled;
        sum->running += growth.running;
        sum->never_ran += growth.running ? 0 : growth.enabled;
    }
    sum->uses_residency |= is_confined;
}

double counter_amount_estimate(struct counter_amount *amount)
{
    double tolerance = amount->uses_residency ? RESIDENCY_TOLERANCE : 0;
    if ((double)amount->running >= (double)amount->enabled * (1 - tolerance))
        amount->enabled = amount->running;
    if (amount->enabled == amount->running || !amount->running)
        return amount->counted;
    /* The parts that never got a counter are assumed to have counted at the rate of the others. */
    return amount->scaled * (double)amount->enabled / (double)(amount->enabled - amount->never_ran);
}

void counters_close(struct counters *counters)
{
    vector_each(counter, &counters->list)
        close_parts(counter);
    vector_free(&counters->list);
    close_parts(&counters->residency);
}
