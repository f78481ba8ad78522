#include "analysis/profile/collector.h"

#include "model/event_stream.h"

static void start_namer(struct collector *collector)
{
    namer_init(&collector->namer, collector->resolver->machine, !collector->options->no_inlines);
    collector->namer.wants_lines = collector->options->with_lines;
    collector->namer.full_paths = collector->options->full_paths;
}

struct collector *collector_new(struct resolver *resolver, const struct profile_options *options)
{
    struct collector *collector = NEW(struct collector);
    collector->options = options;
    collector->resolver = resolver;
    start_namer(collector);
    call_tree_init(&collector->tree);
    collector->time_buckets.slice = options->time_slice;
    return collector;
}

static void empty(struct collector *collector)
{
    call_tree_free(&collector->tree);
    vector_free(&collector->contexts);
    vector_free(&collector->time_buckets.list);
    map_free(&collector->known_contexts);
    vector_free(&collector->last.labels);
    vector_free(&collector->last.nodes);
    collector->top = collector->last.count = 0;
    namer_forget_ranges(&collector->namer);
}

void collector_restart(struct collector *collector)
{
    empty(collector);
    call_tree_init(&collector->tree);
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    empty(collector);
    resolver_free(collector->resolver);
    namer_free(&collector->namer);
    map_free(&collector->caller_labels);
    sample_tally_free(&collector->tally);
    time_histogram_free(&collector->histogram);
    map_free(&collector->task_periods);
    free(collector);
}

void collector_forget_names(struct collector *collector)
{
    namer_free(&collector->namer);
    map_free(&collector->caller_labels);
    start_namer(collector);
    collector->last.count = 0;
}

/*
 * Finds or adds a context, and returns its index << 32 | its top node. If there are time buckets, they record
 * the thread, so the threads of a command share one top node.
 */
static uint64_t find_context(struct collector *collector, const struct context *context)
{
    struct digest key = digest_of(context, sizeof *context);
    uint64_t known = map_get(&collector->known_contexts, key.low, key.high);
    if (known)
        return known;
    struct context shared = *context;
    shared.pid = shared.tid = 0;
    uint32_t top = collector->options->time_slice && (context->pid || context->tid)
                       ? (uint32_t)find_context(collector, &shared)
                       : call_tree_add_child(&collector->tree, 0, (uint32_t)collector->contexts.count);
    known = (uint64_t)collector->contexts.count << 32 | top;
    vector_push(&collector->contexts, *context);
    return map_put(&collector->known_contexts, key.low, key.high)->value = known;
}

static void enter_context(struct collector *collector, const struct context *context)
{
    uint64_t known = find_context(collector, context);
    collector->context = *context;
    collector->context_index = (uint32_t)(known >> 32);
    collector->top = (uint32_t)known;
}

ALWAYS_INLINE uint32_t top_node(struct collector *collector, const struct sample *sample,
                                struct location leaf, bool mispredicted)
{
    unsigned fields = collector->options->context_fields & ~(unsigned)WALL_FIELDS;
    if (LIKELY(!(fields & ~(unsigned)BY_COMM) && collector->top &&
               collector->context.event == sample->event->index &&
               (!fields || collector->context.comm == collector->resolver->task.name)))
        return collector->top;
    struct context context = {
        .event = sample->event->index,
        .comm = fields & BY_COMM ? collector->resolver->task.name : NULL,
        .pmu = fields & BY_PMU ? sample->event->pmu : NULL,
        .pid = fields & BY_PID ? sample->pid : 0,
        .tid = fields & BY_TID ? sample->tid : 0,
        .cpu = fields & BY_CPU ? sample->cpu : 0,
        .source_line = fields & BY_SOURCE_LINE ? namer_source_names(&collector->namer, leaf)->line : NULL,
        .source_file = fields & BY_SOURCE_FILE ? namer_source_names(&collector->namer, leaf)->file : NULL,
        .mispredicted = fields & BY_MISPREDICTION && mispredicted,
    };
    /* A context has no padding, which grouping.c asserts. */
    if (UNLIKELY(!collector->top || memcmp(&context, &collector->context, sizeof context) != 0))
        enter_context(collector, &context);
    return collector->top;
}

ALWAYS_INLINE void add_weight(struct collector *collector, uint32_t node, uint64_t time, struct weight weight)
{
    weight_add(&collector->tree.nodes.items[node].self, weight);
    time_histogram_add(&collector->histogram, collector->context.event, time, weight.period);
    if (collector->time_buckets.slice)
        time_bucket_counter_add(&collector->time_buckets, time, node, collector->context_index, weight);
}

/*
 * Appends the labels of a location. There are few call sites compared with leaves, so callers get a table of
 * their own, which stays in the CPU's cache.
 */
static void label_place(struct collector *collector, struct location location, bool is_caller)
{
    const struct place *place = collector->options->with_lines
                                    ? namer_place_with_lines(&collector->namer, location)
                                    : namer_place(&collector->namer, location);
    vector_push(&collector->last.labels, place->function->id);
    for (size_t i = place->inlined_count; i--;)
        vector_push(&collector->last.labels, place->inlined[i]->id);
    if (is_caller && !place->inlined_count)
        map_put(&collector->caller_labels, (uintptr_t)location.object, location.offset)->value =
            place->function->id + 1;
}

