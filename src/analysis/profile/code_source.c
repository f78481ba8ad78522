#include "analysis/profile/code_source.h"

#include "base/sort.h"

/*
 * A spot is forgotten when it has decayed to less than this many samples. The value was chosen by judgement.
 */
#define NEGLIGIBLE_SAMPLES 0.01

_Static_assert(sizeof(struct spot_key) == 4 * sizeof(uint64_t), "it is hashed as bytes: allow no padding");

static struct counted_spot *spot_at(struct spot_counts *counts, struct spot_key key)
{
    struct digest digest = digest_of(&key, sizeof key);
    struct map_entry *entry = map_put(&counts->index, digest.low, digest.high);
    if (!entry->value) {
        vector_push(&counts->spots, (struct counted_spot){.key = key});
        entry->value = counts->spots.count;
    }
    return &counts->spots.items[entry->value - 1];
}

/* A recursive stack counts once in each spot. Returns false if this one was counted there already. */
static bool count(struct spot_counts *counts, struct spot_key key, uint64_t period)
{
    struct counted_spot *spot = spot_at(counts, key);
    if (spot->last_stack == counts->stacks)
        return false;
    spot->last_stack = counts->stacks;
    spot->samples++;
    spot->period += (double)period;
    return true;
}

void spot_counts_add(struct spot_counts *counts, struct resolver *resolver, struct namer *namer,
                     const struct sample *sample, bool with_callers)
{
    const struct stack *stack = &resolver->stack;
    uint16_t event = (uint16_t)sample->event->profile_index;
    counts->stacks++;
    count(counts, (struct spot_key){.kind = SPOT_TOTAL, .event = event}, sample->period);
    uint64_t callee = 0;
    for (size_t i = 0; i < (with_callers ? stack->count : 1); i++) {
        struct location location = with_callers ? stack->locations[i] : resolver_locate_ip(resolver, sample);
        uint64_t function = namer_function(namer, location)->identity;
        struct spot_key key = {.function = function,
                               .offset = namer_offset(namer, location),
                               .tid = sample->tid,
                               .event = event,
                               .kind = i ? SPOT_CALL : SPOT_SELF};
        bool is_wanted = !counts->only_function || function == counts->only_function;
        /* The instruction at which a thread entered the kernel has not called a function there. */
        if (is_wanted && count(counts, key, sample->period) && i && i != stack->kernel_count) {
            key.kind = SPOT_CALLEE;
            key.callee = callee;
            count(counts, key, sample->period);
        }
        callee = function;
    }
}

static void add_spot(struct spot_counts *counts, struct spot_key key, const struct counted_spot *part,
                     double factor)
{
    struct counted_spot *sum = spot_at(counts, key);
    sum->samples += part->samples * factor;
    sum->period += part->period * factor;
}

void spot_counts_absorb(struct spot_counts *counts, const struct spot_counts *earlier, double factor)
{
    vector_each(spot, &earlier->spots)
        if (spot->samples * factor >= NEGLIGIBLE_SAMPLES)
            add_spot(counts, spot->key, spot, factor);
}

void spot_counts_free(struct spot_counts *counts)
{
    vector_free(&counts->spots);
    map_free(&counts->index);
}

struct code_scope code_source_scope(const struct code_source *source, const struct profile *profile,
                                    uint32_t event)
{
    const struct profile_event *about = &profile->events.items[event];
    struct code_scope scope = {
        .event =
            source->recording ? hot_code_default_event(source->recording) : source->events->list.items[0],
        .period_unit = profile->has_fractions && about->unit != UNIT_NANOSECONDS ? COUNT_FRACTIONS : 1,
        .total = about->is_wall ? 0 : about->total.period};
    /*
     * The profile keeps the order of the events, but merges copies, such as those for the PMUs of a hybrid
     * CPU.
     */
    uint32_t number = profile->events.items[0].is_wall;
    vector_each(each, &source->events->list)
        if ((*each)->profile_index == (*each)->index && number++ == event)
            scope.event = *each;
    return scope;
}

struct reading {
    const struct code_source *source;
    const struct event *event;
    uint64_t function;
    struct reader {
        struct resolver *resolver;
        struct namer namer;
        struct spot_counts counts;
    } readers[MOST_WORKERS];
};

