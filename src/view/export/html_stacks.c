/* Writes the profile page's call tree, its threads, and their weights over time. */
#include "analysis/profile/collector.h"
#include "analysis/profile/merged_tree.h"
#include "base/text.h"
#include "view/export/html_data.h"
#include "view/page/packed.h"

#include <inttypes.h>

/* A thread's name lists at most this many of the names that it had: the first ones and the last. */
enum { MOST_THREAD_NAMES = 3 };

struct page_stacks {
    const struct profile *profile;
    const struct call_tree *tree;
    const time_bucket_list *buckets; /* whose nodes are those of `tree` */
    struct map commands;             /* maps a top node that stands for a command to its name */
    uint64_t slice;                  /* 0 if the buckets have no times */
};

/* A command has a label of its own, because a function may have the same name. */
static uint32_t label_of(const struct page_stacks *stacks, uint32_t node, text_list *commands)
{
    const struct node *stored = &stacks->tree->nodes.items[node];
    const char *command = stored->parent ? NULL : map_get_pointer(&stacks->commands, node, 0);
    if (!command)
        return stored->label;
    vector_push(commands, text_copy(command));
    return (uint32_t)(stacks->profile->frames.count + commands->count - 1);
}

/*
 * The page numbers the nodes in depth-first order. A function has few callees, so a node's frame is written
 * as its number among those of its parent's frame, which usually takes one digit. Returns each node's number;
 * the caller frees them.
 */
static uint32_t *add_nodes(const struct page_stacks *stacks, text_list *commands, struct json *json)
{
    const struct node *nodes = stacks->tree->nodes.items;
    uint32_t *numbers = memory_new(stacks->tree->nodes.count, sizeof *numbers);
    AUTO_MAP struct map callee_numbers = {0}; /* by the frames of the caller and the callee */
    AUTO_FREE uint32_t *callee_counts = memory_new(stacks->profile->frames.count, sizeof *callee_counts);
    uint32_t count = 1, levels_up = 0;
    json_number(json, "node_count", stacks->tree->nodes.count);
    packed_open(json, "nodes");
    for (struct tree_walk walk = {0}; tree_walk_next(stacks->tree, &walk);) {
        if (walk.leaving) {
            levels_up++;
            continue;
        }
        const struct node *node = &nodes[walk.node], *parent = &nodes[node->parent];
        uint64_t callee = 0;
        if (parent->parent) {
            struct map_entry *known = map_put(&callee_numbers, parent->label, node->label);
            callee = known->value;
            known->value = callee ?: ++callee_counts[parent->label];
        }
        packed_add(json, callee << 1 | (levels_up > 0));
        if (levels_up)
            packed_add(json, levels_up);
        if (!callee)
            packed_add(json, label_of(stacks, walk.node, commands));
        numbers[walk.node] = count++;
        levels_up = 0;
    }
    packed_close(json);
    return numbers;
}

static uint64_t weigh_bucket(const struct profile *profile, const struct time_bucket *bucket)
{
    uint32_t event = profile->contexts.items[bucket->context].event;
    /* The sides of a comparison may have different periods, so their samples cannot be compared. */
    return profile->runs.count ? bucket->weight.period
                               : profile_event_weigh(&profile->events.items[event], bucket->weight);
}

/* One thread's part in one event. It has a context for each name that it had. */
struct page_thread {
    const struct context *first;
    u32_vector contexts; /* in time order */
};
typedef VECTOR(struct page_thread) page_thread_list;

static void thread_to_json(const struct profile *profile, const struct page_thread *thread, struct json *json)
{
    AUTO_OUTPUT struct output name = {0};
    const char *previous = NULL;
    for (size_t i = 0; i < thread->contexts.count; i++) {
        const char *comm = profile->contexts.items[thread->contexts.items[i]].comm;
        if (!comm || comm == previous || (i + 1 >= MOST_THREAD_NAMES && i + 1 < thread->contexts.count))
            continue;
        output_format(&name, "%s%s", previous ? " \u2192 " : "", comm);
        previous = comm;
    }
    json_open_object(json, NULL);
    json_number(json, "event", thread->first->event);
    json_signed(json, "pid", thread->first->pid);
    json_signed(json, "tid", thread->first->tid);
    json_text(json, "name", name.size ? output_string(&name) : "all");
    json_close_object(json);
}

/* Two names may first have samples in the same slice. The later one then lasts longer. */
static void order_names(u32_vector *contexts, const uint64_t *last_times)
{
    uint32_t *items = contexts->items;
    for (size_t i = 1; i < contexts->count; i++)
        if (last_times[items[i]] < last_times[items[i - 1]])
            SWAP(items[i], items[i - 1]);
}

/* Lists the threads. Returns each context's index in that list; the caller frees them. */
static uint32_t *add_threads(const struct page_stacks *stacks, struct json *json)
{
    const struct profile *profile = stacks->profile;
    uint32_t *indexes = memory_new(profile->contexts.count, sizeof *indexes);
    AUTO_FREE bool *is_listed = memory_new(profile->contexts.count, sizeof *is_listed);
    AUTO_FREE uint64_t *last_times = memory_new(profile->contexts.count, sizeof *last_times);
    AUTO_MAP struct map by_task = {0};
    AUTO_VECTOR page_thread_list threads = {0};
    vector_each(bucket, stacks->buckets) {
        last_times[bucket->context] = bucket->time;
        if (is_listed[bucket->context])
            continue;
        const struct context *context = &profile->contexts.items[bucket->context];
        struct map_entry *entry = map_put(&by_task, task_key(context->pid, context->tid), context->event);
        if (!entry->value) {
            vector_push(&threads, (struct page_thread){.first = context});
            entry->value = threads.count;
        }
        is_listed[bucket->context] = true;
        indexes[bucket->context] = (uint32_t)entry->value - 1;
        vector_push(&threads.items[entry->value - 1].contexts, bucket->context);
    }
    json_open_array(json, "threads");
    vector_each(thread, &threads) {
        order_names(&thread->contexts, last_times);
        thread_to_json(profile, thread, json);
        vector_free(&thread->contexts);
    }
    json_close_array(json);
    return indexes;
}

