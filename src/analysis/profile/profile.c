#include "analysis/profile/profile.h"

#include "analysis/waits/wait_site.h"

void profile_init(struct profile *profile, enum frame_identity identity)
{
    *profile = (struct profile){.identity = identity, .health.complete = true};
    call_tree_init(&profile->tree);
}

void profile_free(struct profile *profile)
{
    vector_free(&profile->events);
    vector_free(&profile->contexts);
    vector_free(&profile->frames);
    vector_free(&profile->runs);
    map_free(&profile->builds);
    vector_free(&profile->time_buckets);
    time_histogram_free(&profile->histogram);
    call_tree_free(&profile->tree);
    free(profile->totals);
    health_free(&profile->health);
    strings_free(&profile->strings);
    map_free(&profile->frame_ids);
    map_free(&profile->context_ids);
    *profile = (struct profile){0};
}

static const char *keep(struct profile *profile, const char *text)
{
    return text ? strings_add(&profile->strings, text) : NULL;
}

uint32_t profile_add_frame(struct profile *profile, const struct frame *frame)
{
    struct frame kept = *frame;
    kept.name = keep(profile, frame->name);
    kept.dso = keep(profile, frame->dso);
    kept.path = keep(profile, frame->path);
    if (profile->identity != SAME_FUNCTION)
        kept.start = 0;
    uint64_t details[] = {(uintptr_t)(profile->identity == SAME_FUNCTION ? kept.path : kept.dso), kept.start,
                          kept.inlined};
    uint64_t detail = profile->identity == SAME_NAME_AND_INLINING && kept.inlined;
    if (profile->identity < SAME_NAME_AND_INLINING)
        detail = digest_of(details, sizeof details).low;
    kept.function_key = hash_pair((uintptr_t)kept.name, detail);
    kept.file = keep(profile, frame->file);
    detail += kept.file ? hash_pair((uintptr_t)kept.file, kept.line) : 0;
    struct map_entry *entry = map_put(&profile->frame_ids, (uintptr_t)kept.name, detail);
    if (!entry->value) {
        vector_push(&profile->frames, kept);
        entry->value = profile->frames.count;
    } else if (frame_compare(&kept, &profile->frames.items[entry->value - 1]) < 0) {
        /* Keep the frame that sorts first, so that the result does not depend on the order of adding. */
        profile->frames.items[entry->value - 1] = kept;
    }
    return (uint32_t)entry->value - 1;
}

uint32_t profile_add_context(struct profile *profile, const struct context *context)
{
    struct context kept = *context;
    context_intern(&kept, &profile->strings);
    kept.run = (uint32_t)subtract_saturating(profile->runs.count, 1);
    struct digest key = digest_of(&kept, sizeof kept);
    struct map_entry *entry = map_put(&profile->context_ids, key.low, key.high);
    if (!entry->value) {
        vector_push(&profile->contexts, kept);
        entry->value = profile->contexts.count;
    }
    return (uint32_t)entry->value - 1;
}

/* Multiplies a weight of the event by `factor`, and its counts also by `unit_ratio`. */
static struct weight scaled(struct weight weight, const struct profile_event *event, double factor,
                            double unit_ratio)
{
    double for_period = event->unit == UNIT_NANOSECONDS ? factor : factor * unit_ratio;
    return (struct weight){.samples = (uint64_t)((double)weight.samples * factor * unit_ratio),
                           .period = (uint64_t)((double)weight.period * for_period)};
}

/* Returns the event of each node, in an array that the caller frees. */
static uint32_t *events_of_nodes(const struct profile *profile)
{
    uint32_t *events = memory_new(profile->tree.nodes.count, sizeof *events);
    for (uint32_t i = 1; i < profile->tree.nodes.count; i++)
        events[i] = profile_is_top(profile, i) ? profile_context_of(profile, i)->event
                                               : events[profile->tree.nodes.items[i].parent];
    return events;
}

static void convert_to_fractions(struct profile *profile)
{
    AUTO_FREE uint32_t *events = events_of_nodes(profile);
    struct node *nodes = profile->tree.nodes.items;
    for (uint32_t i = 1; i < profile->tree.nodes.count; i++)
        nodes[i].self = scaled(nodes[i].self, &profile->events.items[events[i]], 1, COUNT_FRACTIONS);
    profile->has_fractions = true;
}

void profile_absorb(struct profile *profile, const struct profile *source, double factor)
{
    if (!profile->has_fractions && factor > 0 && (factor < 1 || source->has_fractions))
        convert_to_fractions(profile);
    double unit_ratio = profile->has_fractions && !source->has_fractions ? COUNT_FRACTIONS : 1;
    const struct node *nodes = source->tree.nodes.items;
    AUTO_FREE uint32_t *events = events_of_nodes(source);
    AUTO_FREE uint32_t *moved = memory_new(source->tree.nodes.count, sizeof *moved);
    AUTO_FREE uint32_t *frames = memory_new(source->frames.count, sizeof *frames); /* plus one */
    for (uint32_t i = 1; i < source->tree.nodes.count; i++) {
        const struct profile_event *event = &source->events.items[events[i]];
        uint32_t label = nodes[i].label;
        if (!scaled(source->totals[i], event, factor, unit_ratio).period)
            continue;
        if (profile_is_top(source, i))
            label = profile_add_context(profile, &source->contexts.items[label]);
        else
            label = (frames[label] =
                         frames[label] ?: profile_add_frame(profile, &source->frames.items[label]) + 1) -
                    1;
        moved[i] = call_tree_child(&profile->tree, moved[nodes[i].parent], label);
        weight_add(&profile->tree.nodes.items[moved[i]].self,
                   scaled(nodes[i].self, event, factor, unit_ratio));
    }
}

