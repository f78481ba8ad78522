#include "analysis/listing/trace_lister.h"

void trace_lister_free(struct trace_lister *lister)
{
    pt_stacks_free(&lister->stacks);
}

struct location trace_lister_locate(const struct trace_lister *lister, const struct pt_block *block,
                                    unsigned index, uint64_t address)
{
    if (block)
        return block_location(block, index);
    return (struct location){.object = lister->samples->resolver->machine->nowhere, .offset = address};
}

bool trace_lister_fill_stack(struct trace_lister *lister, const struct synthetic_sample *sample)
{
    struct stack *stack = &lister->samples->resolver->stack;
    bool has_stack = trace_lister_has_stack(lister, sample);
    pt_thread_walk(has_stack ? lister->thread : &(struct pt_thread){0}, sample->address,
                   trace_lister_locate(lister, sample->event->block, sample->index, sample->address), stack);
    uint64_t most = lister->synthesis->itrace->stack_size ?: DEEPEST_STACK;
    bool is_truncated = has_stack && stack->ending == STACK_CUT && stack->count < most;
    stack->count = (uint32_t)MIN(stack->count, most);
    return is_truncated;
}

static void update_sample(struct trace_lister *lister, const struct synthetic_sample *synthetic)
{
    const struct sample_filter *filter = lister->samples->options.filter;
    struct resolver *resolver = lister->samples->resolver;
    struct sample *sample = &lister->sample;
    sample->event = &lister->synthesis->events[synthetic->kind];
    sample->time = synthetic->event->time;
    sample->period = synthetic->period;
    bool in_kernel = (synthetic->address ?: synthetic->event->to) >> 63;
    sample->cpu_mode = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    resolver_enter(resolver, sample->pid, sample->tid,
                   pt_trace_order_time(lister->synthesis->trace, sample->time));
    lister->sample_passes = !filter || sample_filter_passes(filter, sample, resolver->task.name);
    lister->sample_changed = true;
}

/* A branch passes if the function at either end does. */
static bool passes_function(const struct sample_filter *filter, const struct synthetic_sample *sample)
{
    const struct pt_event *event = sample->event;
    return (!filter->symbols.count && !filter->dsos.count) ||
           (event->block && sample_filter_passes_function(filter, event->block->function)) ||
           (sample->kind == SYNTHETIC_BRANCHES && event->target &&
            sample_filter_passes_function(filter, event->target->function));
}

ALWAYS_INLINE void list_sample(struct trace_lister *lister, const struct synthetic_sample *synthetic,
                               synthetic_callback *callback, void *context)
{
    const struct sample *last = &lister->sample;
    if (last->time != synthetic->event->time || last->event != &lister->synthesis->events[synthetic->kind] ||
        last->period != synthetic->period || lister->synthesis->needs_cpu_mode)
        update_sample(lister, synthetic);
    const struct sample_filter *filter = lister->samples->options.filter;
    if (UNLIKELY(filter) && (!lister->sample_passes || !passes_function(filter, synthetic)))
        return;
    lister->samples->tally.samples++;
    callback(context, synthetic);
}

static void list_instructions(struct trace_lister *lister, const struct pt_event *event,
                              struct pt_sampler *sampler, synthetic_callback *callback, void *context)
{
    struct pt_picks picks = pt_sampler_take(sampler, event);
    struct synthetic_sample sample = {.event = event, .kind = SYNTHETIC_INSTRUCTIONS};
    for (uint64_t i = 0; i < picks.count; i++) {
        sample.index = pt_event_first(event) + (unsigned)(picks.first + i * sampler->period);
        sample.address = pt_event_address(event, sample.index);
        sample.period = i ? sampler->period : picks.first_weight;
        list_sample(lister, &sample, callback, context);
    }
}

/* Lists a PTWRITE payload, the start or end of a transaction, or a change of the CPU's frequency. */
static void list_payload(struct trace_lister *lister, const struct pt_event *event,
                         struct listing_state *state, synthetic_callback *callback, void *context)
{
    const struct itrace_options *itrace = lister->synthesis->itrace;
    struct synthetic_sample sample = {
        .event = event, .kind = SYNTHETIC_WRITE, .address = event->ip, .period = 1};
    bool is_wanted = itrace->writes;
    if (event->kind == PT_FREQUENCY) {
        sample.kind = SYNTHETIC_FREQUENCY;
        is_wanted = itrace->frequencies && event->to != state->ratio;
        state->ratio = event->to;
    } else if (event->kind == PT_TRANSACTION) {
        sample.kind = SYNTHETIC_TRANSACTIONS;
        is_wanted = itrace->transactions;
    }
    if (is_wanted)
        list_sample(lister, &sample, callback, context);
}

void trace_lister_take(struct trace_lister *lister, const struct pt_slice *slice, struct listing_state state,
                       synthetic_callback *on_sample, trace_error_callback *on_error, void *context)
{
    const struct synthesis *synthesis = lister->synthesis;
    const struct itrace_options *itrace = synthesis->itrace;
    const struct sample_filter *filter = lister->samples->options.filter;
    const bool wants_all_branches = itrace->branches && !itrace->calls && !itrace->returns;
    lister->sample.event = NULL;
    lister->sample.pid = slice->pid;
    lister->sample.tid = slice->tid;
    lister->sample.cpu = slice->cpu;
    struct pt_thread *thread = lister->thread =
        synthesis->needs_stacks ? pt_stacks_thread(&lister->stacks, synthesis->trace, slice) : NULL;
    for (const struct pt_event *event = slice->first; event < slice->end; event++) {
        if (thread)
            pt_stacks_locate(&lister->stacks, thread, event);
        if (itrace->instructions)
            list_instructions(lister, event, &state.sampler, on_sample, context);
        if (event->kind == PT_BRANCH) {
            if (wants_all_branches || itrace_wants_branch(itrace, event))
                list_sample(lister,
                            &(struct synthetic_sample){.event = event,
                                                       .kind = SYNTHETIC_BRANCHES,
                                                       .index = event->last,
                                                       .address = event->ip,
                                                       .period = 1},
                            on_sample, context);
        } else if (event->kind == PT_WRITE || event->kind == PT_FREQUENCY || event->kind == PT_TRANSACTION) {
            list_payload(lister, event, &state, on_sample, context);
        } else if (event->kind == PT_ERROR && itrace->errors &&
                   (!filter || sample_filter_passes_time(filter, event->time))) {
            on_error(context, slice, event);
        }
        if (thread)
            pt_stacks_follow(&lister->stacks, thread, event);
    }
}
