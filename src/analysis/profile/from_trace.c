#include "analysis/profile/from_trace.h"

#include "trace/pt/stacks.h"

/* What a node of the tree stands for: a location in the code or, for a top node, a task. */
struct label {
    struct location location;
    int32_t pid, tid, cpu;
    uint64_t time;
    bool cut;
};

struct counting {
    struct pt_trace *trace;
    const struct profile_options *options;
    struct collector *collector;
    bool by_instruction;
    struct pt_stacks stacks;
    struct pt_sampler *samplers; /* by queue */
    struct call_tree tree;
    VECTOR(struct label) labels;
    struct map label_ids;       /* plus one */
    u32_vector function_labels; /* by function id, plus one */
    struct time_bucket_counter time_buckets;
    /* Maps a thread to the label, plus one, of the top node below which its frames' cached nodes lie. */
    struct map tops;
};

static uint32_t label_for(struct counting *counting, uint64_t first, uint64_t second,
                          const struct label *label)
{
    struct map_entry *entry = map_put(&counting->label_ids, first, second);
    if (!entry->value) {
        vector_push(&counting->labels, *label);
        entry->value = counting->labels.count;
    }
    return (uint32_t)entry->value - 1;
}

static uint32_t label_of_place(struct counting *counting, struct location location)
{
    return label_for(counting, (uintptr_t)location.object, location.offset,
                     &(struct label){.location = location});
}

ALWAYS_INLINE uint32_t label_of_function(struct counting *counting, const struct pt_block *block)
{
    vector_extend(&counting->function_labels, block->function->id + 1);
    uint32_t *label = &counting->function_labels.items[block->function->id];
    return (*label = *label ?: label_of_place(counting, block->location) + 1) - 1;
}

/* The key is an odd number, so it cannot equal the object address that is the key of a location. */
static uint32_t label_of_task(struct counting *counting, const struct pt_slice *slice, uint64_t time,
                              bool cut)
{
    uint32_t cpu = counting->options->context_fields & BY_CPU ? (uint16_t)slice->cpu : 0;
    return label_for(
        counting, (uint64_t)(uint32_t)slice->tid << 32 | cpu << 2 | cut << 1 | 1,
        (uintptr_t)counting->collector->resolver->task.name,
        &(struct label){.pid = slice->pid, .tid = slice->tid, .cpu = slice->cpu, .time = time, .cut = cut});
}

/*
 * Returns the node of the current frame's callers. Each frame caches that node in `user`, so only new frames
 * need a look-up.
 */
static uint32_t node_of_callers(struct counting *counting, struct pt_thread *thread, const uint32_t tops[2])
{
    struct pt_frame *frames = thread->frames.items;
    size_t known = thread->frames.count;
    while (known && !frames[known - 1].user)
        known--;
    if (!known)
        frames[known++].user = call_tree_child(&counting->tree, 0, tops[pt_thread_is_cut(thread)]);
    for (; known < thread->frames.count; known++) {
        const struct pt_frame *caller = &frames[known - 1];
        frames[known].user =
            !caller->block || !caller->call.object || counting->options->leaf_only
                ? caller->user
                : call_tree_child(&counting->tree, caller->user,
                                  counting->by_instruction ? label_of_place(counting, caller->call)
                                                           : label_of_function(counting, caller->block));
    }
    return vector_last(&thread->frames)->user;
}

ALWAYS_INLINE void add_weight(struct counting *counting, uint32_t callers, uint32_t label, uint64_t time,
                              struct weight weight)
{
    uint32_t node = call_tree_child(&counting->tree, callers, label);
    weight_add(&counting->tree.nodes.items[node].self, weight);
    if (UNLIKELY(counting->time_buckets.slice))
        time_bucket_counter_add(&counting->time_buckets, time, node, 0, weight);
}

