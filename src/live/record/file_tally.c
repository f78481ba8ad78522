#include "live/record/file_tally.h"

#include "model/runtimes/jit.h"

/* Bounds the memory for one address of JIT code at 1 KB, however long the run. */
enum { MOST_TIMES = 128 };

/* The samples at one address of JIT code. A jitdump names code only from the time at which it was loaded. */
struct jit_leaf {
    uint64_t samples;
    u64_vector
        times; /* The time of every sample whose number is a multiple of 2 to the power of `thinnings`. */
    unsigned thinnings;
};

/* The outermost mapped frames of a stack that may be truncated: all that stack_cut_function looks at. */
struct outer_frames {
    struct location locations[FRAMES_SEARCHED_FOR_ROOT]; /* The outermost comes first. */
    uint64_t count, user_count;
    uint32_t ending, cut_cause; /* These are enums. They are this wide so that there is no padding to hash. */
};

struct stack_root {
    struct outer_frames frames;
    struct jit_leaf count; /* Its times are kept only if the outermost frame is JIT code. */
};

static void add_time(struct jit_leaf *leaf, uint64_t time)
{
    if (leaf->samples++ % (1ULL << leaf->thinnings))
        return;
    if (leaf->times.count == MOST_TIMES) {
        leaf->times.count /= 2;
        for (size_t i = 0; i < leaf->times.count; i++)
            leaf->times.items[i] = leaf->times.items[2 * i];
        leaf->thinnings++;
    }
    vector_push(&leaf->times, time);
}

static void free_jit_leaf(struct jit_leaf *leaf)
{
    vector_free(&leaf->times);
    free(leaf);
}

static struct jit_leaf *jit_leaf_of(struct file_tally *tally, uintptr_t object, uint64_t address)
{
    struct map_entry *entry = map_put(&tally->jit_leaves, object, address);
    return entry->pointer = entry->pointer ?: NEW(struct jit_leaf);
}

static void add_leaf(struct file_tally *tally, struct location leaf, uint64_t time)
{
    if (leaf.object->jit)
        add_time(jit_leaf_of(tally, (uintptr_t)leaf.object, leaf.offset), time);
    else
        map_put(&tally->leaves, (uintptr_t)leaf.object, leaf.offset)->value++;
}

static struct stack_root *stack_root_of(struct file_tally *tally, const struct outer_frames *frames)
{
    struct digest key = digest_of(frames, sizeof *frames);
    struct map_entry *entry = map_put(&tally->stack_roots, key.low, key.high);
    struct stack_root *root = entry->pointer;
    if (!root) {
        root = entry->pointer = NEW(struct stack_root);
        root->frames = *frames;
    }
    return root;
}

static void add_stack_root(struct file_tally *tally, const struct stack *stack, uint64_t time)
{
    struct outer_frames frames = {.ending = stack->ending, .cut_cause = stack->cut_cause};
    bool is_cut = stack->ending == STACK_CUT;
    for (size_t i = stack->count; i-- && frames.count < (is_cut ? 1 : FRAMES_SEARCHED_FOR_ROOT);) {
        if (stack->locations[i].object->kind == OBJECT_NOWHERE && !is_cut)
            continue;
        frames.locations[frames.count++] = stack->locations[i];
        frames.user_count += i >= stack->kernel_count;
    }
    struct stack_root *root = stack_root_of(tally, &frames);
    if (frames.count && frames.locations[0].object->jit)
        add_time(&root->count, time);
    else
        root->count.samples++;
}

static void free_stack_root(struct stack_root *root)
{
    vector_free(&root->count.times);
    free(root);
}

/*
 * If a sample reads its own counter, its period is the growth of that counter since the last sample, unless
 * the counter is a clock.
 */
static uint64_t period_of(struct file_tally *tally, const struct sample *sample)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    if (!sample->counters.count || attr_is_clock(attr) || sample->event->leader != sample->event->index)
        return sample->period;
    uint32_t thread = attr->inherit ? (uint32_t)sample->tid : 0;
    struct map_entry *last = map_put(&tally->last_counts, counter_id(&sample->counters, 0), thread);
    uint64_t value = counter_value(&sample->counters, 0) + 1;
    uint64_t growth = subtract_saturating(value, MAX(last->value, 1));
    last->value = value;
    return growth ?: sample->period;
}

static bool has_stack(const struct sample *sample)
{
    return sample->callchain.count || sample->user_registers.mask ||
           (sample->branches.count && attr_has_stacks(&sample->event->attr));
}

void file_tally_add_sample(struct file_tally *tally, const struct sample *sample, const struct stack *stack)
{
    uint64_t period = period_of(tally, sample);
    sample_tally_count_many(&tally->samples, sample->event, sample->pid,
                            (struct event_samples){.samples = 1, .period = period, .largest_period = period});
    add_leaf(tally, stack->locations[0], sample->time);
    if (stack->ending == STACK_CUT || (stack->ending != STACK_WHOLE && has_stack(sample)))
        add_stack_root(tally, stack, sample->time);
}

/* Each entry of `part->times` stands for all samples up to the next entry. */
static void merge_times(struct jit_leaf *leaf, const struct jit_leaf *part)
{
    if (!part->times.count)
        leaf->samples += part->samples;
    for (uint64_t i = 0; part->times.count && i < part->samples; i++)
        add_time(leaf, part->times.items[i >> part->thinnings]);
}

