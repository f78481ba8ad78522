#include "analysis/imports/import.h"

#include "base/clock.h"
#include "base/text.h"

/* The most nodes that one input may add. A call tree of this size takes 2 GB. */
enum { MOST_NODES = 64000000 };

/* The members of struct context that an import can set. Comparing only these for each sample is faster. */
struct context_key {
    const char *comm, *host, *pmu, *source_line, *source_file;
    uint32_t event;
    int32_t pid, tid, cpu;
};

struct importer {
    struct profile *profile;
    const struct profile_options *options;
    const struct named_samples *samples;
    size_t earlier_nodes;
    /*
     * These map the events and frames of `samples` to the profile's numbers. Frame numbers are stored plus
     * one.
     */
    u32_vector events, frames;
    uint32_t cut; /* the frame [cut], plus one */
    /* Indexed by the frames of `samples`. Each is filled in when it is first needed. */
    VECTOR(struct source_names) source_names;
    struct time_bucket_counter time_buckets;
    uint64_t timed_samples;
    /* For the timeline, whose axis is known only at the end. The `node` of these buckets is an event. */
    struct time_bucket_counter steps;
    struct time_range selected_time;

    /* The previous sample's context, and its place in the profile. */
    struct context_key context;
    uint32_t context_number, top;
    struct map known_contexts; /* maps a key's digest to its number << 32 | its top node */
    /* The previous stack, with each frame's node. The next one usually begins with the same frames. */
    u32_vector last_frames, last_nodes;
    uint32_t last_start;
};

/* Events of one name are one event, as they are in recordings. */
static void add_new_events(struct importer *importer)
{
    struct profile *profile = importer->profile;
    while (importer->events.count < importer->samples->events.count) {
        const struct named_event *event = &importer->samples->events.items[importer->events.count];
        size_t earlier = profile->events.count;
        uint32_t number = *vector_push(&importer->events, profile_event_named(profile, event->name));
        struct profile_event *added = &profile->events.items[number];
        added->has_stacks &= number < earlier;
        if (event->is_time)
            added->unit = UNIT_NANOSECONDS;
        if (event->unit)
            added->unit_name = strings_add(&profile->strings, event->unit);
    }
}

static const char *source_file_of(const struct importer *importer, const struct named_frame *frame)
{
    return !frame->file || importer->options->full_paths ? frame->file : text_base_name(frame->file);
}

static const struct source_names *source_names_of(struct importer *importer, uint32_t number)
{
    vector_extend(&importer->source_names, importer->samples->frames.count);
    struct source_names *names = &importer->source_names.items[number];
    const struct named_frame *frame = &importer->samples->frames.items[number];
    if (!names->line) {
        const char *file = source_file_of(importer, frame);
        AUTO_FREE char *line =
            file ? text_format("%s:%u", file, frame->line) : name_without_line(frame->name);
        AUTO_FREE char *no_file = name_without_line(frame->dso);
        names->line = strings_add(&importer->profile->strings, line);
        names->file = strings_add(&importer->profile->strings, file ?: no_file);
    }
    return names;
}

static uint32_t add_frame(struct importer *importer, uint32_t number)
{
    const struct named_frame *frame = &importer->samples->frames.items[number];
    bool with_lines = importer->options->with_lines;
    return profile_add_frame(importer->profile,
                             &(struct frame){.name = frame->name,
                                             .dso = frame->dso,
                                             .path = frame->path,
                                             .file = with_lines ? source_file_of(importer, frame) : NULL,
                                             .line = with_lines ? frame->line : 0,
                                             .inlined = frame->inlined,
                                             .kernel = frame->kernel,
                                             .unnamed = frame->unnamed,
                                             .is_root = function_name_is_root(frame->name),
                                             .is_cut = frame->is_cut});
}

ALWAYS_INLINE uint32_t frame_of(struct importer *importer, uint32_t number)
{
    uint32_t *known = &importer->frames.items[number];
    return (*known = *known ?: add_frame(importer, number) + 1) - 1;
}

static uint32_t cut_frame(struct importer *importer)
{
    struct frame cut = {.name = CUT_NAME, .dso = CUT_NAME, .path = CUT_NAME, .is_cut = true};
    return (importer->cut = importer->cut ?: profile_add_frame(importer->profile, &cut) + 1) - 1;
}

