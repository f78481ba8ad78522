#include "analysis/profile/collector.h"

struct collector *collector_new(struct resolver *resolver, const struct profile_options *options)
{
    struct collector *collector = NEW(struct collector);
    collector->options = options;
    collector->resolver = resolver;
    namer_init(&collector->namer, resolver->machine, !options->no_inlines);
    call_tree_init(&collector->tree);
    return collector;
}

static void empty(struct collector *collector)
{
    call_tree_free(&collector->tree);
    vector_free(&collector->contexts);
    vector_free(&collector->moments);
    map_free(&collector->top_by_context);
    map_free(&collector->moment_by_key);
    collector->top = collector->last_count = 0;
    namer_forget_recent(&collector->namer);
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    empty(collector);
    resolver_free(collector->resolver);
    namer_free(&collector->namer);
    sample_tally_free(&collector->tally);
    map_free(&collector->task_samples);
    free(collector);
}

void collector_forget_names(struct collector *collector)
{
    namer_free(&collector->namer);
    namer_init(&collector->namer, collector->resolver->machine, !collector->options->no_inlines);
    collector->last_count = 0;
}

static void enter_context(struct collector *collector, const struct context *context)
{
    struct digest key = digest_of(context, sizeof *context);
    struct map_entry *entry = map_put(&collector->top_by_context, key.low, key.high);
    if (!entry->value) {
        entry->value = call_tree_add_child(&collector->tree, 0, (uint32_t)collector->contexts.count);
        vector_push(&collector->contexts, *context);
    }
    collector->context = *context;
    collector->top = (uint32_t)entry->value;
}

ALWAYS_INLINE uint32_t top_node(struct collector *collector, const struct sample *sample,
                                struct location leaf, bool mispredicted)
{
    unsigned fields = collector->options->context_fields;
    if (LIKELY(!(fields & ~(unsigned)BY_COMM) && collector->top &&
               collector->context.event == sample->event->index &&
               (!fields || collector->context.comm == collector->resolver->task.name)))
        return collector->top;
    struct context context = {
        .event = sample->event->index,
        .comm = fields & BY_COMM ? collector->resolver->task.name : NULL,
        .pid = fields & BY_PID ? sample->pid : 0,
        .tid = fields & BY_TID ? sample->tid : 0,
        .cpu = fields & BY_CPU ? sample->cpu : 0,
        .source_line = fields & BY_SOURCE_LINE ? namer_source_line(&collector->namer, leaf) : NULL,
        .mispredicted = fields & BY_MISPREDICTION && mispredicted,
    };
    const struct context *last = &collector->context;
    if (UNLIKELY(!collector->top || context.event != last->event || context.comm != last->comm ||
                 context.pid != last->pid || context.tid != last->tid || context.cpu != last->cpu ||
                 context.source_line != last->source_line || context.mispredicted != last->mispredicted))
        enter_context(collector, &context);
    return collector->top;
}

static void add_moment(struct collector *collector, uint32_t node, uint64_t time, struct weight weight)
{
    uint64_t slice = collector->options->time_slice;
    struct moment moment = {time - time % slice, node};
    struct map_entry *entry =
        slice > 1 ? map_put(&collector->moment_by_key, moment.time, node) : &(struct map_entry){0};
    if (!entry->value) {
        vector_push(&collector->moments, moment);
        entry->value = collector->moments.count;
    }
    weight_add(&collector->moments.items[entry->value - 1].weight, weight);
}

ALWAYS_INLINE void add_weight(struct collector *collector, uint32_t node, const struct sample *sample,
                              struct weight weight)
{
    weight_add(&collector->tree.nodes.items[node].self, weight);
    if (UNLIKELY(collector->options->time_slice))
        add_moment(collector, node, sample->time, weight);
}

/* Returns the node of the leaf. */
static uint32_t insert_stack(struct collector *collector, uint32_t node, const struct stack *stack,
                             size_t count)
{
    const struct location *outermost = &stack->locations[count - 1];
    size_t depth = 0, shared = node == collector->last_start ? MIN(count, collector->last_count) : 0;
    collector->last_start = node;
    collector->last_count = (uint32_t)count;
    for (; depth < shared &&
           memcmp(outermost - depth, &collector->last_locations[depth], sizeof *outermost) == 0;
         depth++)
        node = collector->last_nodes[depth];
    for (; depth < count; depth++) {
        const struct place *place = namer_place(&collector->namer, *(outermost - depth));
        node = call_tree_child(&collector->tree, node, place->function->id);
        for (size_t i = place->inlined_count; i--;)
            node = call_tree_child(&collector->tree, node, place->inlined[i]->id);
        collector->last_locations[depth] = *(outermost - depth);
        collector->last_nodes[depth] = node;
    }
    return node;
}

