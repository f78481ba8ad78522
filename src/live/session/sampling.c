#include "live/session/sampling.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernel/events/event_features.h"
#include "kernel/events/event_open.h"
#include "kernel/events/event_plan.h"
#include "kernel/events/sample_rate.h"
#include "kernel/proc.h"
#include "model/health/health.h"
#include "model/stacks/unwind.h"

enum {
    /* Stack copies shrink until a ring holds this many. The value was chosen by judgement, not measured. */
    FEWEST_SAMPLES_IN_RING = 32,
    /* A ring must also hold the samples of 10 ms, for which the recorder may have to wait for a CPU. */
    RING_FILLS_PER_SECOND = 100,
    /* Stack copies shrink no further than this. The value was chosen by judgement, not measured. */
    SMALLEST_CHOSEN_DUMP = 2048,
    /* Samples a second, where the rate is unknown. It is perf's default frequency. */
    GUESSED_RATE = 4000,
    GUESSED_TRACEPOINT_RATE = 100000, /* This is a guess at a busy tracepoint. */
};

/* An ordinary user cannot raise ulimit -l any further than perfglass already has. */
#define RAISE_LOCKED_MEMORY "Raise kernel.perf_event_mlock_kb, as perfglass doctor shows"

#if defined(__aarch64__)
#define NATIVE_MACHINE machine_arm64
#else
#define NATIVE_MACHINE machine_x86_64
#endif

void sampling_options_free(struct sampling_options *options)
{
    event_specs_free(&options->events);
    target_options_free(&options->target);
}

bool sampling_overwrites(const struct sampling_options *options, const struct event_spec *spec)
{
    return spec->overwrite ? spec->overwrite == CHOICE_YES : options->overwrite;
}

bool sampling_overwrites_time(const struct sampling_options *options)
{
    vector_each(spec, &options->events)
        if (sampling_overwrites(options, spec) && event_samples_by_time(&spec->attr))
            return true;
    return false;
}

bool sampling_unwinds(const struct sampling_options *options, const struct perf_event_attr *attr)
{
    /* The stack of a wait is not in its record, so it cannot be kept. */
    bool is_wait = options->wall && attr_is_dummy(attr);
    return attr->sample_type & PERF_SAMPLE_STACK_USER && (!options->keep_stacks || is_wait);
}

static bool configure_stacks(const struct sampling_options *options, struct event_spec *spec,
                             struct error *error)
{
    struct perf_event_attr *attr = &spec->attr;
    struct stack_choice choice = options->stacks;
    if (spec->call_graph && !stack_choice_parse(spec->call_graph, &choice, error))
        return false;
    /* A tracepoint can fire a million times a second, which is too often to copy stacks by default. */
    if (choice.method == STACKS_NONE || (spec->tracepoint && !options->stacks_chosen && !spec->call_graph))
        return true;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (choice.method == STACKS_UNWIND) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user |= unwind_register_mask(&NATIVE_MACHINE);
        attr->sample_stack_user = choice.size;
        /* The kernel's chain continues a stack beyond the copy. But perf would show its frames twice. */
        attr->exclude_callchain_user = options->keep_stacks;
    } else if (choice.method == STACKS_LBR) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                   PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES;
    } else {
        int64_t limit = kernel_setting("perf_event_max_stack", PERF_MAX_STACK_DEPTH);
        attr->sample_max_stack = (uint16_t)MIN(choice.size ?: MAX_STACK_UNWOUND - 1, limit);
        attr->sample_regs_user |= unwind_chain_register_mask(&NATIVE_MACHINE);
        attr->sample_type |= attr->sample_regs_user ? PERF_SAMPLE_REGS_USER : 0;
    }
    return true;
}

static bool configure_rate(const struct sampling_options *options, struct event_spec *spec, text_list *notes,
                           struct error *error)
{
    struct perf_event_attr *attr = &spec->attr;
    bool samples_every_hit = spec->tracepoint || attr->type == PERF_TYPE_BREAKPOINT;
    if (!attr->sample_period) {
        attr->freq = !options->period && (options->frequency || !samples_every_hit);
        uint64_t chosen = options->period ?: options->frequency;
        uint64_t usual = samples_every_hit ? 1 : options->default_frequency ?: DEFAULT_FREQUENCY;
        attr->sample_period = chosen ?: usual;
    }
    uint64_t limit = (uint64_t)sample_rate_limit();
    if (!attr->freq || attr->sample_freq <= limit)
        return true;
    if (attr->sample_freq != UINT64_MAX && options->has_strict_frequency) {
        error_set(error, "--strict-freq: %s Hz is above kernel.perf_event_max_sample_rate, which is %s",
                  GROUPED(attr->sample_freq), GROUPED(limit));
        return REMEDY(error, "Lower -F, or raise that setting.");
    }
    if (attr->sample_freq != UINT64_MAX)
        vector_push(
            notes,
            text_format("Sampling %s at %s Hz instead of %s: that is kernel.perf_event_max_sample_rate.",
                        spec->name, GROUPED(limit), GROUPED(attr->sample_freq)));
    attr->sample_freq = limit;
    return true;
}

