#include "live/sharing/line_watcher.h"

#include "analysis/sharing/sampled_state.h"
#include "analysis/sharing/watch_hits.h"
#include "base/clock.h"
#include "base/sort.h"
#include "format/appendix.h"
#include "kernel/proc.h"
#include "live/sharing/report_inputs.h"
#include "live/sharing/suspects.h"
#include "model/health/health.h"

/*
 * The limits in this file were chosen by judgement, unless a comment says otherwise. These are the pause
 * between rounds, and the longer one when there is nothing to watch or no budget left.
 */
#define ROUND_PAUSE (12 * MILLISECOND)
#define IDLE_PAUSE (50 * MILLISECOND)
#define ROUND_LENGTH (2 * MILLISECOND)
/* How often the suspects' sample counts are halved, so that recent samples weigh most. */
#define DECAY_INTERVAL (100 * MILLISECOND)
/*
 * The CPU time that one hit is taken to cost the program: twice what it was measured at in a virtual machine.
 */
#define HIT_COST (8 * MICROSECOND)
/* A thread that is busy with a line hits it within this much of its own CPU time. */
#define LONGEST_TIME_TO_HIT (100 * MICROSECOND)
/* The budget at the start, and what a round that has to be repeated gets, even if the budget is overdrawn. */
#define FIRST_BUDGET (5 * MILLISECOND)
#define RETRY_BUDGET MILLISECOND
enum {
    BUDGET_DIVISOR = 250, /* Watchpoints may cost 0.4% of the sampled CPU time. */
    MOST_RETRIES = 32,
    LARGEST_BLOCK = 64 << 20, /* No more rounds are made once their hits take this many bytes. */
};

/* How much an access adds to the score of its line, by how sure it is that the sample waited for it. */
#define STALLED_SCORE 1.0
#define PREVIOUS_SCORE 0.5 /* It is the preceding instruction, which may not have run. */
#define NEARBY_SCORE 0.25
#define STACK_DIVISOR 16 /* Threads rarely share their stacks. */

struct watched_thread {
    struct line_user user;
    struct watchpoints points;
    uint64_t seen; /* The time of its latest hit, or 0. */
    uint64_t ran;  /* Its CPU time in this round, up to that hit. */
    bool slept;    /* It was asleep when the round began, and has had no hit since. */
};

struct line_watcher {
    struct planner planner;
    struct suspects suspects;
    /* The threads sampled in the last two decay intervals, keyed by tid and pid. */
    struct map active[2];
    struct events layout; /* The attributes with which a hit is parsed. */
    /* The CPU time that watchpoints may still cost, in nanoseconds. */
    int64_t budget;
    uint64_t decayed; /* When the scores were last halved. */
    uint64_t round_began;
    struct suspect *watched;                 /* The line of the current round. It is NULL between rounds. */
    struct watched_bytes bytes[WATCHPOINTS]; /* The watched ranges, as offsets into that line. */
    VECTOR(struct watched_thread) threads;
    struct output block; /* The hits of all rounds, for the file's appendix. */
    /* The recorder's count of releases when the planner was last emptied. */
    size_t releases;
    size_t retries;
    bool round_lacks_thread; /* A thread of this round could not be watched. */
    struct watch_failures failures;
};

static void note_access(struct line_watcher *watcher, struct resolver *resolver,
                        const struct sampled_state *state, const struct planned_access *access, double score)
{
    suspects_note(&watcher->suspects, resolver,
                  (struct suspect_access){
                      .time = resolver->time,
                      .address = linear_value(&access->address, state->registers),
                      .score = access->base == state->machine->stack_pointer ? score / STACK_DIVISOR : score,
                      .writes = access->writes});
}

static void take_sample(void *context, struct recorder *recorder, const struct sample *sample)
{
    struct line_watcher *watcher = context;
    struct sampled_state state;
    resolver_enter(recorder->resolver, sample->pid, sample->tid, sample->time);
    watcher->budget += (int64_t)(event_time_per_sample(&sample->event->attr) / BUDGET_DIVISOR);
    watcher->suspects.samples++;
    map_put(&watcher->active[0], (uint32_t)sample->tid, (uint32_t)sample->pid)->value = 1;
    if (!sampled_state_read(&state, &watcher->planner, recorder->resolver, sample))
        return;
    sampled_state_each_access(access, &state)
        note_access(watcher, recorder->resolver, &state, access,
                    sampled_state_stalled_on(&state, access) ? STALLED_SCORE : NEARBY_SCORE);
    if (!state.plan->previous_ran && state.plan->previous.size && state.plan->previous.address.known)
        note_access(watcher, recorder->resolver, &state, &state.plan->previous, PREVIOUS_SCORE);
}