ALWAYS_INLINE bool passes_function(const struct collector *collector, const struct function *function)
{
    return LIKELY(!collector->options->filter) ||
           sample_filter_passes_function(collector->options->filter, function);
}

static void add_stack(struct collector *collector, const struct sample *sample, struct weight weight,
                      bool counted)
{
    const struct profile_options *options = collector->options;
    const struct stack *stack = &collector->resolver->stack;
    const struct function *leaf = namer_place(&collector->namer, stack->locations[0])->function;
    bool cut = stack_is_cut(stack, &collector->namer);
    if (counted)
        sample_tally_add(&collector->tally, leaf, cut);
    if (!passes_function(collector, leaf))
        return;
    size_t count = options->leaf_only ? 1 : MIN(stack->count, options->max_stack ?: DEEPEST_STACK);
    uint32_t node = top_node(collector, sample, stack->locations[0], false);
    if (!options->leaf_only && (cut || count < stack->count))
        node = call_tree_child(&collector->tree, node, collector->namer.cut->id);
    add_weight(collector, insert_stack(collector, node, stack, count), sample, weight);
}

void collector_add_walked(struct collector *collector, const struct sample *sample, struct weight weight)
{
    add_stack(collector, sample, weight, true);
}

/* Beside the function that it has just found, the namer remembers the top node and the node of its last
 * sample. */
ALWAYS_INLINE uint32_t node_of_single(struct collector *collector, uint64_t top, struct location location,
                                      const struct function *function)
{
    uint64_t *note = &namer_recent(&collector->namer, location)->note;
    if (UNLIKELY(*note >> 32 != top))
        *note = top << 32 | call_tree_child(&collector->tree, (uint32_t)top, function->id);
    return (uint32_t)*note;
}

/* As in perf, a sample without a stack is named by its symbol alone: no debug information is opened. */
ALWAYS_INLINE void add_single(struct collector *collector, const struct sample *sample, bool counted)
{
    struct location location = resolver_locate_ip(collector->resolver, sample);
    const struct function *function = namer_function(&collector->namer, location);
    if (counted)
        sample_tally_add(&collector->tally, function, false);
    if (!passes_function(collector, function))
        return;
    uint32_t node =
        node_of_single(collector, top_node(collector, sample, location, false), location, function);
    add_weight(collector, node, sample, (struct weight){1, sample->period});
}

static void add_branches(struct collector *collector, const struct sample *sample)
{
    struct resolver *resolver = collector->resolver;
    sample_tally_add(&collector->tally,
                     namer_function(&collector->namer, resolver_locate_ip(resolver, sample)), false);
    for (size_t i = 0; i < sample_branch_count(sample); i++) {
        struct branch branch = sample_branch(sample, i);
        struct location from = resolver_locate_anywhere(resolver, branch.from);
        const struct function *source = namer_function(&collector->namer, from);
        const struct function *target =
            namer_function(&collector->namer, resolver_locate_anywhere(resolver, branch.to));
        if (!passes_function(collector, source) && !passes_function(collector, target))
            continue;
        uint32_t node = top_node(collector, sample, from, branch.mispredicted);
        node = call_tree_child(&collector->tree, call_tree_child(&collector->tree, node, source->id),
                               target->id);
        add_weight(collector, node, sample, (struct weight){1, 1});
    }
}

void collector_add(struct collector *collector, const struct sample *sample, uint64_t moment, bool counted)
{
    const struct profile_options *options = collector->options;
    resolver_enter(collector->resolver, sample->pid, sample->tid, moment);
    if (counted) {
        sample_tally_count(&collector->tally, sample->event);
        if (UNLIKELY(collector->count_by_task) && !sample->event->index)
            map_put(&collector->task_samples, (uint32_t)sample->tid, (uint32_t)sample->pid)->value++;
    }
    if (UNLIKELY(options->filter) &&
        !sample_filter_passes(options->filter, sample, collector->resolver->task.name))
        return;
    if (UNLIKELY(options->branches)) {
        add_branches(collector, sample);
    } else if (sample->callchain.count || sample->user_registers.mask || options->inline_leaves ||
               (sample->branches.count && attr_has_stacks(&sample->event->attr))) {
        resolver_walk(collector->resolver, sample);
        add_stack(collector, sample, (struct weight){1, sample->period}, counted);
    } else {
        add_single(collector, sample, counted);
    }
}

static bool can_skim(const struct collector *collector, const struct event *event)
{
    const struct profile_options *options = collector->options;
    return event->plain_size && !options->filter && !options->branches && !options->inline_leaves &&
           !options->time_slice && !(options->context_fields & (BY_CPU | BY_SOURCE_LINE));
}