static void add_picks(struct counting *counting, uint32_t callers, const struct pt_event *event,
                      struct pt_picks picks, uint64_t period)
{
    if (!counting->by_instruction)
        return add_weight(counting, callers, label_of_function(counting, event->block), event->time,
                          (struct weight){.samples = picks.count,
                                          .period = picks.first_weight + (picks.count - 1) * period});
    for (uint64_t i = 0; i < picks.count; i++) {
        struct location location =
            block_location(event->block, pt_event_first(event) + (unsigned)(picks.first + i * period));
        add_weight(counting, callers, label_of_place(counting, location), event->time,
                   (struct weight){.samples = 1, .period = i ? period : picks.first_weight});
    }
}

/*
 * Sets `tops` to the task's labels for complete and for truncated stacks. Returns whether the task passes the
 * filter.
 */
static bool enter_task(struct counting *counting, const struct pt_slice *slice, struct pt_thread *thread,
                       uint32_t tops[2])
{
    struct resolver *resolver = counting->collector->resolver;
    uint64_t time = pt_trace_order_time(counting->trace, slice->end[-1].time);
    resolver_enter(resolver, slice->pid, slice->tid, time);
    for (int cut = 0; cut < 2; cut++)
        tops[cut] = label_of_task(counting, slice, time, cut);
    struct map_entry *last = map_put(&counting->tops, (uintptr_t)thread, 0);
    for (size_t i = 0; last->value != tops[0] + 1 && i < thread->frames.count; i++)
        thread->frames.items[i].user = 0;
    last->value = tops[0] + 1;
    const struct sample_filter *filter = counting->options->filter;
    return !filter || sample_filter_passes_task(filter, slice->pid, slice->tid, resolver->task.name);
}

static void count_slice(struct counting *counting, const struct pt_slice *slice)
{
    struct pt_thread *thread = pt_stacks_thread(&counting->stacks, counting->trace, slice);
    struct pt_sampler *sampler = &counting->samplers[slice->queue];
    const struct sample_filter *filter = counting->options->filter;
    uint32_t tops[2];
    bool wanted = enter_task(counting, slice, thread, tops);
    for (const struct pt_event *event = slice->first; event < slice->end; event++) {
        pt_stacks_locate(&counting->stacks, thread, event);
        struct pt_picks picks = pt_sampler_take(sampler, event);
        if (picks.count && wanted && (!filter || sample_filter_passes_time(filter, event->time)))
            add_picks(counting, vector_last(&thread->frames)->user ?: node_of_callers(counting, thread, tops),
                      event, picks, sampler->period);
        pt_stacks_follow(&counting->stacks, thread, event);
    }
}

/* Hands one stack to the collector, and counts it by its weight in `tally`. */
static void collect(struct counting *counting, const struct event *event, uint32_t node, uint64_t time,
                    struct weight weight, struct sample_tally *tally)
{
    struct resolver *resolver = counting->collector->resolver;
    const struct node *nodes = counting->tree.nodes.items;
    struct stack *stack = &resolver->stack;
    stack->count = stack->kernel_count = 0;
    stack->ending = STACK_WHOLE;
    for (; nodes[node].parent; node = nodes[node].parent)
        stack_push(stack, 0, counting->labels.items[nodes[node].label].location);
    const struct label *task = &counting->labels.items[nodes[node].label];
    stack->ending = task->cut ? STACK_CUT : stack->ending;
    resolver_enter(resolver, task->pid, task->tid, task->time);
    collector_add_walked(
        counting->collector,
        &(struct sample){.event = event, .time = time, .pid = task->pid, .tid = task->tid, .cpu = task->cpu},
        weight);
    const struct function *leaf = namer_function(&counting->collector->namer, stack->locations[0]);
    tally->samples += weight.samples;
    sample_tally_add_many(tally, leaf, stack->ending == STACK_CUT, weight.samples);
}