/* Another thread of a process that uses the line has it at the same address, and so may a forked process. */
static bool find_line_in(const struct suspect *suspect, struct resolver *resolver, struct line_user *user)
{
    resolver_enter(resolver, user->pid, user->tid, UINT64_MAX - 1);
    for (size_t i = 0; i < suspect->user_count; i++) {
        struct line_key key = line_key_of(resolver, 8 * suspect->word_count,
                                          user->line_address = suspect->users[i].line_address, 0);
        if (key.memory == suspect->key.memory && key.line == suspect->key.line)
            return true;
    }
    return false;
}

static void add_thread(struct line_watcher *watcher, struct resolver *resolver, struct line_user user)
{
    vector_each(thread, &watcher->threads)
        if (thread->user.tid == user.tid)
            return;
    if (watcher->threads.count < MOST_WATCHED_THREADS && find_line_in(watcher->watched, resolver, &user))
        vector_push(&watcher->threads, (struct watched_thread){.user = user});
}

static void choose_threads(struct line_watcher *watcher, struct resolver *resolver)
{
    for (size_t i = 0; i < watcher->watched->user_count; i++)
        add_thread(watcher, resolver, watcher->watched->users[i]);
    for (size_t i = 0; i < COUNT_OF(watcher->active); i++)
        map_each(entry, &watcher->active[i])
            add_thread(watcher, resolver,
                       (struct line_user){.pid = (int32_t)entry->second, .tid = (int32_t)entry->first});
}

/*
 * The report says how many failed. The first failure is also reported at once, while the user can still act.
 */
static void note_failure(struct line_watcher *watcher, const struct recorder *recorder,
                         const struct error *cause)
{
    if (watcher->failures.failed++)
        return;
    watcher->failures.cause =
        text_format("%s.%s%s", cause->message, *cause->remedy ? " " : "", cause->remedy);
    AUTO_FREE char *text = text_format("Cannot set a watchpoint: %s", watcher->failures.cause);
    if (recorder->options->on_remark)
        recorder->options->on_remark(watcher, text);
}

static void begin_round(struct line_watcher *watcher, struct recorder *recorder, uint64_t now)
{
    const struct perf_event_attr *timer = &recorder->session.set.events.list.items[0]->attr;
    if (!watcher->layout.list.count)
        events_add(&watcher->layout,
                   &(struct perf_event_attr){.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME |
                                                            PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU |
                                                            PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER,
                                             .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
                                             .sample_regs_user = timer->sample_regs_user,
                                             .use_clockid = timer->use_clockid,
                                             .clockid = timer->clockid});
    suspect_plan_round(watcher->watched, now, watcher->bytes);
    size_t opened = 0;
    watcher->round_lacks_thread = false;
    vector_each(thread, &watcher->threads) {
        struct watched_bytes bytes[WATCHPOINTS];
        for (size_t i = 0; i < WATCHPOINTS; i++)
            bytes[i] =
                (struct watched_bytes){.address = thread->user.line_address + watcher->bytes[i].address,
                                       .size = watcher->bytes[i].size};
        struct error failure = {0};
        if (watchpoints_open(&thread->points, &watcher->layout.list.items[0]->attr, thread->user.tid, bytes,
                             &failure)) {
            thread->slept = !proc_thread_is_runnable(thread->user.tid);
            watcher->threads.items[opened++] = *thread;
        } else {
            watcher->round_lacks_thread |= *failure.message != 0;
            watchpoints_close(&thread->points);
        }
        watcher->failures.attempts++;
        if (*failure.message)
            note_failure(watcher, recorder, &failure);
    }
    watcher->threads.count = opened;
    /* Only hits that overlap in time prove anything, so all threads start at once. */
    vector_each(thread, &watcher->threads)
        watchpoints_start(&thread->points);
    watcher->round_began = clock_now();
}

