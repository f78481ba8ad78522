#include "analysis/profile/unseen_rows.h"

#include "base/clock.h"

#include <math.h>

#define UNSEEN_FILE "[unsampled]"
#define UNKNOWN_TASK "[unknown]"
/* A day in slices of a second. It bounds the work for a damaged file. */
enum { MOST_PIECES = 86400 };

/* A thread, or a program that had no events, to which unseen time can be assigned. */
struct owner {
    int32_t pid, tid;
    const char *name;
    struct time_range life;
    double claim; /* nanoseconds */
};
typedef VECTOR(struct owner) owner_list;

struct adding {
    struct profile *profile;
    const struct unseen_source *source;
    const struct time_balance *balance;
    const struct profile_options *options;
    struct context context;
    uint32_t frame;
    /* What remains after rounding to whole samples. It is added to the next owner's period. */
    double carried;
};

/* The part of `life` that the time filter lets pass, as a share. */
static double share_in_filter(const struct sample_filter *filter, struct time_range life)
{
    if (!filter || !filter->times.count)
        return 1;
    double passing = 0;
    vector_each(range, &filter->times)
        if (range->first <= life.last && range->last >= life.first)
            passing += (double)(MIN(range->last, life.last) - MAX(range->first, life.first)) + 1;
    return MIN(passing / ((double)(life.last - life.first) + 1), 1);
}

/*
 * Nothing says when within its owner's life the time was used, so it is spread evenly, in pieces of whole
 * samples. An exact timeline instead gets one piece, at the start of that life.
 */
static void add_buckets(struct adding *adding, struct time_bucket bucket, struct time_range life)
{
    struct profile *profile = adding->profile;
    uint64_t slice = adding->options->time_slice, length = life.last - life.first;
    double sample = adding->balance->time_per_sample * adding->balance->periods_per_ns;
    double samples = round((double)bucket.weight.period / sample);
    uint64_t slices = length / slice + 1;
    uint64_t pieces = slice == 1 ? 1 : (uint64_t)MAX(MIN(samples, (double)slices), 1);
    pieces = MIN(pieces, MOST_PIECES);
    uint64_t period = bucket.weight.period, placed = 0;
    for (uint64_t piece = 1; piece <= pieces; piece++) {
        uint64_t time = life.first + (slice == 1 ? 0 : length / pieces * (piece - 1) + length / pieces / 2);
        uint64_t so_far =
            piece == pieces ? period : (uint64_t)(round(samples * (double)piece / (double)pieces) * sample);
        bucket.time = time - time % slice + profile->wall_offset;
        bucket.weight.period = subtract_saturating(MIN(so_far, period), placed);
        placed += bucket.weight.period;
        vector_push(&profile->time_buckets, bucket);
    }
}

static void add_for_owner(struct adding *adding, const struct owner *owner, double time)
{
    const struct profile_options *options = adding->options;
    struct profile *profile = adding->profile;
    if (options->filter && !sample_filter_passes_task(options->filter, owner->pid, owner->tid, owner->name))
        return;
    double period = time * share_in_filter(options->filter, owner->life) * adding->balance->periods_per_ns;
    /* Views with a timeline count in samples, and would round the time of each short task to nothing. */
    if (options->time_slice > 1) {
        double sample = adding->balance->time_per_sample * adding->balance->periods_per_ns;
        adding->carried += period;
        period = MAX(round(adding->carried / sample), 0) * sample;
        adding->carried -= period;
    }
    if (!(period >= 1 && period < 0x1p62))
        return;
    struct context context = adding->context;
    context.comm = options->context_fields & BY_COMM ? owner->name : NULL;
    context.cpu = options->context_fields & BY_CPU ? NO_CPU : 0;
    context.pmu = options->context_fields & BY_PMU ? UNSEEN_FILE : NULL;
    context.source_line =
        options->context_fields & BY_SOURCE_LINE ? profile->frames.items[adding->frame].name : NULL;
    context.source_file = options->context_fields & BY_SOURCE_FILE ? UNSEEN_FILE : NULL;
    /* Where time buckets tell threads apart, the tree does not. */
    struct context in_tree = context;
    context.pid = options->context_fields & BY_PID ? owner->pid : 0;
    context.tid = options->context_fields & BY_TID ? owner->tid : 0;
    uint32_t top = call_tree_child(&profile->tree, 0,
                                   profile_add_context(profile, options->time_slice ? &in_tree : &context));
    struct time_bucket bucket = {.node = call_tree_child(&profile->tree, top, adding->frame),
                                 .weight.period = (uint64_t)period};
    weight_add(&profile->tree.nodes.items[bucket.node].self, bucket.weight);
    if (options->time_slice) {
        bucket.context = profile_add_context(profile, &context);
        add_buckets(adding, bucket, owner->life);
    }
}

/*
 * The owner of the unseen time that cannot be traced to a thread. If all threads have the same name, it gets
 * that name.
 */
static struct owner unknown_owner(const struct unseen_source *source, const owner_list *threads)
{
    struct owner owner = {.pid = NO_TASK, .tid = NO_TASK, .name = UNKNOWN_TASK, .life = source->range};
    vector_each(thread, threads) {
        bool is_first = thread == threads->items;
        owner.name = is_first || owner.name == thread->name ? thread->name : UNKNOWN_TASK;
        owner.pid = is_first || owner.pid == thread->pid ? thread->pid : NO_TASK;
        owner.tid = is_first || owner.tid == thread->tid ? thread->tid : NO_TASK;
    }
    return owner;
}

/*
 * Divides the time in proportion to the owners' claims. If the time far exceeds their sum, the excess goes to
 * `fallback`.
 */
