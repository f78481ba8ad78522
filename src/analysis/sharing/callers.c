/* Collects the call stacks of the samples that accessed each line, to show who called the contending code. */
#include "analysis/sharing/survey.h"

struct collection {
    struct survey *survey;
    /*
     * These map an access to its site and to its line. The key is the thread and the instruction, together
     * with the data address, or with 0 for a lookup that has no address.
     */
    struct map sites, lines;
    /* Maps a stack, a line and a member to the index in the line's `callers`, plus one. */
    struct map indexes;
    pthread_mutex_t lock;
};

static uint64_t access_key(int32_t tid, uint64_t ip)
{
    return hash_pair((uint32_t)tid, ip);
}

static void index_line(struct collection *collection, struct shared_line *line)
{
    vector_each(site, &line->sites) {
        const uint64_t addresses[] = {site->address, 0};
        for (size_t i = 0; i < COUNT_OF(addresses); i++) {
            map_put(&collection->sites, access_key(site->tid, site->ip), addresses[i])->pointer = site;
            map_put(&collection->lines, access_key(site->tid, site->ip), addresses[i])->pointer = line;
        }
    }
}

struct match {
    struct shared_line *line;
    const struct site *site;
};

static struct match find_access(const struct collection *collection, const struct sample *sample,
                                int32_t distance, uint64_t address)
{
    uint64_t key = access_key(sample->tid, sample->ip + (uint64_t)distance);
    return (struct match){.line = map_get_pointer(&collection->lines, key, address),
                          .site = map_get_pointer(&collection->sites, key, address)};
}

/*
 * Finds the access for a timer sample. The access just before the sampled instruction is tried first, since
 * it is the one that stalled. If only a watchpoint knows its address, it is matched without an address.
 */
static struct match match_timer_sample(const struct collection *collection, struct reader *reader,
                                       const struct sample *sample)
{
    struct sampled_state state;
    struct match match = {0};
    if (!sampled_state_read(&state, &reader->planner, reader->resolver, sample))
        return match;
    const struct planned_access *previous = &state.plan->previous;
    if (previous->size)
        match = find_access(collection, sample, previous->distance,
                            previous->address.known ? linear_value(&previous->address, state.registers) : 0);
    sampled_state_each_access(access, &state)
        if (!match.line)
            match = find_access(collection, sample, access->distance,
                                linear_value(&access->address, state.registers));
    return match;
}

static void add_stack(struct collection *collection, struct match match, const struct stack *stack)
{
    LOCKED(&collection->lock);
    struct survey *survey = collection->survey;
    struct caller caller = {.site = match.site};
    for (size_t i = stack->count; i--;) {
        const struct place *place = namer_place(&survey->stack_namer, stack->locations[i]);
        vector_push(&caller.stack, strings_add(&survey->sharing->texts, place->function->name));
        for (size_t inlined = place->inlined_count; inlined--;)
            vector_push(&caller.stack, strings_add(&survey->sharing->texts, place->inlined[inlined]->name));
    }
    struct digest names = digest_of(caller.stack.items, caller.stack.count * sizeof *caller.stack.items);
    uint64_t member = (uintptr_t)match.site->member ?: match.site->offset;
    struct map_entry *index =
        map_put(&collection->indexes, names.low, hash_pair((uintptr_t)match.line, member));
    if (index->value)
        vector_free(&caller.stack);
    else
        index->value = (size_t)(vector_push(&match.line->callers, caller) - match.line->callers.items) + 1;
    match.line->callers.items[index->value - 1].samples++;
}

static void look_at_sample(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct collection *collection = context;
    struct reader *reader = survey_enter(collection->survey, worker, sample, position);
    struct match match = {0};
    if (!collection->survey->sharing->is_hardware)
        match = match_timer_sample(collection, reader, sample);
    else if (sample->address)
        match = find_access(collection, sample, 0, sample->address);
    if (!match.line || !attr_has_stacks(&sample->event->attr))
        return;
    resolver_walk(reader->resolver, sample);
    add_stack(collection, match, &reader->resolver->stack);
}

/* Ties are broken by the names, so that the order does not depend on the worker threads. */
static int compare_callers(const void *a, const void *b)
{
    const struct caller *first = a, *second = b;
    int order = COMPARE(second->samples, first->samples)
                    ?: strcmp(first->site->member ?: "", second->site->member ?: "");
    for (size_t i = 0; !order && i < MIN(first->stack.count, second->stack.count); i++)
        order = strcmp(first->stack.items[i], second->stack.items[i]);
    return order ?: COMPARE(first->stack.count, second->stack.count) ?: COMPARE(first->site, second->site);
}

void collect_callers(struct survey *survey)
{
    struct collection collection = {.survey = survey};
    vector_each(line, &survey->sharing->lines)
        index_line(&collection, line);
    if (collection.lines.count)
        recording_visit_samples(survey->recording, look_at_sample, &collection);
    vector_each(line, &survey->sharing->lines)
        vector_sort(&line->callers, compare_callers);
    map_free(&collection.sites);
    map_free(&collection.lines);
    map_free(&collection.indexes);
}