/*
 * Replaces the previous stack's labels with this one's, and returns how many are unchanged. Naming all the
 * frames before searching the tree lets their cache misses overlap.
 */
static size_t label_stack(struct collector *collector, const struct stack *stack, size_t count)
{
    __auto_type last = &collector->last;
    const struct location *outermost = &stack->locations[count - 1];
    size_t depth = 0, shared = MIN(count, last->count);
    while (depth < shared && memcmp(outermost - depth, &last->locations[depth], sizeof *outermost) == 0)
        depth++;
    size_t kept = last->labels.count = depth ? last->ends[depth - 1] : 0;
    for (last->count = (uint32_t)count; depth < count; depth++) {
        struct location location = last->locations[depth] = *(outermost - depth);
        bool is_caller = depth + 1 < count;
        uint64_t known =
            is_caller ? map_get(&collector->caller_labels, (uintptr_t)location.object, location.offset) : 0;
        if (LIKELY(known))
            vector_push(&last->labels, (uint32_t)known - 1);
        else
            label_place(collector, location, is_caller);
        last->ends[depth] = (uint32_t)last->labels.count;
    }
    return kept;
}

/* Returns the node of the leaf. */
static uint32_t insert_stack(struct collector *collector, uint32_t node, const struct stack *stack,
                             size_t count)
{
    __auto_type last = &collector->last;
    size_t kept = label_stack(collector, stack, count);
    kept = node == last->start ? kept : 0;
    last->start = node;
    vector_reserve(&last->nodes, last->labels.count);
    node = kept ? last->nodes.items[kept - 1] : node;
    for (size_t i = kept; i < last->labels.count; i++)
        node = last->nodes.items[i] = call_tree_child(&collector->tree, node, last->labels.items[i]);
    return node;
}

ALWAYS_INLINE bool passes_function(const struct collector *collector, const struct function *function)
{
    return LIKELY(!collector->options->filter) ||
           sample_filter_passes_function(collector->options->filter, function);
}

/* Returns the node of the stack that the resolver holds, or 0 if it does not pass the filter. */
ALWAYS_INLINE uint32_t node_of_stack(struct collector *collector, const struct sample *sample, bool counted)
{
    const struct profile_options *options = collector->options;
    const struct stack *stack = &collector->resolver->stack;
    const struct function *leaf = namer_place(&collector->namer, stack->locations[0])->function;
    const struct function *cut =
        stack->ending == STACK_WHOLE ? NULL : stack_cut_function(stack, &collector->namer);
    if (counted && cut)
        sample_tally_explain_cut(&collector->tally, cut, stack_cut_cause(stack), 1);
    if (counted)
        sample_tally_add(&collector->tally, leaf, cut);
    if (!passes_function(collector, leaf))
        return 0;
    size_t count = options->leaf_only ? 1 : MIN(stack->count, options->max_stack ?: DEEPEST_STACK);
    uint32_t node = top_node(collector, sample, stack->locations[0], false);
    if (!options->leaf_only && (cut || count < stack->count))
        node = call_tree_child(&collector->tree, node, collector->namer.cut->id);
    return insert_stack(collector, node, stack, count);
}

static void add_stack(struct collector *collector, const struct sample *sample, struct weight weight,
                      bool counted)
{
    uint32_t node = node_of_stack(collector, sample, counted);
    if (node)
        add_weight(collector, node, sample->time, weight);
    if (node && collector->leaves) {
        const struct place *place = namer_place(&collector->namer, collector->resolver->stack.locations[0]);
        leaf_counter_add(collector->leaves, sample->event, place->function, place->offset, weight.period);
    }
}

void collector_add_walked(struct collector *collector, const struct sample *sample, struct weight weight)
{
    add_stack(collector, sample, weight, true);
}

/*
 * Returns the node for a sample without a stack. The namer has a `note` for each range of addresses. It is
 * used here to cache the top node and the node of the previous sample in that range.
 */
ALWAYS_INLINE uint32_t node_of_single(struct collector *collector, uint64_t top, struct location location)
{
    const struct function *function = namer_function(&collector->namer, location);
    uint64_t *note = &collector->namer.found->note;
    if (UNLIKELY(*note >> 32 != top))
        *note = top << 32 | call_tree_child(&collector->tree, (uint32_t)top, function->id);
    return (uint32_t)*note;
}

/* namer_function has just found `function`. */
ALWAYS_INLINE void count_leaf(struct collector *collector, const struct event *event,
                              const struct function *function, struct location location, uint64_t period)
{
    if (collector->leaves)
        leaf_counter_add(collector->leaves, event, function, namer_offset(&collector->namer, location),
                         period);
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
    count_leaf(collector, sample->event, function, location, sample->period);
    uint32_t node = node_of_single(collector, top_node(collector, sample, location, false), location);
    add_weight(collector, node, sample->time, (struct weight){.samples = 1, .period = sample->period});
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
        add_weight(collector, node, sample->time, (struct weight){.samples = 1, .period = 1});
    }
}