uint32_t profile_event_named(struct profile *profile, const char *name)
{
    name = keep(profile, name);
    vector_each(event, &profile->events)
        if (event->name == name)
            return (uint32_t)(event - profile->events.items);
    vector_push(&profile->events, (struct profile_event){.name = name, .has_stacks = true, .read_with = -1});
    return (uint32_t)profile->events.count - 1;
}

uint32_t profile_add_wall_event(struct profile *profile)
{
    uint32_t event = profile_event_named(profile, WALL_EVENT_NAME);
    profile->events.items[event].unit = UNIT_NANOSECONDS;
    profile->events.items[event].is_wall = true;
    return event;
}

void profile_drop_hidden_events(struct profile *profile)
{
    const struct node *nodes = profile->tree.nodes.items;
    AUTO_FREE uint32_t *moved = memory_new(profile->tree.nodes.count, sizeof *moved);
    struct call_tree kept;
    call_tree_init(&kept);
    for (uint32_t i = 1; i < profile->tree.nodes.count; i++) {
        if (profile_is_top(profile, i)
                ? profile->events.items[profile_context_of(profile, i)->event].is_hidden
                : !moved[nodes[i].parent])
            continue;
        moved[i] = call_tree_add_child(&kept, moved[nodes[i].parent], nodes[i].label);
        kept.nodes.items[moved[i]].self = nodes[i].self;
    }
    call_tree_free(&profile->tree);
    profile->tree = kept;
    size_t count = 0;
    vector_each(bucket, &profile->time_buckets)
        if ((bucket->node = moved[bucket->node]))
            profile->time_buckets.items[count++] = *bucket;
    profile->time_buckets.count = count;
}

uint32_t profile_host_of(const struct profile *profile, uint32_t node)
{
    const struct node *nodes = profile->tree.nodes.items;
    while (profile_frame_of(profile, node)->inlined && !profile_is_top(profile, nodes[node].parent))
        node = nodes[node].parent;
    return node;
}

uint32_t profile_owner_of(const struct profile *profile, uint32_t leaf, bool keeps_inlined)
{
    uint32_t owner = profile_frame_of(profile, leaf)->marks_state ? wait_site_of(profile, leaf) : leaf;
    return keeps_inlined ? owner : profile_host_of(profile, owner);
}

struct frame frame_of_function(const struct function *function)
{
    const struct object *object = function->object;
    return (struct frame){.name = function->name,
                          .dso = function_file_name(function),
                          .path = function_path(function),
                          .start = function->start,
                          .file = function->file,
                          .line = function->line,
                          .inlined = function->inlined,
                          .kernel = object_is_kernel(object),
                          .is_interpreted = object->is_interpreted,
                          .unnamed = function->absence != 0,
                          .is_root = function->is_root,
                          .is_managed = object->kind == OBJECT_RUNTIME || object->kind == OBJECT_ANONYMOUS,
                          .is_cut = object->kind == OBJECT_CUT};
}

static int compare_texts(const char *a, const char *b)
{
    return a == b ? 0 : strcmp(a ?: "", b ?: "");
}

int frame_compare(const struct frame *a, const struct frame *b)
{
    int order = compare_texts(a->name, b->name) ?: compare_texts(a->path, b->path);
    order = order ?: COMPARE(a->inlined, b->inlined) ?: COMPARE(a->start, b->start);
    return order ?: compare_texts(a->file, b->file) ?: COMPARE(a->line, b->line);
}

uint64_t frame_hash(const struct frame *frame)
{
    uint64_t file = frame->file ? digest_of(frame->file, strlen(frame->file)).low : 0;
    return hash_pair(function_identity(frame->name, frame->path, frame->start),
                     file + ((uint64_t)frame->line << 1 | frame->inlined));
}

void profile_finish(struct profile *profile)
{
    free(profile->totals);
    profile->totals = call_tree_totals(&profile->tree);
    vector_each(event, &profile->events)
        event->total = (struct weight){0};
    call_tree_each_child(top, &profile->tree, 0)
        weight_add(&profile->events.items[profile_context_of(profile, top)->event].total,
                   profile->totals[top]);
}

void profile_path(const struct profile *profile, uint32_t node, u32_vector *path)
{
    for (path->count = 0; node; node = profile->tree.nodes.items[node].parent)
        vector_push(path, node);
}

size_t profile_used_events(const struct profile *profile)
{
    size_t used = 0;
    vector_each(event, &profile->events)
        used += profile_event_is_used(event);
    return used;
}

uint32_t profile_first_used_event(const struct profile *profile)
{
    vector_each(event, &profile->events)
        if (event->total.period)
            return (uint32_t)(event - profile->events.items);
    return 0;
}
