#include "analysis/calls/slowest.h"

struct search {
    struct slowest_calls *slowest;
    const struct call_source *source;
    const struct call_selection *selection;
    struct name_matcher wanted;
    size_t count;
    struct map by_serial;            /* the calls that were kept */
    VECTOR(struct slow_call *) open; /* those of them that are running, during the second pass */
};

static int compare_slowness(const void *first, const void *second)
{
    const struct slow_call *a = first, *b = second;
    return COMPARE(b->rank_time, a->rank_time) ?: COMPARE(a->call.serial, b->call.serial);
}

static void keep_slowest(struct search *search)
{
    vector_sort(&search->slowest->calls, compare_slowness);
    search->slowest->calls.count = MIN(search->slowest->calls.count, search->count);
}

/*
 * The first pass. It keeps the slowest calls so far, and trims them whenever it has twice the number wanted.
 */
static void consider(void *context, struct call *call, const struct call_event *event)
{
    struct search *search = context;
    struct slowest_calls *slowest = search->slowest;
    if (!name_matches(&search->wanted, search->source, call->name) || !call_is_measured(call) ||
        !selection_counts(search->selection, call))
        return;
    uint64_t time = selection_rank_time(search->selection, call);
    bool was_trimmed = slowest->candidates++ > slowest->calls.count;
    if (!was_trimmed || time >= slowest->calls.items[search->count - 1].rank_time)
        vector_push(&slowest->calls, (struct slow_call){.rank_time = time, .call = *call});
    if (slowest->calls.count / 2 > search->count)
        keep_slowest(search);
}

/* The second pass. It copies the event into each kept call that is running in the event's thread. */
static void collect(void *context, struct call *call, const struct call_event *event)
{
    struct search *search = context;
    vector_each(slow, &search->open) {
        if ((*slow)->call.thread != event->thread)
            continue;
        struct call_event *kept = vector_push(&(*slow)->events, *event);
        kept->text =
            event->text ? arena_text(&search->slowest->texts, event->text, strlen(event->text)) : NULL;
    }
}

static void collect_begin(void *context, struct call *call, const struct call_event *event)
{
    struct search *search = context;
    struct slow_call *slow = map_get_pointer(&search->by_serial, call->serial, 0);
    if (slow)
        vector_push(&search->open, slow);
    if (event->kind == CALL_ENTER || event->kind == CALL_INTERRUPT_BEGIN)
        collect(search, call, event);
}

static void collect_end(void *context, struct call *call, const struct call_event *event)
{
    struct search *search = context;
    collect(search, call, event);
    for (size_t i = search->open.count; i--;) {
        if (search->open.items[i]->call.serial == call->serial) {
            vector_splice(&search->open, i, 1, 0);
        }
    }
}

void slowest_calls_find(struct slowest_calls *slowest, struct call_source *source,
                        const struct call_selection *selection, const text_list *functions, size_t count)
{
    struct search search = {.slowest = slowest,
                            .source = source,
                            .selection = selection,
                            .wanted = {.globs = functions},
                            .count = count};
    /* The maximum depth limits what is shown inside each call, not where calls are looked for. */
    struct call_selection anywhere = *selection;
    anywhere.max_depth = 0;
    *slowest = (struct slowest_calls){0};
    calls_walk(source, &anywhere, &(struct call_visitor){.end = consider, .context = &search});
    keep_slowest(&search);
    vector_each(slow, &slowest->calls)
        map_put(&search.by_serial, slow->call.serial, 0)->pointer = slow;
    if (slowest->calls.count)
        calls_walk(source, &(struct call_selection){0},
                   &(struct call_visitor){.begin = collect_begin,
                                          .end = collect_end,
                                          .remark = collect,
                                          .context = &search,
                                          .wants_text = true});
    map_free(&search.by_serial);
    vector_free(&search.open);
    vector_free(&search.wanted.verdicts);
}

void slowest_calls_free(struct slowest_calls *slowest)
{
    vector_each(slow, &slowest->calls)
        vector_free(&slow->events);
    vector_free(&slowest->calls);
    arena_free(&slowest->texts);
}