ALWAYS_INLINE bool needs_walk(const struct profile_options *options, const struct sample *sample)
{
    if (options->skips_stacks && sample->event->attr.sample_type & PERF_SAMPLE_IP)
        return false;
    return sample->callchain.count || sample->user_registers.mask ||
           (sample->branches.count && attr_has_stacks(&sample->event->attr));
}

bool collector_walks(const struct collector *collector, const struct sample *sample)
{
    return collector->options->inline_leaves || needs_walk(collector->options, sample);
}

uint32_t collector_find_stack(struct collector *collector, const struct sample *sample, bool counted)
{
    if (collector_walks(collector, sample)) {
        resolver_walk(collector->resolver, sample);
        return node_of_stack(collector, sample, counted);
    }
    struct location location = resolver_locate_ip(collector->resolver, sample);
    const struct function *function = namer_function(&collector->namer, location);
    if (counted)
        sample_tally_add(&collector->tally, function, false);
    return node_of_single(collector, top_node(collector, sample, location, false), location);
}

ALWAYS_INLINE void add_to_task(struct collector *collector, const struct event *event,
                               const struct task *task, uint64_t period)
{
    if (collector->sums_by_task && period)
        map_put(&collector->task_periods, task_key(task->pid, task->tid), event->profile_index)->value +=
            period;
}

void collector_add(struct collector *collector, const struct sample *sample, uint64_t order_time,
                   bool counted)
{
    const struct profile_options *options = collector->options;
    resolver_enter(collector->resolver, sample->pid, sample->tid, order_time);
    if (counted) {
        sample_tally_count(&collector->tally, sample);
        add_to_task(collector, sample->event, &collector->resolver->task, sample->period);
    }
    if (UNLIKELY(options->filter)) {
        bool passes = sample_filter_passes(options->filter, sample, collector->resolver->task.name);
        collector->rejected_event = passes ? NULL : sample->event;
        if (!passes)
            return;
    }
    if (UNLIKELY(options->branches)) {
        add_branches(collector, sample);
    } else if (options->inline_leaves || needs_walk(options, sample)) {
        resolver_walk(collector->resolver, sample);
        add_stack(collector, sample, (struct weight){.samples = 1, .period = sample->period}, counted);
    } else {
        add_single(collector, sample, counted);
    }
}

static bool can_skim(const struct collector *collector, const struct event *event)
{
    /* These are the same for all samples of one event and task. Any other field may differ in each sample. */
    const unsigned fixed_for_task = BY_COMM | BY_PID | BY_TID | BY_HOST | BY_PMU | WALL_FIELDS;
    const struct profile_options *options = collector->options;
    const struct sample_filter *filter = options->filter;
    bool filters_each_sample = filter && (filter->cpus.count || filter->symbols.count || filter->dsos.count);
    return event->plain_size && !filters_each_sample && !options->branches && !options->inline_leaves &&
           !(options->context_fields & ~fixed_for_task);
}

void collector_skim(struct collector *collector, const struct events *events, struct cursor *records)
{
    const struct event *event = collector->top ? events->list.items[collector->context.event] : NULL;
    const bool are_rejected = collector->rejected_event;
    event = collector->rejected_event ?: event;
    if (!event || !can_skim(collector, event))
        return;
    struct resolver *resolver = collector->resolver;
    const struct task task = resolver->task;
    const struct plain_reader reader = plain_reader_for(events, event, task.pid, task.tid);
    const uint64_t top = collector->top;
    struct time_range times = {.first = task.from, .last = task.until};
    if (collector->options->filter) {
        struct time_range like = sample_filter_times_like(collector->options->filter, resolver->time);
        times =
            (struct time_range){.first = MAX(times.first, like.first), .last = MIN(times.last, like.last)};
    }
    struct cursor rest = *records;
    struct event_samples taken = {0};
    for (struct plain_sample sample; plain_sample_peek(&reader, &rest, &sample);
         plain_sample_take(&reader, &rest)) {
        uint64_t time = sample.time, period = sample.period;
        if (time - times.first > times.last - times.first)
            break;
        if (UNLIKELY(period > taken.largest_period)) {
            if (period > event->longest_period)
                break;
            taken.largest_period = period;
        }
        taken.period += period;
        if (are_rejected)
            continue;
        resolver->time = time;
        struct location location =
            resolver_locate(resolver, sample.ip, sample.cpu_mode == PERF_RECORD_MISC_KERNEL);
        const struct function *function = namer_function(&collector->namer, location);
        sample_tally_add(&collector->tally, function, false);
        count_leaf(collector, event, function, location, period);
        uint32_t node = node_of_single(collector, top, location);
        add_weight(collector, node, time, (struct weight){.samples = 1, .period = period});
    }
    taken.samples = (uint64_t)(rest.at - records->at) / reader.size;
    records->at = rest.at;
    sample_tally_count_many(&collector->tally, event, task.pid, taken);
    add_to_task(collector, event, &task, taken.period);
}