/* The same for a comparison, in which the two sides of each event take the place of the threads. */
static uint32_t *add_sides(const struct profile *profile, struct json *json)
{
    uint32_t *indexes = memory_new(profile->contexts.count, sizeof *indexes);
    for (size_t i = 0; i < profile->contexts.count; i++) {
        const struct context *context = &profile->contexts.items[i];
        indexes[i] = context->event * SIDE_COUNT + profile_side_of(profile, context);
    }
    json_open_array(json, "threads");
    for (size_t i = 0; i < profile->events.count * SIDE_COUNT; i++) {
        json_open_object(json, NULL);
        json_number(json, "event", i / SIDE_COUNT);
        json_number(json, "side", i % SIDE_COUNT);
        json_close_object(json);
    }
    json_close_array(json);
    return indexes;
}

/* Each bucket is written as its differences from the previous one. */
static void add_buckets(const struct page_stacks *stacks, const uint32_t *nodes, const uint32_t *threads,
                        struct json *json)
{
    enum { HAS_WEIGHT = 1, BEGINS_GROUP = 2, FLAG_BITS = 2 };
    uint64_t time = stacks->buckets->count ? stacks->buckets->items[0].time : 0, last_weight = 0;
    uint32_t last_node = 0, last_thread = 0;
    /* JavaScript's numbers cannot hold the nanoseconds of a machine that has been up for 104 days. */
    AUTO_FREE char *start = text_format("%" PRIu64, time);
    json_text(json, "start_ns", start);
    json_number(json, "slice_ns", stacks->slice);
    json_number(json, "bucket_count", stacks->buckets->count);
    packed_open(json, "buckets");
    vector_each(bucket, stacks->buckets) {
        uint32_t node = nodes[bucket->node], thread = threads[bucket->context];
        uint64_t weight = weigh_bucket(stacks->profile, bucket);
        bool begins_group = bucket->time != time || thread != last_thread || node < last_node;
        packed_add(json, (uint64_t)(begins_group ? node : node - last_node) << FLAG_BITS |
                             (begins_group ? BEGINS_GROUP : 0) | (weight != last_weight ? HAS_WEIGHT : 0));
        if (begins_group) {
            packed_add(json, thread);
            packed_add(json, stacks->slice ? subtract_saturating(bucket->time, time) / stacks->slice : 0);
        }
        if (weight != last_weight)
            packed_add(json, weight);
        time = bucket->time;
        last_node = node;
        last_thread = thread;
        last_weight = weight;
    }
    packed_close(json);
}

static void add_stacks(const struct page_stacks *stacks, text_list *commands, struct json *json)
{
    const struct profile *profile = stacks->profile;
    AUTO_FREE uint32_t *nodes = add_nodes(stacks, commands, json);
    AUTO_FREE uint32_t *threads = profile->runs.count ? add_sides(profile, json) : add_threads(stacks, json);
    add_buckets(stacks, nodes, threads, json);
}

/* With time buckets, a command's threads share a top node already, so the tree goes out as it is. */
static void add_timed_stacks(const struct profile *profile, text_list *commands, struct json *json)
{
    struct page_stacks stacks = {.profile = profile,
                                 .tree = &profile->tree,
                                 .buckets = &profile->time_buckets,
                                 .slice = profile->time_slice};
    call_tree_each_child(top, &profile->tree, 0)
        map_put(&stacks.commands, top, 0)->pointer =
            (void *)(profile_context_of(profile, top)->comm ?: "all");
    add_stacks(&stacks, commands, json);
    map_free(&stacks.commands);
}

static void add_timeless_stacks(struct profile *profile, text_list *commands, struct json *json)
{
    const struct node *nodes = profile->tree.nodes.items;
    CLEANUP(merged_tree_free) struct merged_tree merged;
    merged_tree_build(&merged, profile, -1);
    AUTO_VECTOR time_bucket_list buckets = {0};
    struct page_stacks stacks = {.profile = profile, .tree = &merged.tree, .buckets = &buckets};
    for (uint32_t i = 1, context = 0; i < profile->tree.nodes.count; i++) {
        context = nodes[i].parent ? context : nodes[i].label;
        if (!nodes[i].parent && merged.moved[i])
            map_put(&stacks.commands, merged.moved[i], 0)->pointer =
                (void *)profile->contexts.items[context].comm;
        if (merged.moved[i] && (nodes[i].self.samples || nodes[i].self.period))
            vector_push(&buckets, (struct time_bucket){
                                      .node = merged.moved[i], .context = context, .weight = nodes[i].self});
    }
    add_stacks(&stacks, commands, json);
    map_free(&stacks.commands);
}

void html_add_stacks(struct profile *profile, text_list *commands, struct json *json)
{
    if (profile->time_buckets.count)
        add_timed_stacks(profile, commands, json);
    else
        add_timeless_stacks(profile, commands, json);
}