void file_tally_merge(struct file_tally *tally, struct file_tally *part)
{
    sample_tally_merge(&tally->samples, &part->samples);
    map_move_counts(&tally->leaves, &part->leaves);
    map_each(entry, &part->jit_leaves)
        merge_times(jit_leaf_of(tally, entry->first, entry->second), entry->pointer);
    map_each(entry, &part->stack_roots) {
        const struct stack_root *root = entry->pointer;
        merge_times(&stack_root_of(tally, &root->frames)->count, &root->count);
    }
    file_tally_free(part);
}

static struct location location_of(const struct map_entry *entry)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return (struct location){.object = (struct object *)entry->first, .offset = entry->second};
}

struct settling {
    struct sample_tally *samples;
    struct namer namer;
    bool only_unused;
    struct stack *stack; /* Room for handing outer frames to stack_cut_function. */
};

/* Each of these returns false if it leaves the entry for later. */
typedef bool entry_settler(struct settling *settling, const struct map_entry *entry);

static bool settle_leaf(struct settling *settling, const struct map_entry *entry)
{
    struct location leaf = location_of(entry);
    if (settling->only_unused && leaf.object->in_use)
        return false;
    sample_tally_add_many(settling->samples, namer_function(&settling->namer, leaf), false, entry->value);
    return true;
}

/*
 * How many of the samples came before the jitdump listed any code at their address. This is an estimate only
 * if there are more than MOST_TIMES, and the code was listed while they were being taken.
 */
static uint64_t samples_before_listing(const struct jit *jit, uint64_t address, const struct jit_leaf *leaf)
{
    uint64_t unnamed = 0;
    enum absence absence;
    vector_each(time, &leaf->times)
        unnamed += !jit_find(jit, address, *time, &absence);
    return MIN(unnamed << leaf->thinnings, leaf->samples);
}

static bool settle_jit_leaf(struct settling *settling, const struct map_entry *entry)
{
    struct location location = location_of(entry);
    struct jit_leaf *leaf = entry->pointer;
    if (settling->only_unused && location.object->in_use)
        return false;
    /* Without a time, the namer finds no name in a jitdump. */
    const struct function *function = namer_function(&settling->namer, location);
    const struct jit *jit = location.object->jit;
    uint64_t samples = jit->timed ? samples_before_listing(jit, location.offset, leaf) : leaf->samples;
    sample_tally_add_many(settling->samples, function, false, samples);
    free_jit_leaf(leaf);
    return true;
}

static void count_if_cut(struct settling *settling, uint64_t samples)
{
    const struct function *outermost = stack_cut_function(settling->stack, &settling->namer);
    if (!outermost)
        return;
    settling->samples->cut_stacks += samples;
    sample_tally_explain_cut(settling->samples, outermost, stack_cut_cause(settling->stack), samples);
}

static bool settle_stack_root(struct settling *settling, const struct map_entry *entry)
{
    struct stack_root *root = entry->pointer;
    const struct outer_frames *frames = &root->frames;
    struct stack *stack = settling->stack;
    bool has_unused = false;
    for (size_t i = 0; i < frames->count; i++) {
        stack->locations[frames->count - 1 - i] = frames->locations[i];
        has_unused |= !frames->locations[i].object->in_use;
    }
    if (settling->only_unused && !has_unused)
        return false;
    stack->count = (uint32_t)frames->count;
    stack->kernel_count = (uint32_t)(frames->count - frames->user_count);
    stack->ending = (enum stack_ending)frames->ending;
    stack->cut_cause = (enum cut_cause)frames->cut_cause;
    /* Each entry of `times` stands for all samples up to the next entry. */
    const u64_vector *times = &root->count.times;
    for (uint64_t i = 0, left = root->count.samples; left; i++) {
        uint64_t samples = i + 1 < times->count ? MIN(1ULL << root->count.thinnings, left) : left;
        if (times->count)
            stack->locations[stack->count - 1] =
                jit_location_at(&settling->namer.machine->origin, frames->locations[0], times->items[i]);
        count_if_cut(settling, samples);
        left -= samples;
    }
    free_stack_root(root);
    return true;
}

static void settle_entries(struct settling *settling, struct map *entries, entry_settler *settle)
{
    struct map left = {0};
    map_each(entry, entries)
        if (!settle(settling, entry))
            map_put(&left, entry->first, entry->second)->value = entry->value;
    map_free(entries);
    *entries = left;
}

void file_tally_settle(struct file_tally *tally, struct machine *machine, bool only_unused)
{
    vector_each(object, &machine->objects)
        if ((*object)->jit && (!only_unused || !(*object)->in_use))
            jit_refresh(&machine->origin, (*object)->jit);
    AUTO_FREE struct stack *stack = NEW(struct stack);
    struct settling settling = {.samples = &tally->samples, .only_unused = only_unused, .stack = stack};
    namer_init(&settling.namer, machine, false);
    settle_entries(&settling, &tally->leaves, settle_leaf);
    settle_entries(&settling, &tally->jit_leaves, settle_jit_leaf);
    settle_entries(&settling, &tally->stack_roots, settle_stack_root);
    namer_free(&settling.namer);
}

void file_tally_free(struct file_tally *tally)
{
    sample_tally_free(&tally->samples);
    record_tally_free(&tally->records);
    map_free(&tally->leaves);
    map_each(entry, &tally->jit_leaves)
        free_jit_leaf(entry->pointer);
    map_free(&tally->jit_leaves);
    map_each(entry, &tally->stack_roots)
        free_stack_root(entry->pointer);
    map_free(&tally->stack_roots);
    map_free(&tally->last_counts);
}
