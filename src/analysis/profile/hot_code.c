#include "analysis/profile/hot_code.h"

#include "base/sort.h"

struct counted_location {
    struct location location;
    uint32_t event;
    struct weight weight;
};

struct counter {
    struct resolver *resolver;
    struct sample_tally tally;
    struct map index; /* by location and event, plus one */
    VECTOR(struct counted_location) locations;
};

struct counting {
    struct recording *recording;
    const struct sample_filter *filter;
    struct counter counters[MOST_WORKERS];
};

static void count_sample(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct counting *counting = context;
    struct counter *counter = &counting->counters[worker];
    struct resolver *resolver = counter->resolver =
        counter->resolver ?: recording_new_resolver(counting->recording);
    sample_tally_count(&counter->tally, sample->event);
    resolver_enter(resolver, sample->pid, sample->tid,
                   recording_moment(counting->recording, sample->time, position));
    if (counting->filter && !sample_filter_passes(counting->filter, sample, resolver->task.name))
        return;
    struct location location = resolver_locate_ip(resolver, sample);
    /* Addresses of objects leave their top 16 bits free for the event. */
    struct map_entry *entry = map_put(
        &counter->index, (uintptr_t)location.object ^ (uint64_t)sample->event->index << 48, location.offset);
    if (!entry->value) {
        vector_push(&counter->locations, (struct counted_location){location, sample->event->index});
        entry->value = counter->locations.count;
    }
    weight_add(&counter->locations.items[entry->value - 1].weight, (struct weight){1, sample->period});
}

struct grouping {
    struct hot_code *code;
    const struct sample_filter *filter;
    struct namer namer;
    struct sample_tally tally;
    struct map by_function;
};

static void add_location(struct grouping *grouping, const struct counted_location *counted)
{
    struct hot_code *code = grouping->code;
    const struct function *function = namer_function(&grouping->namer, counted->location);
    uint64_t offset = namer_offset(&grouping->namer, counted->location);
    sample_tally_add_many(&grouping->tally, function, false, counted->weight.samples);
    if (counted->event != code->event->index ||
        (grouping->filter && !sample_filter_passes_function(grouping->filter, function)))
        return;
    struct map_entry *entry = map_put(&grouping->by_function, (uintptr_t)function, 0);
    if (!entry->value) {
        vector_push(
            &code->functions,
            (struct hot_function){function, {counted->location.object, counted->location.offset - offset}});
        entry->value = code->functions.count;
    }
    struct hot_function *hot = &code->functions.items[entry->value - 1];
    vector_push(&hot->spots, (struct hot_spot){offset, counted->weight});
    weight_add(&hot->weight, counted->weight);
    weight_add(&code->total, counted->weight);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct hot_function *a = left, *b = right;
    int by_name =
        strcmp(a->function->name, b->function->name) ?: strcmp(a->start.object->path, b->start.object->path);
    return COMPARE(b->weight.period, a->weight.period) ?: by_name ?: COMPARE(a->start.offset, b->start.offset);
}

static const struct event *first_sampled(const struct recording *recording, const struct sample_tally *tally)
{
    size_t index = 0;
    while (index + 1 < tally->by_event.count && !tally->by_event.items[index])
        index++;
    return recording->file.events.list.items[index];
}

void hot_code_collect(struct hot_code *code, struct recording *recording, const struct event *event,
                      const struct sample_filter *filter)
{
    struct counting counting = {recording, filter};
    struct grouping grouping = {
        code, filter, .tally.malformed = recording_visit_samples(recording, count_sample, &counting)};
    namer_init(&grouping.namer, recording->machine, false);
    for (size_t i = 0; i < MOST_WORKERS; i++)
        sample_tally_merge(&grouping.tally, &counting.counters[i].tally);
    *code = (struct hot_code){recording, event ?: first_sampled(recording, &grouping.tally)};
    for (struct counter *counter = counting.counters; counter < counting.counters + MOST_WORKERS; counter++) {
        vector_each(counted, &counter->locations)
            add_location(&grouping, counted);
        resolver_free(counter->resolver);
        map_free(&counter->index);
        vector_free(&counter->locations);
    }
    vector_each(function, &code->functions)
        vector_sort_by_key(&function->spots);
    vector_sort(&code->functions, heaviest_first);
    struct health_facts facts = recording_facts(recording, &grouping.tally);
    code->health = health_assess(&facts);
    code->health.stacks_unread = true;
    namer_free(&grouping.namer);
    sample_tally_free(&grouping.tally);
    map_free(&grouping.by_function);
}

void hot_code_free(struct hot_code *code)
{
    vector_each(function, &code->functions)
        vector_free(&function->spots);
    vector_free(&code->functions);
    health_free(&code->health);
}
