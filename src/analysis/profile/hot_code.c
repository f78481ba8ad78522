#include "analysis/profile/hot_code.h"

#include "base/sort.h"
#include "base/text.h"

/* What one worker thread has collected. */
struct counter {
    struct resolver *resolver;
    struct namer namer;
    struct sample_tally tally;
    VECTOR(struct hot_function) functions; /* by id */
    struct map spots; /* Maps function id and offset to the index in its spots, plus one */
};

struct counting {
    const struct hot_code *code;
    const struct sample_filter *filter;
    const char *symbol;
    struct counter counters[MOST_WORKERS];
};

bool hot_function_is_called(const struct hot_function *hot, const char *symbol)
{
    const char *rest = text_after(hot->function->name, symbol);
    return rest && (!*rest || *rest == '.');
}

static void add_to_function(const struct counting *counting, struct counter *counter,
                            const struct function *function, struct location location, struct weight weight)
{
    vector_extend(&counter->functions, function->id + 1);
    struct hot_function *hot = &counter->functions.items[function->id];
    uint64_t offset = namer_offset(&counter->namer, location);
    bool is_new = !hot->function;
    if (is_new)
        *hot = (struct hot_function){
            .function = function, .start = {.object = location.object, .offset = location.offset - offset}};
    weight_add(&hot->weight, weight);
    if (!hot->spots.count &&
        !(is_new && (!counting->symbol || hot_function_is_called(hot, counting->symbol))))
        return;
    struct map_entry *entry = map_put(&counter->spots, function->id, offset);
    if (!entry->value) {
        vector_push(&hot->spots, (struct hot_spot){.offset = offset});
        entry->value = hot->spots.count;
    }
    weight_add(&hot->spots.items[entry->value - 1].weight, weight);
}

static void count_sample(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct counting *counting = context;
    struct recording *recording = counting->code->recording;
    struct counter *counter = &counting->counters[worker];
    if (sample->event->describes_waits)
        return;
    if (!counter->resolver) {
        counter->resolver = recording_new_resolver(recording);
        namer_init(&counter->namer, recording->machine, false);
    }
    sample_tally_count(&counter->tally, sample);
    resolver_enter(counter->resolver, sample->pid, sample->tid,
                   recording_order_time(recording, sample->time, position));
    if (counting->filter && !sample_filter_passes(counting->filter, sample, counter->resolver->task.name))
        return;
    struct location location = resolver_locate_ip(counter->resolver, sample);
    const struct function *function = namer_function(&counter->namer, location);
    sample_tally_add(&counter->tally, function, false);
    if (sample->event->profile_index == counting->code->event->profile_index &&
        (!counting->filter || sample_filter_passes_function(counting->filter, function)))
        add_to_function(counting, counter, function, location,
                        (struct weight){.samples = 1, .period = sample->period});
}

/* Adds a counter's functions to the result, which is still indexed by function id, and frees the counter. */
static void drain(struct counter *counter, struct hot_code *code, struct sample_tally *tally)
{
    vector_each(hot, &counter->functions) {
        struct hot_function *sum = &code->functions.items[hot - counter->functions.items];
        if (!sum->function)
            *sum = (struct hot_function){.function = hot->function, .start = hot->start};
        weight_add(&sum->weight, hot->weight);
        weight_add(&code->total, hot->weight);
        if (hot->spots.count)
            vector_append(&sum->spots, hot->spots.items, hot->spots.count);
        vector_free(&hot->spots);
    }
    sample_tally_merge(tally, &counter->tally);
    resolver_free(counter->resolver);
    namer_free(&counter->namer);
    map_free(&counter->spots);
    vector_free(&counter->functions);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct hot_function *a = left, *b = right;
    if (a->weight.period != b->weight.period)
        return COMPARE(b->weight.period, a->weight.period);
    int by_name =
        strcmp(a->function->name, b->function->name) ?: strcmp(a->start.object->path, b->start.object->path);
    return by_name ?: COMPARE(a->start.offset, b->start.offset);
}

static void order_functions(struct hot_code *code)
{
    size_t kept = 0;
    vector_each(hot, &code->functions) {
        vector_sort_by_key(&hot->spots, offset);
        if (hot->function)
            code->functions.items[kept++] = *hot;
    }
    code->functions.count = kept;
    vector_sort(&code->functions, heaviest_first);
}

const struct event *hot_code_default_event(const struct recording *recording)
{
    const struct perf_file *file = &recording->file;
    for (size_t i = 0; i < file->events.list.count; i++)
        if (perf_file_samples_of(file, i) && !file->events.list.items[i]->describes_waits)
            return file->events.list.items[i];
    return file->events.list.items[0];
}

void hot_code_collect(struct hot_code *code, struct recording *recording, const struct event *event,
                      const struct sample_filter *filter, const char *symbol)
{
    *code = (struct hot_code){.recording = recording, .event = event ?: hot_code_default_event(recording)};
    struct counting counting = {.code = code, .filter = filter, .symbol = symbol};
    CLEANUP(sample_tally_free)
    struct sample_tally tally = {.malformed = recording_visit_samples(recording, count_sample, &counting)};
    vector_extend(&code->functions, recording->machine->functions.by_id.count);
    for (size_t i = 0; i < MOST_WORKERS; i++)
        drain(&counting.counters[i], code, &tally);
    order_functions(code);
    struct health_facts facts = recording_facts(recording, &tally);
    struct balance_facts for_balance = balance_facts_of(&facts);
    const struct event *first_copy = recording->file.events.list.items[code->event->profile_index];
    struct time_balance balance;
    /* A function's share is of the true total, as in a report. */
    if (!filter && time_balance_find(&for_balance, first_copy, &balance))
        for (enum unseen_reason reason = 0; reason < UNSEEN_REASONS; reason++)
            code->total.period += (uint64_t)(time_balance_shown(&balance, reason) * balance.periods_per_ns);
    code->health = health_assess(&facts);
    code->health.stacks_unread = true;
}

void hot_code_free(struct hot_code *code)
{
    vector_each(function, &code->functions)
        vector_free(&function->spots);
    vector_free(&code->functions);
    health_free(&code->health);
}