static void enter_context(struct importer *importer, const struct context_key *key, bool is_timed)
{
    struct profile *profile = importer->profile;
    struct digest digest = digest_of(key, sizeof *key);
    struct map_entry *entry = map_put(&importer->known_contexts, digest.low, digest.high);
    if (!entry->value) {
        struct context context = {.comm = key->comm,
                                  .host = key->host,
                                  .pmu = key->pmu,
                                  .source_line = key->source_line,
                                  .source_file = key->source_file,
                                  .event = key->event,
                                  .pid = key->pid,
                                  .tid = key->tid,
                                  .cpu = key->cpu};
        /* Time buckets record the thread, so the threads of a command then share one top node. */
        struct context shared = context;
        if (is_timed)
            shared.pid = shared.tid = 0;
        entry->value = (uint64_t)profile_add_context(profile, &context) << 32 |
                       call_tree_child(&profile->tree, 0, profile_add_context(profile, &shared));
    }
    importer->context = *key;
    importer->context_number = (uint32_t)(entry->value >> 32);
    importer->top = (uint32_t)entry->value;
}

ALWAYS_INLINE uint32_t top_node(struct importer *importer, const struct named_sample *sample, bool is_timed)
{
    unsigned fields = importer->options->context_fields;
    uint32_t leaf = sample->frames[sample->depth - 1];
    /* A trace viewer needs a process for each thread, so the tid is used if the input has no pid. */
    int32_t pid = sample->pid == NO_TASK && is_timed ? sample->tid : sample->pid;
    struct context_key context = {
        .event = importer->events.items[sample->event],
        .comm = fields & BY_COMM ? sample->comm : NULL,
        .host = fields & BY_HOST ? importer->samples->host ?: "" : NULL,
        .pmu = fields & BY_PMU ? sample->pmu : NULL,
        .source_line = fields & BY_SOURCE_LINE ? source_names_of(importer, leaf)->line : NULL,
        .source_file = fields & BY_SOURCE_FILE ? source_names_of(importer, leaf)->file : NULL,
        .pid = fields & BY_PID ? pid : 0,
        .tid = fields & BY_TID ? sample->tid : 0,
        .cpu = fields & BY_CPU ? sample->cpu : 0,
    };
    if (UNLIKELY(!importer->top || memcmp(&context, &importer->context, sizeof context) != 0))
        enter_context(importer, &context, is_timed);
    return importer->top;
}

/* The index of the outermost frame that --max-stack and the options keep. Inlined frames do not count. */
ALWAYS_INLINE size_t first_kept(const struct importer *importer, const struct named_sample *sample)
{
    uint64_t left = importer->options->leaf_only ? 1 : importer->options->max_stack;
    size_t first = left ? sample->depth : 0;
    while (first && left)
        left -= !importer->samples->frames.items[sample->frames[--first]].inlined;
    return first;
}

/* Returns the node of the leaf. */
ALWAYS_INLINE uint32_t insert_stack(struct importer *importer, uint32_t node, const uint32_t *frames,
                                    size_t depth)
{
    size_t shared = 0, most = node == importer->last_start ? MIN(depth, importer->last_frames.count) : 0;
    while (shared < most && frames[shared] == importer->last_frames.items[shared])
        shared++;
    importer->last_start = node;
    vector_reserve(&importer->last_frames, depth);
    vector_reserve(&importer->last_nodes, depth);
    importer->last_frames.count = depth;
    node = shared ? importer->last_nodes.items[shared - 1] : node;
    for (size_t i = shared; i < depth; i++) {
        if (!importer->options->no_inlines || !i || !importer->samples->frames.items[frames[i]].inlined)
            node = call_tree_child(&importer->profile->tree, node, frame_of(importer, frames[i]));
        importer->last_frames.items[i] = frames[i];
        importer->last_nodes.items[i] = node;
    }
    return node;
}

static bool passes(const struct importer *importer, const struct named_sample *sample)
{
    const struct sample_filter *filter = importer->options->filter;
    const struct named_frame *owner =
        &importer->samples->frames.items[sample->frames[named_sample_owner(importer->samples, sample)]];
    return sample_filter_passes_time(filter, sample->time) &&
           (!filter->cpus.count || int_vector_has(&filter->cpus, sample->cpu)) &&
           sample_filter_passes_task(filter, sample->pid, sample->tid, sample->comm ?: "") &&
           sample_filter_passes_symbol(filter, owner->name, owner->dso, owner->path);
}

/*
 * With TIME_SLICE_TO_FIT, the length of a slice depends on the duration of the input, which is not known yet.
 * So the slices start short and grow. Their lengths are powers of two, so each earlier slice lies within one
 * of the final ones.
 */
ALWAYS_INLINE void add_to_bucket(struct importer *importer, uint64_t time, uint32_t node,
                                 struct weight weight)
{
    struct time_bucket_counter *counter = &importer->time_buckets;
    if (importer->options->time_slice != TIME_SLICE_TO_FIT)
        counter->slice = importer->options->time_slice;
    else if (time - counter->slice_start >= counter->slice)
        counter->slice = time_buckets_ordering_slice(
            importer->samples->last_time - importer->samples->first_time, importer->timed_samples, 0);
    importer->timed_samples++;
    time_bucket_counter_add(counter, time, node, importer->context_number, weight);
}

