#include "live/session/live_profile.h"

#include "analysis/profile/from_recording.h"
#include "analysis/profile/unseen_rows.h"
#include "base/clock.h"

static void take_other(void *context, struct bytes record, const struct side_band *parsed)
{
    struct live_profile *live = context;
    if (live->wall.wall)
        live_wall_add_side_band(&live->wall, record, parsed);
}

static void forget_names(struct live_profile *live)
{
    if (live->wall.wall)
        wall_forget_names(live->wall.wall);
    else
        collector_forget_names(live->collector);
}

static void begin_samples(void *context)
{
    struct live_profile *live = context;
    if (jit_watch_refresh_if_due(&live->session.jits, &live->session.machine->origin))
        forget_names(live);
    resolver_reset(live->collector->resolver, false);
}

/* The resolver must have entered the sample's task, and hold its stack if `with_callers` is set. */
static void count_spots(struct live_profile *live, const struct sample *sample, bool with_callers)
{
    struct resolver *resolver = live->collector->resolver;
    struct namer *namer = &live->collector->namer;
    const struct sample_filter *filter = live->options.filter;
    if (filter &&
        !(sample_filter_passes(filter, sample, resolver->task.name) &&
          sample_filter_passes_function(filter, namer_function(namer, resolver_locate_ip(resolver, sample)))))
        return;
    spot_counts_add(&live->pending_spots, resolver, namer, sample, with_callers);
}

static void take_sample(void *context, const struct record *record, const struct sample *sample)
{
    struct live_profile *live = context;
    sample_feed_prepare(&live->session.feed, sample, live->collector->resolver);
    collector_add(live->collector, sample, sample->time, true);
    if (live->keeps_spots)
        count_spots(live, sample, collector_walks(live->collector, sample));
    session_learn_from_stack(&live->session, live->collector->resolver, sample);
    live->pending++;
}

static void take_sample_for_wall(void *context, const struct record *record, const struct sample *sample)
{
    struct live_profile *live = context;
    live_wall_add_sample(&live->wall, record, sample);
    if (event_is_wait(sample->event))
        return;
    live->pending++;
    if (live->keeps_spots) {
        resolver_enter(live->collector->resolver, sample->pid, sample->tid, sample->time);
        count_spots(live, sample, false);
    }
}

static void take_switches(void *context, struct bytes records)
{
    live_wall_add_switches(&((struct live_profile *)context)->wall, records);
}

/* Either no event has an overwrite term, or all have the same one, which then overrides --overwrite. */
static bool decide_overwriting(struct sampling_options *options, struct error *error)
{
    vector_each(spec, &options->events) {
        if (spec->overwrite != options->events.items[0].overwrite)
            return FAIL_USAGE(error, "top needs all events to agree: give every one /overwrite/, or every "
                                     "one /no-overwrite/, or neither");
        if (spec->overwrite)
            options->overwrite = spec->overwrite == CHOICE_YES;
    }
    /* Stack copies would be read too late to unwind them, so overwriting rings use frame pointer chains. */
    if (options->overwrite && !options->stacks_chosen)
        options->stacks.method = STACKS_FRAME_POINTER;
    return true;
}

bool live_profile_open(struct live_profile *live, struct sampling_options *options, char *const *command,
                       int command_output, struct error *error)
{
    profile_init(&live->profile, SAME_FUNCTION);
    if (!decide_overwriting(options, error) ||
        !session_open(&live->session, options, command, command_output, error))
        return false;
    live->session.machine->origin.options.force = live->trusts_any_owner;
    live->session.machine->origin.options.shows_interpreter = live->shows_interpreter;
    struct session_consumer consumer = {.context = live,
                                        .other = take_other,
                                        .begin_samples = begin_samples,
                                        .sample = take_sample,
                                        .names_at_once = true};
    if (options->wall) {
        if (!live_wall_open(&live->wall, &live->session, &live->options, error))
            return false;
        live->collector = wall_collector(live->wall.wall);
        consumer.sample = consumer.wait = take_sample_for_wall;
        consumer.switches = take_switches;
    } else {
        live->collector = collector_new(resolver_new(live->session.machine), &live->options);
        live->collector->sums_by_task = live->session.tally.keep_task_times =
            !live->session.target.system_wide;
    }
    session_begin(&live->session, consumer);
    if (!live->session.set.events.list.items[0]->attr.exclude_kernel)
        machine_prefetch_kernel_symbols(live->session.machine);
    live->updated = clock_now();
    return run_start_command(&live->session.run, error);
}