/*
 * Returns whether the thread was kept from a CPU before this hit. Starting a round preempts some thread, and
 * on a busy machine a third task may run next. The other threads have then used up their hits before this one
 * runs again, which would look as if they had used the line one after the other.
 */
static bool was_delayed(struct watched_thread *thread, const struct sample *hit)
{
    uint64_t elapsed = subtract_saturating(hit->time, thread->seen);
    uint64_t cpu_time = subtract_saturating(hit->counters.running, thread->ran);
    bool delayed = !thread->slept && cpu_time < MIN(LONGEST_TIME_TO_HIT, elapsed / 2);
    thread->seen = hit->time;
    thread->ran = hit->counters.running;
    thread->slept = false;
    return delayed;
}

/* On x86-64, a watchpoint fires after the instruction that accessed. On arm64, it fires before it. */
static const struct planned_access *access_of_hit(const struct sampled_state *state)
{
    return state->machine == &machine_arm64 ? &state->plan->current : &state->plan->previous;
}

static void add_hit(struct line_watcher *watcher, struct resolver *resolver, const struct sample *sample,
                    bool delayed, watch_round *round)
{
    struct sampled_state state;
    resolver_enter(resolver, sample->pid, sample->tid, sample->time);
    if (!sampled_state_read(&state, &watcher->planner, resolver, sample) || !access_of_hit(&state)->size)
        return;
    const struct planned_access *access = access_of_hit(&state);
    uint64_t word = sample->address % watcher->suspects.line_size / 8, width = 8;
    for (size_t i = 0; i < WATCHPOINTS; i++)
        width = watcher->bytes[i].address / 8 == word ? watcher->bytes[i].size : width;
    uint64_t address = access->address.known
                           ? linear_value(&access->address, state.registers)
                           : sample->address + (access->address.constant % width & -(uint64_t)access->size);
    bool vague = !access->address.known && access->size < width;
    if (address >= sample->address + width || address + access->size <= sample->address)
        return;
    watcher->watched->halved |= (uint32_t)vague << word;
    uint64_t first =
        MAX(address, sample->address / watcher->suspects.line_size * watcher->suspects.line_size);
    vector_push(round, (struct watch_hit){.time = sample->time,
                                          .ip = sample->ip + (uint64_t)access->distance,
                                          .address = first,
                                          .pid = sample->pid,
                                          .tid = sample->tid,
                                          .cpu = sample->cpu,
                                          .size = (uint8_t)(address + access->size - first),
                                          .reads = access->reads,
                                          .writes = access->writes,
                                          .vague = vague,
                                          .delayed = delayed});
}

static void end_round(struct line_watcher *watcher, struct resolver *resolver)
{
    AUTO_VECTOR watch_round round = {0};
    struct sample sample = {0};
    bool user_stayed_away = false;
    vector_each(thread, &watcher->threads) {
        struct ring *ring = &thread->points.ring;
        watchpoints_stop(&thread->points);
        for (struct bytes bytes; ring_next(ring, ring_head(ring), &bytes); watcher->budget -= HIT_COST) {
            struct record record = record_at(bytes.data, false);
            if (record.type != PERF_RECORD_SAMPLE || !sample_parse(&watcher->layout, &record, &sample))
                continue;
            sample.pid = thread->user.pid;
            sample.tid = thread->user.tid;
            add_hit(watcher, resolver, &sample, was_delayed(thread, &sample), &round);
        }
        user_stayed_away |= !thread->seen && suspect_has_user(watcher->watched, thread->user.tid) &&
                            watchpoints_cpu_time(&thread->points) >= LONGEST_TIME_TO_HIT;
        watchpoints_close(&thread->points);
    }
    vector_sort_by_key(&round, time);
    vector_each(hit, &round) {
        resolver_enter(resolver, hit->pid, hit->tid, hit->time);
        suspects_note(&watcher->suspects, resolver,
                      (struct suspect_access){
                          .time = hit->time, .address = hit->address, .score = 0, .writes = hit->writes});
    }
    /*
     * The unwatched thread may be the one that contends, so such a round can confirm contention but not
     * refute it.
     */
    enum round_outcome outcome = watch_round_judge(&round);
    bool counts = !watcher->round_lacks_thread || outcome == ROUND_INTERLEAVED;
    if (counts && suspect_end_round(watcher->watched, outcome, user_stayed_away) &&
        watcher->retries < MOST_RETRIES) {
        suspect_retry(watcher->watched);
        watcher->retries++;
        watcher->budget = MAX(watcher->budget, 0) + RETRY_BUDGET;
    }
    if (counts && watcher->threads.count)
        watch_round_write(&round, &watcher->block);
    watcher->threads.count = 0;
    watcher->watched = NULL;
}