static void read_sample(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct reading *reading = context;
    struct reader *reader = &reading->readers[worker];
    struct recording *recording = reading->source->recording;
    const struct sample_filter *filter = reading->source->filter;
    if (sample->event->profile_index != reading->event->profile_index)
        return;
    if (!reader->resolver) {
        reader->resolver = recording_new_resolver(recording);
        namer_init(&reader->namer, recording->machine, false);
        reader->counts.only_function = reading->function;
    }
    struct resolver *resolver = reader->resolver;
    resolver_enter(resolver, sample->pid, sample->tid,
                   recording_order_time(recording, sample->time, position));
    if (filter && !sample_filter_passes(filter, sample, resolver->task.name))
        return;
    resolver_walk(resolver, sample);
    if (!filter ||
        sample_filter_passes_function(filter, namer_function(&reader->namer, resolver->stack.locations[0])))
        spot_counts_add(&reader->counts, resolver, &reader->namer, sample, true);
}

/* Adds the counts of one function to `sum`, merging those of the threads in scope. */
static void select_spots(struct spot_counts *sum, const struct spot_counts *counts,
                         const struct code_scope *scope, uint64_t function)
{
    vector_each(spot, &counts->spots) {
        struct spot_key key = spot->key;
        bool is_in_scope = key.function == function && (!scope->has_thread || key.tid == scope->thread);
        if (key.event != (uint16_t)scope->event->profile_index || !(is_in_scope || key.kind == SPOT_TOTAL))
            continue;
        key.tid = 0;
        add_spot(sum, key, spot, 1);
    }
}

static void read_recording(struct spot_counts *sum, const struct code_source *source,
                           const struct code_scope *scope, uint64_t function)
{
    struct reading reading = {.source = source, .event = scope->event, .function = function};
    recording_visit_samples(source->recording, read_sample, &reading);
    for (struct reader *reader = reading.readers; reader < reading.readers + MOST_WORKERS; reader++) {
        select_spots(sum, &reader->counts, scope, function);
        spot_counts_free(&reader->counts);
        resolver_free(reader->resolver);
        namer_free(&reader->namer);
    }
}

bool code_source_find(const struct code_source *source, const struct code_scope *scope, uint64_t function,
                      struct hot_function *hot, uint64_t *total)
{
    *hot = (struct hot_function){.function = functions_find(&source->machine->functions, function)};
    if (!hot->function || hot->function->object->kind == OBJECT_CUT ||
        hot->function->object->kind == OBJECT_NOWHERE)
        return false;
    hot->start = function_location(hot->function);
    CLEANUP(spot_counts_free) struct spot_counts counts = {0};
    if (source->recording)
        read_recording(&counts, source, scope, function);
    else
        select_spots(&counts, source->live, scope, function);
    *total = scope->total;
    double samples = 0;
    vector_each(counted, &counts.spots) {
        uint64_t period = (uint64_t)MIN(counted->period * scope->period_unit + 0.5, 0x1p63);
        struct hot_spot spot = {.offset = counted->key.offset};
        if (counted->key.kind == SPOT_TOTAL) {
            *total = scope->total ?: period;
            continue;
        }
        if (counted->key.kind == SPOT_SELF) {
            spot.weight = (struct weight){.samples = (uint64_t)(counted->samples + 0.5), .period = period};
            samples += counted->samples;
        } else if (counted->key.kind == SPOT_CALL) {
            spot.calls.period = period;
        } else {
            spot.calls = (struct calls_made){.callee = counted->key.callee, .callee_period = period};
        }
        hot->weight.period += spot.weight.period;
        vector_push(&hot->spots, spot);
    }
    hot->weight.samples = (uint64_t)(samples + 0.5);
    vector_sort_by_key(&hot->spots, offset);
    return true;
}

uint64_t code_source_neighbour(const struct code_source *source, uint64_t function, uint64_t distance)
{
    const struct function *known = functions_find(&source->machine->functions, function);
    if (!known)
        return 0;
    struct location location = function_location(known);
    location.offset += distance;
    CLEANUP(namer_free) struct namer namer;
    namer_init(&namer, source->machine, false);
    return namer_place(&namer, location)->function->identity;
}
