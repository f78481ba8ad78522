/*
 * Turns each thread's entries into stacks of a profile. It also makes the estimates that depend on the
 * thread's totals.
 */
#include "analysis/waits/wait_estimates.h"

#define STATE_FILE "[wall]"
#define NOT_CAUGHT "[stack not caught]"

/* What a thread's totals say about each of its entries. */
struct factors {
    double time_per_period; /* It converts the periods of the thread's CPU samples to nanoseconds. */
    double not_sampled;     /* The share of its running time that the samples do not cover. */
    struct wait_estimates waits;
};

struct settlement {
    struct wall *wall;
    struct profile *profile;
    uint32_t event;
    const char *host;
    double periods_per_ns;
    uint32_t *frames;  /* The cache that wall_stacks_insert needs. */
    struct map leaves; /* Maps a top node and a stack to the stack's innermost node. */
    struct map marked; /* Maps a top node, a stack and a state to the node of the state's frame. */
    double carried;    /* The fraction of a nanosecond that rounding has left over. */
};

/* A part of an entry's time. */
struct portion {
    enum thread_state state;
    bool is_estimate;
    double time;
};

static double time_per_period(const struct settlement *settlement, const double *amounts, double samples)
{
    const struct wall *wall = settlement->wall;
    if (!(amounts[ENTRY_SAMPLED] > 0))
        return 0;
    const struct perf_event_attr *attr = &wall->cpu_event->attr;
    double periods_per_ns = attr_is_clock(attr) ? 1 : settlement->periods_per_ns;
    if (!wall->has_schedule)
        return periods_per_ns > 0
                   ? 1 / periods_per_ns
                   : samples * (double)(event_time_per_sample(attr) ?: MILLISECOND) / amounts[ENTRY_SAMPLED];
    /* Time in which samples could not be taken must not be credited to the functions that were sampled. */
    double to_fill = amounts[ENTRY_RUNNING] / amounts[ENTRY_SAMPLED];
    return periods_per_ns > 0 ? MIN(1 / periods_per_ns, to_fill) : to_fill;
}

static void find_factors(const struct settlement *settlement, struct wall_thread *thread,
                         struct factors *factors)
{
    const struct wall *wall = settlement->wall;
    double amounts[ENTRY_KINDS] = {0}, samples = 0;
    wall_each_entry(entry, wall, thread) {
        amounts[entry->key.kind] += (double)entry->amount;
        samples += (double)entry->samples;
    }
    factors->time_per_period = time_per_period(settlement, amounts, samples);
    double sampled = factors->time_per_period * amounts[ENTRY_SAMPLED];
    factors->not_sampled = sampled < amounts[ENTRY_RUNNING] ? 1 - sampled / amounts[ENTRY_RUNNING] : 0;
    wait_estimates_make(&factors->waits, wall, thread);
}

static bool is_not_caught(const struct wall *wall, const struct wall_entry *entry, struct portion portion)
{
    return portion.state == STATE_BLOCKED && entry->key.stack == NO_STACK && wall->has_wait_stacks;
}

/* A preempted thread waits for nothing but a CPU, whatever its stack is. */
static const char *wait_of(const struct wall *wall, const struct wall_entry *entry, struct portion portion)
{
    const struct wall_stack *stack = &wall->stacks.list.items[entry->key.stack];
    if (is_not_caught(wall, entry, portion))
        return NOT_CAUGHT;
    if (portion.state == STATE_RUNNABLE)
        return stack->wait ?: "[runnable]";
    /* The object of a wait, such as a port or an address, is rarely the same in two runs. */
    return wall->setup.options->compares_runs ? stack->kind : stack->wait;
}

static char *name_of_mark(const struct wall *wall, const struct wall_entry *entry, struct portion portion)
{
    const char *suffix = portion.is_estimate ? ", estimated" : "", *wait = wait_of(wall, entry, portion);
    if (portion.state == STATE_RUNNING)
        return text_copy("[running, not sampled]");
    if (portion.state == STATE_UNKNOWN)
        return text_copy("[state unknown]");
    if (portion.state == STATE_RUNNABLE)
        return text_format("[runnable%s]", suffix);
    if (is_not_caught(wall, entry, portion))
        return text_format("[blocked, stack not caught%s]", suffix);
    return text_format("[blocked%s%s%s]", wait ? ": " : "", wait ?: "", suffix);
}

