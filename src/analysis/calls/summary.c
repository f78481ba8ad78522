#include "analysis/calls/summary.h"

/* How many calls are added to the totals at once. It affects only speed. */
enum { BATCH = 256 };

struct measured_call {
    struct call_times times;
    uint32_t name;
};

struct adding {
    struct call_summary *summary;
    const struct call_selection *selection;
    struct map sources, victims; /* Their values are indexes plus one. */
    /* Calls are added to the totals in batches, so that their cache misses overlap. */
    struct measured_call batch[BATCH];
    size_t batched;
};

ALWAYS_INLINE void add_measured(struct call_totals *totals, const struct call_times *times, bool wants_net)
{
    totals->count++;
    totals->times.total += times->total;
    totals->times.self += times->self;
    totals->times.children += times->children;
    totals->times.interrupts += times->interrupts;
    totals->times.sleep += times->sleep;
    latencies_add(&totals->latencies, wants_net ? call_net_time(times) : times->total);
}

static void add_unmeasured(struct call_totals *totals, const struct call *call)
{
    totals->count += !call->lacks_start;
    totals->incomplete += call->lacks_start != call->lacks_end;
    totals->unmeasured_at_least += call_net_time(&call->times);
}

static void add_batch(struct adding *adding)
{
    struct call_totals *functions = adding->summary->functions.items;
    for (const struct measured_call *call = adding->batch; call < adding->batch + adding->batched; call++)
        add_measured(&functions[call->name], &call->times, adding->selection->no_interrupts);
    adding->batched = 0;
}

static void add_victim(struct adding *adding, size_t index, const struct call *interrupt)
{
    struct interrupt_source *source = &adding->summary->sources.items[index];
    /* A softirq that runs at the end of a hard interrupt delays the function that the hard interrupt hit. */
    const struct call *hit = interrupt - 1;
    while (hit->interrupt || (interrupt->interrupt == INTERRUPT_SOFT && hit->context))
        hit--;
    struct map_entry *entry = map_put(&adding->victims, index, (uint64_t)hit->thread << 32 | hit->name);
    if (!entry->value) {
        vector_push(&source->victims, (struct victim){.thread = hit->thread, .function = hit->name});
        entry->value = source->victims.count;
    }
    source->victims.items[entry->value - 1].count++;
    source->victims.items[entry->value - 1].time +=
        call_is_measured(interrupt) ? call_net_time(&interrupt->times) : 0;
}

static void add_interrupt(struct adding *adding, const struct call *interrupt)
{
    struct call_summary *summary = adding->summary;
    struct map_entry *entry = map_put(&adding->sources, interrupt->interrupt, interrupt->name);
    if (!entry->value) {
        vector_push(&summary->sources, (struct interrupt_source){.totals = {.name = interrupt->name},
                                                                 .kind = interrupt->interrupt});
        entry->value = summary->sources.count;
    }
    struct call_totals *totals = &summary->sources.items[entry->value - 1].totals;
    if (call_is_measured(interrupt))
        add_measured(totals, &interrupt->times, true);
    else
        add_unmeasured(totals, interrupt);
    summary->interrupts[interrupt->interrupt] += !interrupt->lacks_start;
    summary->partial_interrupts += interrupt->lacks_start;
    if (!interrupt->lacks_start)
        add_victim(adding, entry->value - 1, interrupt);
}

static void add_call(void *context, struct call *call, const struct call_event *event)
{
    struct adding *adding = context;
    struct call_summary *summary = adding->summary;
    if (UNLIKELY(!selection_counts(adding->selection, call)))
        return;
    if (UNLIKELY(call->interrupt)) {
        add_interrupt(adding, call);
        return;
    }
    if (UNLIKELY(call->name >= summary->functions.count))
        vector_extend(&summary->functions, (size_t)call->name + 1);
    if (UNLIKELY(!call_is_measured(call))) {
        add_unmeasured(&summary->functions.items[call->name], call);
        return;
    }
    summary->measured_without_entry += call->lacks_start;
    adding->batch[adding->batched++] = (struct measured_call){.times = call->times, .name = call->name};
    if (UNLIKELY(adding->batched == BATCH))
        add_batch(adding);
}