/*
 * A timer fires exactly once a period, so a loop with that period would always be sampled at the same point.
 * With a period that differs by 2%, the samples move through the whole loop in 50 periods. That protects only
 * loops whose cycle is the requested period: one that is close to the new period can still be locked to it,
 * which model/health/aliasing.h detects where it can.
 *
 * The period is made shorter, because the sampling interrupt makes the loop's cycle longer and so could pull
 * it into step with a longer period. Only near the rate that the kernel throttles is it made longer.
 */
static uint64_t detuned_period(uint64_t frequency)
{
    uint64_t period = MAX(SECOND / frequency, SHORTEST_TIMER_PERIOD);
    uint64_t shortest = MAX(SECOND / (uint64_t)sample_rate_limit(), SHORTEST_TIMER_PERIOD);
    uint64_t change = period / 50 + clock_now() % (period / 200);
    return period - change >= shortest ? period - change : period + change;
}

/* The fields that also end every side-band record. They are the same for all events. */
static uint64_t identifying_fields(const struct sampling_options *options, const struct target *target)
{
    bool with_cpu =
        options->sample_cpu || target->system_wide || target->cpus_chosen || options->switch_events;
    vector_each(spec, &options->events)
        with_cpu |= spec->tracepoint != NULL;
    bool with_id = options->events.count > 1 || options->events.items[0].has_own_ring || options->wall;
    return PERF_SAMPLE_TID | PERF_SAMPLE_TIME | (with_cpu ? PERF_SAMPLE_CPU : 0) |
           (with_id ? PERF_SAMPLE_IDENTIFIER : 0);
}

static void configure_common(const struct sampling_options *options, const struct target *target,
                             struct perf_event_attr *attr)
{
    attr->sample_type |= identifying_fields(options, target);
    attr->sample_id_all = true;
    attr->inherit = target->inherit;
    attr->disabled = true;
    attr->enable_on_exec = target->is_command;
    attr->use_clockid = options->has_clock;
    attr->clockid = options->has_clock ? options->clock : 0;
    attr->read_format =
        PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID | READ_FORMAT_LOST;
}

bool sampling_allows_swaps(const struct target *target)
{
    /* Each new thread pays for the further event on every CPU. The limit was chosen by judgement. */
    enum { MOST_CPUS = 32 };
    return target->is_command && target->cpus.count <= MOST_CPUS;
}

struct perf_event_attr sampling_side_band_attr(const struct sampling_options *options,
                                               const struct target *target)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .sample_period = 1,
                                   .exclude_kernel = true,
                                   .exclude_hv = true,
                                   .mmap = true,
                                   .mmap2 = true,
                                   .comm = true,
                                   .comm_exec = true,
                                   .task = true,
                                   .ksymbol = true,
                                   .build_id = true};
    attr.mmap_data = sampling_maps_data(options);
    attr.context_switch = options->switch_events;
    configure_common(options, target, &attr);
    /* This turns the swap off: see own_contexts.h. */
    if (attr.inherit && !sampling_allows_swaps(target) && event_feature_exists(FEATURE_INHERITED_GROUP_READ))
        attr.sample_type |= PERF_SAMPLE_READ;
    return attr;
}

static void configure_fields(const struct sampling_options *options, struct event_spec *spec)
{
    struct perf_event_attr *attr = &spec->attr;
    attr->sample_type |= PERF_SAMPLE_IP | (attr->freq || spec->tracepoint ? PERF_SAMPLE_PERIOD : 0);
    /* With PERIOD in its samples, a software event would ignore its period and sample every time. */
    if (spec->tracepoint && !attr->freq && attr->sample_period > 1)
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
    attr->sample_type |= (spec->tracepoint ? PERF_SAMPLE_RAW : 0) |
                         (options->weights ? PERF_SAMPLE_WEIGHT : 0) |
                         (options->data_addresses ? PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC : 0) |
                         (options->physical_addresses ? PERF_SAMPLE_PHYS_ADDR : 0) |
                         (options->branch_filter ? PERF_SAMPLE_BRANCH_STACK : 0) |
                         (options->registers ? PERF_SAMPLE_REGS_USER : 0);
    attr->branch_sample_type = options->branch_filter;
    uint64_t registers = options->register_mask ?: unwind_register_mask(&NATIVE_MACHINE);
    attr->sample_regs_user = options->registers ? registers : 0;
    if (spec->most_precise)
        attr->precise_ip = 3;
}