static void decay(struct line_watcher *watcher, uint64_t now)
{
    watcher->decayed = now;
    suspects_decay(&watcher->suspects);
    map_free(&watcher->active[1]);
    SWAP(watcher->active[0], watcher->active[1]);
}

/* Begins or ends a round if that is due. Returns how long the run loop may sleep. */
static uint64_t advance(struct line_watcher *watcher, struct recorder *recorder, uint64_t now)
{
    if (watcher->watched && now < watcher->round_began + ROUND_LENGTH)
        return watcher->round_began + ROUND_LENGTH - now;
    if (watcher->watched) {
        end_round(watcher, recorder->resolver);
        return watcher->budget < 0 ? IDLE_PAUSE : ROUND_PAUSE;
    }
    if (now >= watcher->decayed + DECAY_INTERVAL)
        decay(watcher, now);
    if (watcher->budget < 0 || watcher->block.size > LARGEST_BLOCK)
        return IDLE_PAUSE;
    if (!(watcher->watched = suspects_pick(&watcher->suspects, now)))
        return now < recorder->began + 2 * IDLE_PAUSE ? ROUND_PAUSE : IDLE_PAUSE;
    choose_threads(watcher, recorder->resolver);
    if (watcher->threads.count > 1) {
        begin_round(watcher, recorder, now);
        return ROUND_LENGTH;
    }
    watcher->watched->due = now + DECAY_INTERVAL;
    watcher->watched = NULL;
    watcher->threads.count = 0;
    return IDLE_PAUSE;
}

static uint64_t service_watchpoints(void *context, struct recorder *recorder)
{
    struct line_watcher *watcher = context;
    /* Plans are remembered by binary, and the recorder closes those that nothing maps any more. */
    if (watcher->releases != recorder->pruning.releases)
        planner_free(&watcher->planner);
    watcher->releases = recorder->pruning.releases;
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID),
             longest_sleep = advance(watcher, recorder, clock_now());
    watcher->budget -= (int64_t)(clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
    return longest_sleep;
}

static void add_to_file(void *context, struct recorder *recorder, struct recording_file *file)
{
    struct line_watcher *watcher = context;
    if (watcher->watched)
        end_round(watcher, recorder->resolver);
    report_inputs_add(NULL, recorder, file);
    appendix_add_block(&file->blocks, BLOCK_WATCH, output_contents(&watcher->block));
    if (!watcher->failures.failed)
        return;
    AUTO_OUTPUT struct output failures = {0};
    watch_failures_write(&watcher->failures, &failures);
    appendix_add_block(&file->blocks, BLOCK_WATCH_FAILURES, output_contents(&failures));
}

struct line_watcher *line_watcher_attach(struct recorder_options *options)
{
    struct line_watcher *watcher = options->context = NEW(struct line_watcher);
    watcher->budget = FIRST_BUDGET;
    watcher->suspects.line_size = local_line_size();
    options->on_sample = take_sample;
    options->on_poll = service_watchpoints;
    options->on_finishing = add_to_file;
    return watcher;
}

void line_watcher_free(struct line_watcher *watcher)
{
    if (!watcher)
        return;
    vector_each(thread, &watcher->threads)
        watchpoints_close(&thread->points);
    vector_free(&watcher->threads);
    planner_free(&watcher->planner);
    suspects_free(&watcher->suspects);
    map_free(&watcher->active[0]);
    map_free(&watcher->active[1]);
    events_free(&watcher->layout);
    output_free(&watcher->block);
    free(watcher->failures.cause);
    free(watcher);
}
