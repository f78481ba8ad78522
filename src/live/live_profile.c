#include "live/live_profile.h"

#include "analysis/profile/from_recording.h"
#include "base/clock.h"

/* Indexing a JIT's entries anew may take a twentieth of our time, so that a large map is indexed seldom. */
enum { REFRESH_TIME_DIVISOR = 20 };

static void ignore_other(void *context, struct bytes record, const struct side_band *parsed)
{
}

/* Samples are named as they come, so JIT code that has just been listed must be known before them. */
static void refresh_jit_names(struct live_profile *live)
{
    struct jit_watch *jits = &live->session.jits;
    uint64_t began = clock_now();
    if (began >= live->next_refresh) {
        jit_watch_refresh(jits, &live->session.machine->origin);
        live->next_refresh = began + (clock_now() - began) * REFRESH_TIME_DIVISOR;
    }
    if (live->jit_unloadings != jits->unloadings)
        collector_forget_names(live->collector);
    live->jit_unloadings = jits->unloadings;
}

static void begin_samples(void *context)
{
    struct live_profile *live = context;
    refresh_jit_names(live);
    resolver_reset(live->collector->resolver, false);
}

static void take_sample(void *context, const struct record *record, const struct sample *sample)
{
    struct live_profile *live = context;
    collector_add(live->collector, sample, sample->time, true);
    session_mend_stack(live->collector->resolver, sample);
    live->pending++;
}

/* The rule for per-event terms: none has one, or all have the same, which then overrides the option. */
static bool settle_overwriting(struct sampling_options *options, struct error *error)
{
    vector_each(spec, &options->events) {
        if (spec->overwrite != options->events.items[0].overwrite)
            return FAIL_USAGE(error, "top needs all events to agree: give every one /overwrite/, or every "
                                     "one /no-overwrite/, or neither");
        if (spec->overwrite)
            options->overwrite = spec->overwrite == CHOICE_YES;
    }
    /* Only chains that the kernel made can wait in a ring that it overwrites. */
    if (options->overwrite && !options->stacks_chosen)
        options->stacks.method = STACKS_FRAME_POINTER;
    return true;
}

bool live_profile_open(struct live_profile *live, struct sampling_options *options, char *const *command,
                       int command_output, struct error *error)
{

    profile_init(&live->profile, SAME_FUNCTION);
    if (!settle_overwriting(options, error) ||
        !session_open(&live->session, options, command, command_output, error))
        return false;
    live->collector = collector_new(resolver_new(live->session.machine), &live->options);
    session_begin(&live->session, (struct session_consumer){live, ignore_other, begin_samples, take_sample,
                                                            .names_at_once = true});
    if (!live->session.set.events.list.items[0]->attr.exclude_kernel)
        machine_prefetch_kernel_symbols(live->session.machine);
    live->updated = clock_now();
    return workload_start(&live->session.workload, error);
}

unsigned live_profile_follow(struct live_profile *live, int input, uint64_t deadline)
{
    unsigned wake = 0;
    for (uint64_t now; !wake && (now = clock_now()) < deadline;) {
        wake =
            session_wait(&live->session, input, MIN(deadline - now, SECOND / 2)) & ~(unsigned)WAKE_SNAPSHOT;
        session_drain(&live->session);
    }
    return wake;
}

static void prune(struct live_profile *live, uint64_t read_up_to)
{
    live->pruning.tally = &live->collector->tally;
    if (pruning_run(&live->pruning, &live->session, live->collector->resolver,
                    subtract_saturating(read_up_to, SECOND)))
        collector_forget_names(live->collector);
}

static struct health assess(struct live_profile *live)
{
    struct session *session = &live->session;
    struct account account = session_account(session);
    account.totals.is_snapshot = session->options->overwrite;
    record_tally_finish(&session->tally);
    struct health health = health_assess(&(struct health_facts){
        session->machine, &session->set.events, &session->tally, &live->collector->tally, &account});
    vector_free(&account.events);
    if (live->overwritten)
        health_add_note(
            &health,
            "About %s samples were overwritten before they were read. Use a shorter -d or a larger -m.",
            GROUPED(live->overwritten));
    return health;
}

void live_profile_update(struct live_profile *live)
{
    /* Taken first: if we are held up below, side-band records run ahead of the samples that we copied. */
    uint64_t read_up_to = live->session.newest_time;
    uint64_t overwritten = session_read_backward(&live->session, true, take_sample, live), now = clock_now();
    struct profile next;
    profile_init(&next, SAME_FUNCTION);
    AUTO_FREE uint32_t *events = profile_add_events(&next, &live->session.set.events);
    collector_drain(live->collector, &next, events, NULL);
    if (live->profile.totals)
        profile_absorb(&next, &live->profile, live->decay);
    profile_finish(&next);
    live->overwritten += overwritten;
    next.health = assess(live);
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
    collector_free(live->collector);
    profile_free(&live->profile);
    session_close(&live->session);
}