static void drain(struct counting *counting, struct profile *profile, struct sample_tally *tally)
{
    struct event event = {.name = "instructions", .attr.sample_type = PERF_SAMPLE_CALLCHAIN}, *list = &event;
    vector_each(bucket, &counting->time_buckets.list)
        collect(counting, &event, bucket->node, bucket->time, bucket->weight, tally);
    for (uint32_t node = 1; !counting->time_buckets.slice && node < counting->tree.nodes.count; node++)
        if (counting->tree.nodes.items[node].self.samples)
            collect(counting, &event, node, 0, counting->tree.nodes.items[node].self, tally);
    AUTO_FREE uint32_t *numbers =
        profile_add_events(profile, &(struct events){.list = {.items = &list, .count = 1}});
    profile->events.items[numbers[0]].has_stacks = true;
    const char *host = counting->trace->recording->file.features.hostname ?: "";
    collector_drain(counting->collector, profile, numbers,
                    counting->options->context_fields & BY_HOST ? host : NULL);
}

/* Stacks in a trace are truncated for another reason than sampled ones, so they get a note of their own. */
static struct health assess(const struct counting *counting, const struct pt_reader *reader,
                            struct sample_tally *tally)
{
    uint64_t cut = tally->cut_stacks;
    tally->cut_stacks = 0;
    struct health health =
        health_assess(&(struct health_facts){.machine = counting->trace->recording->machine,
                                             .events = &(struct events){0},
                                             .records = &(struct record_tally){0},
                                             .samples = tally,
                                             .account = &(struct account){.totals = {0}}});
    health.cut_stacks = cut;
    if (cut)
        health_add_note(
            &health,
            "%.1f%% of the instructions have a stack that ends in [cut]: their outer calls came before "
            "the trace began or resumed.",
            percent_of((double)cut, (double)tally->samples));
    if (!counting->trace->has_branches)
        health_add_note(
            &health,
            "The trace was recorded with branch=0, so it holds no instructions. Try script --itrace=w.");
    pt_reader_add_notes(reader, &health);
    return health;
}

static void counting_free(struct counting *counting)
{
    collector_free(counting->collector);
    pt_stacks_free(&counting->stacks);
    free(counting->samplers);
    call_tree_free(&counting->tree);
    vector_free(&counting->labels);
    map_free(&counting->label_ids);
    vector_free(&counting->function_labels);
    vector_free(&counting->time_buckets.list);
    map_free(&counting->tops);
}

void profile_add_trace(struct profile *profile, struct pt_trace *trace, const struct itrace_options *itrace,
                       const struct profile_options *options, const char *label)
{
    struct profile_options own = *options;
    if (own.time_slice == TIME_SLICE_TO_FIT)
        own.time_slice =
            time_buckets_fitting_slice(trace->recording->last_time - trace->recording->first_time);
    profile_add_recording(profile, trace->recording, &own, label);
    bool by_instruction = options->inline_leaves || options->context_fields & SOURCE_FIELDS;
    own.no_inlines |= !by_instruction;
    own.max_stack = own.max_stack ?: itrace->stack_size;
    CLEANUP(counting_free)
    struct counting counting = {.trace = trace,
                                .options = &own,
                                .collector = collector_new(recording_new_resolver(trace->recording), &own),
                                .by_instruction = by_instruction,
                                .samplers = memory_new(trace->queues.count + 1, sizeof(struct pt_sampler))};
    call_tree_init(&counting.tree);
    counting.time_buckets.slice = own.time_slice;
    struct pt_sampler sampler = pt_sampler_for(itrace, trace);
    for (size_t i = 0; i < trace->queues.count; i++)
        counting.samplers[i] = sampler;
    bool by_block = by_instruction || sampler.by_time || (options->filter && options->filter->times.count);
    CLEANUP(pt_reader_release)
    struct pt_reader *reader =
        pt_reader_new(trace, (struct pt_reading){.detail = by_block ? DETAIL_BLOCKS : DETAIL_CALLS,
                                                 .filter = options->filter});
    for (const pt_slices *slices; (slices = pt_reader_next(reader));)
        vector_each(slice, slices)
            count_slice(&counting, slice);
    CLEANUP(sample_tally_free) struct sample_tally tally = {0};
    drain(&counting, profile, &tally);
    struct health health = assess(&counting, reader, &tally);
    health_merge(&profile->health, &health, label);
}