/*
 * The timeline's axis is not known yet either, so the samples are first counted in slices. The length of a
 * slice is a power of ten that is no longer than a step of the final axis, so each slice lies within one
 * step.
 */
static void add_to_timeline(struct importer *importer, const struct named_sample *sample)
{
    struct time_bucket_counter *counter = &importer->steps;
    struct time_range *range = &importer->selected_time;
    *range = (struct time_range){.first = counter->slice ? MIN(range->first, sample->time) : sample->time,
                                 .last = MAX(range->last, sample->time)};
    if (sample->time - counter->slice_start >= counter->slice) {
        uint64_t step = time_axis_over(*range).step;
        for (counter->slice = MICROSECOND; counter->slice <= step / 10;)
            counter->slice *= 10;
    }
    time_bucket_counter_add(counter, sample->time, importer->events.items[sample->event], 0,
                            (struct weight){.period = sample->period});
}

static bool take_sample(void *context, const struct named_sample *sample, struct error *error)
{
    struct importer *importer = context;
    const struct profile_options *options = importer->options;
    struct call_tree *tree = &importer->profile->tree;
    if (UNLIKELY(options->filter) && !passes(importer, sample))
        return true;
    if (UNLIKELY(sample->event >= importer->events.count))
        add_new_events(importer);
    vector_extend(&importer->frames, importer->samples->frames.count);
    bool is_timed = options->time_slice &&
                    (sample->has_time || (options->wall_clock && importer->samples->facts & FACT_DATE));
    uint32_t node = top_node(importer, sample, is_timed);
    size_t first = first_kept(importer, sample);
    if (first && !options->leaf_only)
        node = call_tree_child(tree, node, cut_frame(importer));
    node = insert_stack(importer, node, sample->frames + first, sample->depth - first);
    struct weight weight = {.samples = sample->samples, .period = sample->period};
    weight_add(&tree->nodes.items[node].self, weight);
    if (is_timed)
        add_to_bucket(importer, sample->time, node, weight);
    if (options->with_timeline && sample->has_time)
        add_to_timeline(importer, sample);
    return LIKELY(tree->nodes.count - importer->earlier_nodes <= MOST_NODES) ||
           FAIL(error, "the call tree of %s has more than %s nodes, which is the limit",
                importer->samples->name, GROUPED(MOST_NODES));
}

static void move_time_buckets(struct importer *importer)
{
    struct profile *profile = importer->profile;
    if (!importer->time_buckets.list.count)
        return;
    uint64_t slice = profile->time_slice = importer->time_buckets.slice;
    profile->wall_offset = importer->options->wall_clock ? importer->samples->wall_offset : 0;
    vector_each(bucket, &importer->time_buckets.list) {
        bucket->time += profile->wall_offset - bucket->time % slice;
        vector_push(&profile->time_buckets, *bucket);
    }
}

static void fill_timeline(struct importer *importer)
{
    struct time_histogram *histogram = &importer->profile->histogram;
    if (importer->steps.list.count)
        histogram->axis = time_axis_over(importer->selected_time);
    vector_each(bucket, &importer->steps.list)
        time_histogram_add(histogram, bucket->node, bucket->time, bucket->weight.period);
}

static void importer_free(struct importer *importer)
{
    vector_free(&importer->events);
    vector_free(&importer->frames);
    vector_free(&importer->source_names);
    vector_free(&importer->time_buckets.list);
    vector_free(&importer->steps.list);
    map_free(&importer->known_contexts);
    vector_free(&importer->last_frames);
    vector_free(&importer->last_nodes);
}

bool profile_import(struct profile *profile, named_samples_reader *read, void *source,
                    const struct profile_options *options, struct named_samples *samples, struct error *error)
{
    CLEANUP(importer_free)
    struct importer importer = {.profile = profile,
                                .options = options,
                                .samples = samples,
                                .earlier_nodes = profile->tree.nodes.count};
    samples->take = take_sample;
    samples->context = &importer;
    bool was_read = read(source, samples, error);
    samples->take = NULL;
    samples->context = NULL;
    if (!was_read)
        return false;
    named_samples_finish(samples);
    add_new_events(&importer);
    for (size_t i = 0; i < samples->events.count; i++) {
        struct profile_event *event = &profile->events.items[importer.events.items[i]];
        event->has_stacks |= samples->events.items[i].has_stacks;
        event->typical_period = MAX(event->typical_period, samples->events.items[i].typical_period);
    }
    move_time_buckets(&importer);
    fill_timeline(&importer);
    return true;
}