/* Returns the node in which the portion's stack ends. */
static uint32_t node_of(struct settlement *settlement, uint32_t top, const struct wall_entry *entry,
                        struct portion portion)
{
    const struct wall *wall = settlement->wall;
    uint32_t stack = entry->key.stack;
    uint64_t mark = (uint64_t)stack << 32 | (uint64_t)portion.state << 1 | portion.is_estimate;
    uint32_t node = (uint32_t)map_get(&settlement->marked, top, mark);
    if (node)
        return node;
    struct map_entry *leaf = map_put(&settlement->leaves, top, stack);
    leaf->value =
        leaf->value ?: wall_stacks_insert(&wall->stacks, stack, settlement->profile, top, settlement->frames);
    node = (uint32_t)leaf->value;
    if (portion.state != STATE_RUNNING || stack == NO_STACK) {
        AUTO_FREE char *name = name_of_mark(wall, entry, portion);
        struct frame frame = {.name = name,
                              .dso = STATE_FILE,
                              .path = STATE_FILE,
                              .marks_state = true,
                              .state = portion.state,
                              .is_estimate = portion.is_estimate,
                              .unseen = portion.state == STATE_RUNNING || portion.state == STATE_UNKNOWN};
        node =
            call_tree_child(&settlement->profile->tree, node, profile_add_frame(settlement->profile, &frame));
    }
    map_put(&settlement->marked, top, mark)->value = node;
    return node;
}

static struct context context_of(const struct settlement *settlement, const struct wall_entry *entry,
                                 struct portion portion)
{
    const struct wall *wall = settlement->wall;
    const struct entry_key *key = &entry->key;
    bool is_blocked = portion.state == STATE_BLOCKED;
    const char *wait = portion.state == STATE_RUNNING ? "[running]" : wait_of(wall, entry, portion);
    const struct wall_stack *stack = &wall->stacks.list.items[key->stack];
    struct context context = {.event = settlement->event,
                              .comm = key->name,
                              .pid = key->thread->pid,
                              .tid = key->thread->tid,
                              .cpu = key->cpu,
                              .host = settlement->host,
                              .pmu = STATE_FILE,
                              .source_line = stack->source_line ?: STATE_FILE,
                              .source_file = stack->source_file ?: STATE_FILE,
                              .state = thread_state_name(portion.state),
                              .wait = wait ?: UNKNOWN_WAIT,
                              .waker = is_blocked ? key->waker : NULL,
                              .is_idle = key->thread->is_idle,
                              .waits_for_work =
                                  is_blocked && wall_waits_for_work(wall, key->thread, key->stack)};
    return context_restrict(&context, wall->context_fields);
}

/* As for samples, a filter on functions or files looks only at the function whose self time this is. */
static bool passes_filter(const struct settlement *settlement, uint32_t node)
{
    const struct profile *profile = settlement->profile;
    const struct sample_filter *filter = settlement->wall->setup.options->filter;
    if (!filter || !(filter->symbols.count || filter->dsos.count))
        return true;
    const struct frame *frame = profile_frame_of(profile, profile_owner_of(profile, node, false));
    return sample_filter_passes_symbol(filter, frame->name, frame->dso, frame->path);
}

static void count_for_health(struct wall *wall, const struct wall_entry *entry, struct portion portion)
{
    struct wall_totals *totals = &wall->totals;
    totals->states[portion.state] += portion.time;
    /* Idle threads are counted apart, or a large pool of them would make every missing share seem small. */
    if (entry->key.thread->is_idle) {
        totals->idle += portion.time;
        totals->idle_not_caught += is_not_caught(wall, entry, portion) ? portion.time : 0;
        return;
    }
    totals->not_caught += is_not_caught(wall, entry, portion) ? portion.time : 0;
    totals->at_most += entry->key.kind == ENTRY_AT_MOST ? portion.time : 0;
    if (portion.state != STATE_RUNNING && wall->stacks.list.items[entry->key.stack].is_cut)
        totals->cut += portion.time;
}

