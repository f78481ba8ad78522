#include "analysis/profile/profile.h"

#include "base/sort.h"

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
    vector_free(&profile->moments);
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
    uint64_t detail = profile->identity == SAME_NAME ? 0 : digest_of(details, sizeof details).low;
    struct map_entry *entry = map_put(&profile->frame_ids, (uintptr_t)kept.name, detail);
    if (!entry->value) {
        vector_push(&profile->frames, kept);
        entry->value = profile->frames.count;
    } else if (frame_compare(&kept, &profile->frames.items[entry->value - 1]) < 0) {
        /* Which of the merged frames stands for them all must not depend on which came first. */
        profile->frames.items[entry->value - 1] = kept;
    }
    return (uint32_t)entry->value - 1;
}

uint32_t profile_add_context(struct profile *profile, const struct context *context)
{
    struct context kept = *context;
    kept.comm = keep(profile, context->comm);
    kept.source_line = keep(profile, context->source_line);
    kept.host = keep(profile, context->host);
    struct digest key = digest_of(&kept, sizeof kept);
    struct map_entry *entry = map_put(&profile->context_ids, key.low, key.high);
    if (!entry->value) {
        vector_push(&profile->contexts, kept);
        entry->value = profile->contexts.count;
    }
    return (uint32_t)entry->value - 1;
}

static int compare_texts(const char *a, const char *b)
{
    return a == b ? 0 : strcmp(a ?: "", b ?: "");
}

int frame_compare(const struct frame *a, const struct frame *b)
{
    return compare_texts(a->name, b->name)
               ?: compare_texts(a->path, b->path) ?: COMPARE(a->inlined, b->inlined) ?: COMPARE(a->start, b->start);
}

int context_compare(const struct context *a, const struct context *b)
{
    int by_task = compare_texts(a->comm, b->comm) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
    int by_place = COMPARE(a->cpu, b->cpu) ?: compare_texts(a->source_line, b->source_line);
    return COMPARE(a->event, b->event)
               ?: compare_texts(a->host, b->host) ?: by_task ?: by_place ?: COMPARE(a->mispredicted, b->mispredicted);
}

static int compare_frame_ids(const void *a, const void *b, void *profile)
{
    const struct frame *frames = ((const struct profile *)profile)->frames.items;
    return frame_compare(&frames[*(const uint32_t *)a], &frames[*(const uint32_t *)b]);
}

static int compare_context_ids(const void *a, const void *b, void *profile)
{
    const struct context *contexts = ((const struct profile *)profile)->contexts.items;
    return context_compare(&contexts[*(const uint32_t *)a], &contexts[*(const uint32_t *)b]);
}

static uint32_t *rank(struct profile *profile, size_t count,
                      int (*compare)(const void *, const void *, void *))
{
    AUTO_FREE uint32_t *order = memory_new(count, sizeof *order);
    uint32_t *ranks = memory_new(count, sizeof *ranks);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare, profile);
    for (uint32_t i = 0; i < count; i++)
        ranks[order[i]] = i;
    return ranks;
}

void profile_order_by_name(struct profile *profile)
{
    AUTO_FREE uint32_t *context_ranks = rank(profile, profile->contexts.count, compare_context_ids);
    AUTO_FREE uint32_t *frame_ranks = rank(profile, profile->frames.count, compare_frame_ids);
    call_tree_order(&profile->tree, context_ranks, frame_ranks);
}

void profile_finish(struct profile *profile)
{
    free(profile->totals);
    profile->totals = call_tree_totals(&profile->tree);
    vector_each(event, &profile->events)
        event->total = (struct weight){0};
    call_tree_each_child(top, &profile->tree, 0) weight_add(
        &profile->events.items[profile_context_of(profile, top)->event].total, profile->totals[top]);
    vector_sort_by_key(&profile->moments);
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
        used += event->total.samples || event->total.period;
    return used;
}