static bool configure_event(const struct sampling_options *options, const struct target *target, size_t index,
                            text_list *notes, struct error *error)
{
    struct event_spec *spec = &options->events.items[index], *leader = &options->events.items[spec->leader];
    struct perf_event_attr *attr = &spec->attr;
    if (spec->has_own_ring && !options->aux_size)
        return FAIL_USAGE(error, "%s writes a hardware trace, which only perfglass record can store",
                          spec->name);
    if (spec->has_own_ring)
        attr->sample_period = 1;
    if (spec->given_up & GAVE_UP_CYCLES && !text_list_has(notes, concession_sentence(GAVE_UP_CYCLES)))
        vector_push(notes, text_copy(concession_sentence(GAVE_UP_CYCLES)));
    if (!configure_rate(options, spec, notes, error))
        return false;
    configure_fields(options, spec);
    configure_common(options, target, attr);
    attr->enable_on_exec &= !options->starts_disabled && spec == leader;
    attr->disabled = spec == leader;
    if (leader->leader_samples) {
        attr->sample_type |= PERF_SAMPLE_READ;
        attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID |
                            PERF_FORMAT_GROUP;
        if (spec != leader)
            attr->sample_period = attr->freq = 0;
    }
    if (spec->has_own_ring)
        return true;
    if (attr_is_clock(attr) && attr->freq)
        spec->timer_period = detuned_period(attr->sample_freq);
    if (!configure_stacks(options, spec, error))
        return false;
    attr->write_backward = sampling_overwrites(options, spec) && !sampling_unwinds(options, attr);
    if (attr->write_backward)
        attr->read_format &= ~(uint64_t)READ_FORMAT_LOST;
    return true;
}

bool sampling_configure(struct sampling_options *options, const struct target *target, text_list *notes,
                        struct error *error)
{
    if (options->frequency && options->period)
        return FAIL_USAGE(error, "-F and -c both set the rate: give one of them");
    if (!options->events.count) {
        bool has_pmu = event_is_available("cycles", false, true);
        options->default_event = has_pmu ? DEFAULT_CYCLES : DEFAULT_CLOCK;
        if (!event_specs_parse(has_pmu ? "cycles" : "cpu-clock", &options->events, error))
            return false;
    }
    if (!event_specs_restrict(&options->events, options->only_user, options->only_kernel, error))
        return false;
    vector_each(spec, &options->events)
        if (spec->tool)
            return FAIL_USAGE(error, "%s cannot be sampled; only stat measures it", spec->name);
    event_plan_for_sampling(&options->events, target);
    for (size_t i = 0; i < options->events.count; i++)
        if (!configure_event(options, target, i, notes, error))
            return false;
    return true;
}

uint64_t sampling_bytes_per_second(const struct perf_event_attr *attr)
{
    uint64_t period = event_time_per_sample(attr), size = 64;
    if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
        size += 8 * PERF_MAX_STACK_DEPTH;
    if (attr->sample_type & PERF_SAMPLE_STACK_USER)
        size = attr->sample_stack_user ?: LARGEST_STACK_DUMP;
    if (attr->sample_type & (PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_RAW))
        size += 256;
    if (attr->type == PERF_TYPE_TRACEPOINT && !attr->freq)
        return size * GUESSED_TRACEPOINT_RATE;
    if (attr->freq)
        return size * attr->sample_freq;
    return size * (period ? SECOND / period : GUESSED_RATE);
}

bool sampling_fit_ring(struct sampling_options *options, size_t ring_size, text_list *notes,
                       struct error *error)
{
    uint64_t bytes_per_second = 0;
    vector_each(spec, &options->events)
        if (event_time_per_sample(&spec->attr) && !spec->attr.write_backward)
            bytes_per_second += sampling_bytes_per_second(&spec->attr);
    uint32_t fitting = (uint32_t)MIN(ring_size / FEWEST_SAMPLES_IN_RING, LARGEST_STACK_DUMP);
    uint64_t samples_per_fill = bytes_per_second / LARGEST_STACK_DUMP / RING_FILLS_PER_SECOND;
    if (samples_per_fill > FEWEST_SAMPLES_IN_RING)
        fitting = (uint32_t)MIN(fitting, ring_size / samples_per_fill / sizeof(uint64_t) * sizeof(uint64_t));
    fitting = MAX(fitting, SMALLEST_CHOSEN_DUMP);
    bool shrunk = false;
    vector_each(spec, &options->events) {
        struct perf_event_attr *attr = &spec->attr;
        if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
            continue;
        shrunk |= !attr->sample_stack_user && fitting < LARGEST_STACK_DUMP;
        attr->sample_stack_user = attr->sample_stack_user ?: fitting;
        if (attr->sample_stack_user + 1024 > ring_size) {
            error_set(error, "a ring of %s bytes cannot hold one stack of %s bytes", GROUPED(ring_size),
                      GROUPED(attr->sample_stack_user));
            return REMEDY(error, "%s, or use a smaller --call-graph dwarf,BYTES or --call-graph fp.",
                          options->ring_size ? "Raise -m" : RAISE_LOCKED_MEMORY);
        }
    }
    if (shrunk)
        vector_push(notes, text_format("Copying %s bytes of each stack, as each CPU's ring has only %s "
                                       "bytes, so more stacks need the deeper read or are truncated. %s.",
                                       GROUPED(fitting), GROUPED(ring_size),
                                       options->ring_size ? "Raise -m" : RAISE_LOCKED_MEMORY));
    return true;
}

uint64_t sampling_clock_now(const struct sampling_options *options)
{
    return options->has_clock ? clock_read(options->clock) : event_clock_read();
}