static void add_portion(struct settlement *settlement, const struct wall_entry *entry, struct portion portion)
{
    struct profile *profile = settlement->profile;
    const struct profile_options *options = settlement->wall->setup.options;
    count_for_health(settlement->wall, entry, portion);
    double time = MIN(portion.time + settlement->carried, 0x1p62);
    struct weight weight = {.period = (uint64_t)MAX(time + 0.5, 0)};
    settlement->carried = time - (double)weight.period;
    if (!weight.period || (options->drops_idle && entry->key.thread->is_idle))
        return;
    struct context context = context_of(settlement, entry, portion);
    /* With a timeline, the time buckets distinguish the threads, so the tree does not need to. */
    struct context in_tree =
        options->time_slice ? context_restrict(&context, ~(unsigned)(BY_PID | BY_TID)) : context;
    uint32_t top = call_tree_child(&profile->tree, 0, profile_add_context(profile, &in_tree));
    uint32_t node = node_of(settlement, top, entry, portion);
    if (!passes_filter(settlement, node))
        return;
    weight_add(&profile->tree.nodes.items[node].self, weight);
    /*
     * The totals of perf's --off-cpu have no timestamps. They can be spread over slices, but an exact
     * timeline leaves them out.
     */
    if (options->time_slice &&
        !(wall_is_exact_timeline(settlement->wall) && settlement->wall->totals.has_times_missing))
        vector_push(&profile->time_buckets,
                    (struct time_bucket){.time = entry->key.time + profile->wall_offset,
                                         .node = node,
                                         .context = profile_add_context(profile, &context),
                                         .weight = weight});
}

static void add_blocked(struct settlement *settlement, const struct wall_entry *entry,
                        struct delayed_time blocked, bool is_estimate)
{
    double delay = MIN(blocked.delay, blocked.time);
    if (blocked.time > delay)
        add_portion(settlement, entry,
                    (struct portion){
                        .state = STATE_BLOCKED, .is_estimate = is_estimate, .time = blocked.time - delay});
    if (delay > 0)
        add_portion(settlement, entry,
                    (struct portion){.state = STATE_RUNNABLE, .is_estimate = true, .time = delay});
}

static void add_waits(struct settlement *settlement, const struct wall_entry *entry,
                      const struct wait_estimates *estimates)
{
    struct wall_totals *totals = &settlement->wall->totals;
    struct delayed_time extra = wait_estimates_extra_time(estimates, entry);
    add_blocked(settlement, entry, wait_estimates_own_time(estimates, entry),
                entry->key.kind == ENTRY_AT_MOST);
    add_blocked(settlement, entry, extra, true);
    if (!entry->key.thread->is_idle) {
        totals->pooled += extra.time;
        totals->delay_in_pool += extra.delay;
    }
}

static void add_entry(struct settlement *settlement, const struct wall_entry *entry,
                      const struct factors *factors)
{
    struct portion portion = {.time = (double)entry->amount};
    switch (entry->key.kind) {
    case ENTRY_SAMPLED:
    case ENTRY_RUNNING:
        portion.state = STATE_RUNNING;
        portion.time *= entry->key.kind == ENTRY_SAMPLED ? factors->time_per_period : factors->not_sampled;
        return add_portion(settlement, entry, portion);
    case ENTRY_RUNNABLE:
    case ENTRY_UNKNOWN:
        portion.state = entry->key.kind == ENTRY_RUNNABLE ? STATE_RUNNABLE : STATE_UNKNOWN;
        return add_portion(settlement, entry, portion);
    default:
        return add_waits(settlement, entry, &factors->waits);
    }
}

void wall_settle(struct wall *wall, struct profile *profile, double periods_per_ns, const char *host)
{
    AUTO_FREE uint32_t *frames = memory_new(wall->stacks.tree.frames.count, sizeof *frames);
    struct settlement settlement = {.wall = wall,
                                    .profile = profile,
                                    .event = profile_add_wall_event(profile),
                                    .host = host,
                                    .periods_per_ns = periods_per_ns,
                                    .frames = frames};
    wall_find_idle_threads(wall);
    vector_each(each, &wall->threads) {
        struct wall_thread *thread = *each;
        struct factors factors;
        find_factors(&settlement, thread, &factors);
        settlement.carried = 0;
        wall_each_entry(entry, wall, thread)
            add_entry(&settlement, entry, &factors);
        wait_estimates_free(&factors.waits);
        thread->last_entry = 0;
        thread->longest_wait = thread->longest_wait_stack = 0;
        thread->waits_without_wake_up = 0;
    }
    vector_free(&wall->entries);
    map_free(&wall->entry_by_key);
    map_free(&settlement.leaves);
    map_free(&settlement.marked);
}