static void divide(struct adding *adding, enum unseen_reason reason, const owner_list *owners,
                   const struct owner *fallback)
{
    double time = time_balance_shown(adding->balance, reason), claims = 0;
    if (!time)
        return;
    adding->frame = profile_add_frame(adding->profile, &(struct frame){.name = unseen_reason_name(reason),
                                                                       .dso = UNSEEN_FILE,
                                                                       .path = UNSEEN_FILE,
                                                                       .kernel = reason == UNSEEN_KERNEL,
                                                                       .unseen = true});
    adding->carried = 0;
    vector_each(owner, owners)
        claims += owner->claim;
    double unclaimed =
        fallback && time - claims > time_balance_tolerance(adding->balance) ? time - claims : 0;
    unclaimed = claims > 0 ? unclaimed : time;
    vector_each(owner, owners)
        if (owner->claim > 0)
            add_for_owner(adding, owner, (time - unclaimed) * owner->claim / claims);
    if (fallback && unclaimed > 0)
        add_for_owner(adding, fallback, unclaimed);
}

static void divide_among_programs(struct adding *adding, enum unseen_reason reason,
                                  enum unsampled_cause cause)
{
    AUTO_VECTOR owner_list programs = {0};
    vector_each(program, &adding->source->account->unsampled) {
        if (program->cause != cause)
            continue;
        /* A process that ended before its CPU time could be read is assumed to have used 1 ms. */
        double unread = cause == UNSAMPLED_DETACHED ? (double)program->processes * MILLISECOND : 0;
        vector_push(&programs, (struct owner){.pid = program->pid,
                                              .tid = program->pid,
                                              .name = program->name,
                                              .life = adding->source->range,
                                              .claim = (double)program->cpu_time + unread + 1});
    }
    divide(adding, reason, &programs, NULL);
}

static struct owner owner_of_thread(const struct unseen_source *source, const struct task_time *thread)
{
    uint64_t end = MIN(MAX(thread->last_heard, source->range.first), source->range.last);
    struct task task = tasks_find(source->tasks, thread->pid, thread->tid, thread->last_heard);
    /*
     * `task.from` may be only the time of the thread's last renaming. The thread must also have started at
     * least its CPU time before its end.
     */
    uint64_t start = MIN(task.from, subtract_saturating(end, thread->cpu_time));
    return (struct owner){.pid = thread->pid,
                          .tid = thread->tid,
                          .name = task.name ?: UNKNOWN_TASK,
                          .life = {.first = MAX(start, source->range.first), .last = end}};
}

/*
 * One thread may exit without reporting its time, as live/account/exit_times.h explains. If it is the only
 * one without a time, it has used what the others have not. Otherwise this returns 0.
 */
static double time_of_sole_unreported_thread(const struct unseen_source *source)
{
    const struct account_totals *totals = &source->account->totals;
    uint64_t known = 0;
    size_t unreported = 0;
    vector_each(thread, &source->records->task_times) {
        known += thread->cpu_time;
        unreported += !thread->cpu_time;
    }
    return unreported == 1 && !totals->is_system_wide ? (double)time_of_unreported_threads(totals, known) : 0;
}

void profile_add_unseen(struct profile *profile, const struct unseen_source *source, uint32_t event,
                        const struct time_balance *balance, const struct profile_options *options,
                        struct context context)
{
    /* Unseen time has no function, file or CPU, so it cannot pass a filter on those. */
    const struct sample_filter *filter = options->filter;
    if (options->branches || (filter && (filter->symbols.count || filter->dsos.count || filter->cpus.count)))
        return;
    /*
     * Set the period here, so that even a recording without any sample can show its unseen time as a number
     * of samples.
     */
    profile->events.items[context.event].sample_period = balance->time_per_sample * balance->periods_per_ns;
    profile->events.items[context.event].periods_per_ns = balance->periods_per_ns;
    struct adding adding = {
        .profile = profile, .source = source, .balance = balance, .options = options, .context = context};
    divide_among_programs(&adding, UNSEEN_FORBIDDEN, UNSAMPLED_FORBIDDEN);
    divide_among_programs(&adding, UNSEEN_DETACHED, UNSAMPLED_DETACHED);

    /*
     * A thread's missing time is first attributed to its unfinished sampling periods, and the rest to the
     * other reasons.
     */
    AUTO_VECTOR owner_list for_periods = {0};
    AUTO_VECTOR owner_list for_others = {0};
    double claims = 0, unreported = time_of_sole_unreported_thread(source);
    vector_each(thread, &source->records->task_times) {
        double cpu_time = thread->cpu_time ? (double)thread->cpu_time : unreported;
        struct owner owner = owner_of_thread(source, thread);
        double sampled = (double)map_get(source->task_periods, task_key(thread->pid, thread->tid), event) /
                         balance->periods_per_ns;
        owner.claim = MAX(cpu_time - sampled, 0);
        vector_push(&for_others, owner);
        /* Some kernels do not report the time of a thread that exits. On average it loses half a period. */
        owner.claim = cpu_time ? MIN(owner.claim, MAX(thread->endings, 1) * balance->time_per_sample)
                               : thread->endings * balance->time_per_sample / 2;
        claims += vector_push(&for_periods, owner)->claim;
    }
    double taken = claims > 0 ? MIN(balance->unseen[UNSEEN_TOO_SHORT] / claims, 1) : 0;
    for (size_t i = 0; i < for_others.count; i++)
        for_others.items[i].claim = MAX(for_others.items[i].claim - taken * for_periods.items[i].claim, 0);
    struct owner unknown = unknown_owner(source, &for_others);
    for (enum unseen_reason reason = UNSEEN_LOST; reason < UNSEEN_REASONS; reason++)
        divide(&adding, reason, reason == UNSEEN_TOO_SHORT ? &for_periods : &for_others, &unknown);
}