static int compare_totals(const void *first, const void *second, void *source)
{
    const struct call_totals *a = first, *b = second;
    const struct call_name *names = ((const struct call_source *)source)->names.items;
    int order = COMPARE(b->times.total, a->times.total) ?: COMPARE(b->count, a->count);
    return order ?: strcmp(names[a->name].text, names[b->name].text);
}

static int compare_sources(const void *first, const void *second, void *source)
{
    const struct interrupt_source *a = first, *b = second;
    int order = COMPARE(call_net_time(&b->totals.times), call_net_time(&a->totals.times));
    return order ?: compare_totals(a, b, source) ?: COMPARE(b->kind, a->kind);
}

static int compare_victims(const void *first, const void *second, void *context)
{
    const struct victim *a = first, *b = second;
    const struct call_source *source = context;
    return COMPARE(b->time, a->time) ?: COMPARE(b->count, a->count) ?:
           COMPARE(source->threads.items[a->thread].tid, source->threads.items[b->thread].tid) ?:
           strcmp(source->names.items[a->function].text, source->names.items[b->function].text);
}

/* Until now `functions` is indexed by name. This drops the names that were never called. */
static void list_functions(struct call_summary *summary)
{
    size_t kept = 0;
    for (uint32_t name = 0; name < summary->functions.count; name++) {
        struct call_totals totals = summary->functions.items[name];
        totals.name = name;
        summary->calls += totals.count;
        summary->incomplete_calls += totals.incomplete;
        summary->is_timed |= totals.latencies.count;
        if (totals.count || (name && totals.incomplete))
            summary->functions.items[kept++] = totals;
    }
    summary->functions.count = kept;
}

#define SORT(v, compare, source)                                                                             \
    ((v)->count > 1 ? qsort_r((v)->items, (v)->count, vector_item_size(v), compare, source) : (void)0)

void call_summary_make(struct call_summary *summary, struct call_source *source,
                       const struct call_selection *selection)
{
    struct adding adding = {.summary = summary, .selection = selection};
    *summary = (struct call_summary){.source = source};
    calls_walk(source, selection, &(struct call_visitor){.end = add_call, .context = &adding});
    add_batch(&adding);
    map_free(&adding.sources);
    map_free(&adding.victims);
    list_functions(summary);
    SORT(&summary->functions, compare_totals, source);
    SORT(&summary->sources, compare_sources, source);
    vector_each(interrupt, &summary->sources)
        SORT(&interrupt->victims, compare_victims, source);
}

void call_summary_free(struct call_summary *summary)
{
    vector_each(function, &summary->functions)
        latencies_free(&function->latencies);
    vector_each(source, &summary->sources) {
        latencies_free(&source->totals.latencies);
        vector_free(&source->victims);
    }
    vector_free(&summary->functions);
    vector_free(&summary->sources);
}

struct health calls_health(const struct call_source *source)
{
    const struct call_account *account = &source->account;
    struct health health = {.samples = account->events,
                            .counted_thing = "event",
                            .lost = account->lost,
                            .complete = !account->damaged};
    if (account->lost)
        health_add_note(
            &health,
            "At least %s %s lost, and the time of lost calls counts as their callers' own. Trace fewer "
            "functions, or with a larger buffer.",
            GROUPED(account->lost), account->lost == 1 ? "event was" : "events were");
    if (!account->has_calls)
        health_add_note(&health,
                        "No function call was understood in this input, so it shows nothing about calls. "
                        "To trace them, use perfglass graph record.");
    else if (!account->has_durations)
        health_add_note(&health,
                        "The trace has no durations, so its calls are counted but not timed. For "
                        "durations, use the function_graph tracer with its option funcgraph-duration.");
    vector_each(note, &account->notes)
        health_add_note(&health, "%s", *note);
    health_note_shrinking(&health);
    return health;
}