static void prune(struct live_profile *live, uint64_t read_up_to)
{
    live->pruning.tally = &live->collector->tally;
    if (pruning_run(&live->pruning, &live->session, live->collector->resolver,
                    subtract_saturating(read_up_to, SECOND)))
        forget_names(live);
}

/* Adds the time that has gone unseen since the last update. */
static void add_unseen_time(struct live_profile *live, const struct health_facts *facts,
                            struct profile *profile, const uint32_t *numbers)
{
    struct session *session = &live->session;
    struct balance_facts for_balance = balance_facts_of(facts);
    struct unseen_source source = {.tasks = &session->machine->tasks,
                                   .account = facts->account,
                                   .records = &session->tally,
                                   .task_periods = &live->collector->task_periods,
                                   .range.last = UINT64_MAX - 1};
    vector_extend(&live->balances, facts->events->list.count);
    vector_each(each, &facts->events->list) {
        uint32_t event = (*each)->index;
        struct time_balance balance;
        if (!time_balance_find(&for_balance, *each, &balance))
            continue;
        struct time_balance growth = time_balance_since(&balance, &live->balances.items[event]);
        profile_add_unseen(profile, &source, event, &growth, &live->options,
                           (struct context){.event = numbers[event]});
        live->balances.items[event] = balance;
    }
    record_tally_forget_tasks(&session->tally);
    map_free(&live->collector->task_periods);
}

static void add_samples(struct live_profile *live, const struct health_facts *facts, struct profile *profile)
{
    AUTO_FREE uint32_t *events = profile_add_events(profile, facts->events);
    collector_drain(live->collector, profile, events, NULL);
    add_unseen_time(live, facts, profile, events);
}

static void add_wall_time(struct wall *wall, struct health_facts *facts, struct profile *profile,
                          uint64_t until)
{
    struct balance_facts for_balance = balance_facts_of(facts);
    struct time_balance balance;
    bool has_balance = time_balance_find(&for_balance, facts->events->list.items[0], &balance);
    wall_drain(wall, profile, until, has_balance ? balance.periods_per_ns : 0);
    facts->wall_time = MAX((uint64_t)wall_active_time(wall), 1);
}

void live_profile_update(struct live_profile *live)
{
    struct session *session = &live->session;
    /*
     * This is read first: if this thread is delayed below, side-band records get ahead of the copied samples.
     */
    uint64_t read_up_to = session->newest_time;
    if (!session->has_ended)
        session_take_reading(session);
    struct wall *wall = live->wall.wall;
    uint64_t wall_until = wall ? live_wall_catch_up(&live->wall) : 0;
    uint64_t overwritten = wall ? 0 : session_read_backward(session, true, take_sample, live),
             now = clock_now();
    live->overwritten += overwritten;
    record_tally_finish(&session->tally);
    CLEANUP(account_free) struct account account = session_account(session, 0);
    struct health_facts facts = {.machine = session->machine,
                                 .events = &session->set.events,
                                 .records = &session->tally,
                                 .samples = &live->collector->tally,
                                 .account = &account,
                                 .overwritten = live->overwritten};
    struct profile next;
    profile_init(&next, SAME_FUNCTION);
    if (wall)
        add_wall_time(wall, &facts, &next, wall_until);
    else
        add_samples(live, &facts, &next);
    if (live->profile.totals)
        profile_absorb(&next, &live->profile, live->decay);
    profile_finish(&next);
    spot_counts_absorb(&live->pending_spots, &live->spots, live->decay);
    spot_counts_free(&live->spots);
    SWAP(live->spots, live->pending_spots);
    next.health = health_assess(&facts);
    if (wall)
        wall_check(wall, &next.health);
    live->dropped = next.health.lost - live->profile.health.lost + overwritten;
    live->samples = live->pending;
    live->pending = 0;
    live->interval = now - live->updated;
    live->updated = now;
    profile_free(&live->profile);
    live->profile = next;
    prune(live, read_up_to);
}

void live_profile_close(struct live_profile *live)
{
    if (!live->wall.wall)
        collector_free(live->collector);
    live_wall_close(&live->wall);
    profile_free(&live->profile);
    spot_counts_free(&live->spots);
    spot_counts_free(&live->pending_spots);
    vector_free(&live->balances);
    session_close(&live->session);
}