void collector_skim(struct collector *collector, const struct events *events, struct cursor *records)
{
    const struct event *event = collector->top ? events->list.items[collector->context.event] : NULL;
    if (!event || !can_skim(collector, event))
        return;
    struct resolver *resolver = collector->resolver;
    const struct task task = resolver->task;
    const size_t size = event->plain_size, time_offset = event->time_offset;
    const uint64_t top = collector->top,
                   fixed_period = event->attr.freq ? 1 : MAX(event->attr.sample_period, 1);
    const bool has_period = event->attr.sample_type & PERF_SAMPLE_PERIOD;
    const uint8_t *at = records->at;
    for (; (size_t)(records->end - at) >= size; at += size) {
        struct record record = record_at(at, false);
        uint16_t mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
        uint64_t time = load_u64(at + time_offset, false), ip = load_u64(at + time_offset - 16, false);
        if (record.type != PERF_RECORD_SAMPLE || record.size != size ||
            events_of_sample(events, &record) != event ||
            (int32_t)load_u32(at + time_offset - 8, false) != task.pid ||
            (int32_t)load_u32(at + time_offset - 4, false) != task.tid ||
            time - task.from > task.until - task.from ||
            (mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_KERNEL))
            break;
        resolver->time = time;
        struct location location = resolver_locate(resolver, ip, mode == PERF_RECORD_MISC_KERNEL);
        const struct function *function = namer_function(&collector->namer, location);
        sample_tally_add(&collector->tally, function, false);
        uint32_t node = node_of_single(collector, top, location, function);
        weight_add(&collector->tree.nodes.items[node].self,
                   (struct weight){1, has_period ? load_u64(at + size - 8, false) : fixed_period});
    }
    uint64_t count = (uint64_t)(at - records->at) / size;
    records->at = at;
    collector->tally.samples += count;
    collector->tally.by_event.items[event->index] += count;
    if (collector->count_by_task && !event->index && count)
        map_put(&collector->task_samples, (uint32_t)task.tid, (uint32_t)task.pid)->value += count;
}

static uint32_t frame_of(struct profile *profile, const struct function *function)
{
    const struct object *object = function->object;
    return profile_add_frame(profile,
                             &(struct frame){function->name, object->name, object->path, function->start,
                                             function->inlined, object_is_kernel(object),
                                             function->absence != 0, function->is_root});
}

static uint32_t context_of(struct profile *profile, struct context context, const uint32_t *events,
                           const char *host)
{
    context.event = events[context.event];
    context.host = host;
    return profile_add_context(profile, &context);
}

/* If the tree's labels come out as the profile's own numbers, an empty profile takes the tree as it is. */
static bool hand_over(struct collector *collector, struct profile *profile, const uint32_t *events,
                      const char *host)
{
    const struct functions *functions = &collector->resolver->machine->functions;
    bool fits =
        profile->tree.nodes.count == 1 && profile->identity == SAME_FUNCTION && !collector->moments.count;
    for (uint32_t i = 0; fits && i < collector->contexts.count; i++)
        fits = context_of(profile, collector->contexts.items[i], events, host) == i;
    for (uint32_t i = 0; fits && i < functions->by_id.count; i++)
        fits = frame_of(profile, functions->by_id.items[i]) == i;
    if (fits)
        SWAP(profile->tree, collector->tree);
    return fits;
}

static void copy_into(struct collector *collector, struct profile *profile, const uint32_t *events,
                      const char *host)
{
    const struct functions *functions = &collector->resolver->machine->functions;
    const struct node *nodes = collector->tree.nodes.items;
    AUTO_FREE uint32_t *frames = memory_new(functions->by_id.count, sizeof *frames); /* plus one */
    AUTO_FREE uint32_t *moved = memory_new(collector->tree.nodes.count, sizeof *moved);
    map_free(&collector->tree.late_children);
    for (size_t i = 1; i < collector->tree.nodes.count; i++) {
        uint32_t label = nodes[i].label;
        if (!nodes[i].parent)
            label = context_of(profile, collector->contexts.items[label], events, host);
        else
            label =
                (frames[label] = frames[label] ?: frame_of(profile, functions->by_id.items[label]) + 1) - 1;
        moved[i] = call_tree_child(&profile->tree, moved[nodes[i].parent], label);
        weight_add(&profile->tree.nodes.items[moved[i]].self, nodes[i].self);
    }
    vector_each(moment, &collector->moments)
        vector_push(&profile->moments, (struct moment){moment->time + profile->wall_offset,
                                                       moved[moment->node], moment->weight});
}

void collector_drain(struct collector *collector, struct profile *profile, const uint32_t *events,
                     const char *host)
{
    if (!hand_over(collector, profile, events, host))
        copy_into(collector, profile, events, host);
    empty(collector);
    call_tree_init(&collector->tree);
}
