#include "analysis/locks/blame.h"

#include "base/clock.h"
#include "base/sort.h"

/*
 * These values were chosen by judgement, not measured. Waits are sorted into classes by length, and each
 * class spans a factor of four. The traced waits of a class are taken to represent its untraced ones if there
 * are ENOUGH_TRACED_WAITS of them, or if they make up ENOUGH_TRACED_SHARE of its time.
 */
#define SHORTEST_CLASS (32 * MICROSECOND)
#define ENOUGH_TRACED_SHARE 0.25
enum { LENGTH_CLASSES = 10, ENOUGH_TRACED_WAITS = 8 };

/* These take the place of a stack's number. */
enum { UNKNOWN_HOLDER = 0, HANDOFF = UINT32_MAX };

/* An interval in which one stack held the lock. It begins where the previous hold ends. */
struct hold {
    uint64_t end;
    uint32_t stack;
    /*
     * `change` is the weighted number of threads that waited throughout this hold, minus that number for the
     * previous hold. `partial` is the waiting time of the waits that begin or end within this hold.
     */
    double change, partial;
};
typedef VECTOR(struct hold) hold_list;

struct length_class {
    double traced, untraced;
    size_t traced_waits;
};

static size_t class_of(const struct futex_wait *wait)
{
    size_t class = 0;
    for (uint64_t length = wait->end - wait->start; length >= SHORTEST_CLASS && class + 1 < LENGTH_CLASSES;
         length /= 4)
        class ++;
    return class;
}

static void add_time(struct blame *blame, uint32_t stack, double time)
{
    if (stack == HANDOFF)
        blame->handoff += time;
    else if (stack == UNKNOWN_HOLDER)
        blame->unknown += time;
    else if (time > 0)
        vector_push(&blame->holders, (struct stack_time){.stack = stack, .time = time});
}

/*
 * Charges a wait to the holds that it overlaps. A wait can span thousands of holds, so only those at its two
 * ends are updated here, and settle() computes the rest as a running sum. The last hold must end at `end` or
 * later.
 */
static void charge(hold_list *holds, uint64_t start, uint64_t end, double factor)
{
    if (end <= start)
        return;
    struct hold *first = &holds->items[vector_count_up_to(holds, end, start)];
    struct hold *last = &holds->items[vector_count_up_to(holds, end, end - 1)];
    first->partial += (double)(MIN(first->end, end) - start) * factor;
    if (last == first)
        return;
    last->partial += (double)(end - last[-1].end) * factor;
    first[1].change += factor;
    last->change -= factor;
}

/* Adds the waiting time of each hold to `blame`, and frees the list. */
static void settle(struct blame *blame, hold_list *holds)
{
    /* A count below this is only the rounding error that remains when all waits have ended. */
    const double fewest_waiters = 1e-6;
    double waiters = 0;
    vector_each(hold, holds) {
        waiters += hold->change;
        add_time(blame, hold->stack,
                 hold->partial +
                     (waiters > fewest_waiters ? waiters * (double)(hold->end - hold[-1].end) : 0));
    }
    vector_free(holds);
}

/* The release that woke the thread, or NULL if that was not traced. */
static const struct futex_mark *waking_release(const struct lock_log *log, const struct futex_log *futex,
                                               const struct futex_wait *wait)
{
    const struct futex_mark *release = vector_floor(&futex->releases, time, wait->end);
    return release && release->time > wait->start && !lock_log_has_stop(log, release->time, wait->end)
               ? release
               : NULL;
}

/*
 * Makes a hold from each traced release. The time from a release until the first thread that it woke runs is
 * a hand-off. That time must not be charged to the stack of the next release. The woken thread's own release
 * also looks contended and so is traced, but that thread did not hold the lock before it ran.
 */
static void list_traced_holds(hold_list *holds, const struct lock_log *log, const struct futex_log *futex)
{
    AUTO_FREE uint64_t *first_run = memory_new(futex->releases.count, sizeof *first_run);
    vector_each(wait, &futex->waits) {
        const struct futex_mark *release = waking_release(log, futex, wait);
        if (!release)
            continue;
        uint64_t *time = &first_run[release - futex->releases.items];
        *time = MIN(*time ?: UINT64_MAX, wait->end);
    }
    for (size_t i = 0; i < futex->releases.count; i++) {
        vector_push(holds, (struct hold){.end = futex->releases.items[i].time,
                                         .stack = futex->releases.items[i].stack});
        if (first_run[i])
            vector_push(holds, (struct hold){.end = first_run[i], .stack = HANDOFF});
    }
}

/*
 * Returns the stack of the wait that the owner was in at `time`, or else that of its next CPU sample if that
 * follows soon. A later wait is not used, because a thread keeps running after it has released a lock.
 */
static uint32_t stack_of_owner(const struct logged_thread *owner, uint64_t time)
{
    const uint64_t farthest_sample = 2 * MILLISECOND; /* The value was chosen by judgement. */
    size_t next = vector_count_up_to(&owner->sightings, start, time);
    const struct sighting *before = next ? &owner->sightings.items[next - 1] : NULL;
    const struct sighting *after = next < owner->sightings.count ? &owner->sightings.items[next] : NULL;
    if (before && time <= before->end)
        return before->stack;
    if (after && after->start == after->end && after->start - time <= farthest_sample)
        return after->stack;
    return UNKNOWN_HOLDER;
}

/* Makes a hold from each owner that a poll saw. It lasts until the next such poll. */
static void list_seen_holds(hold_list *holds, const struct lock_log *log, const struct futex_log *futex)
{
    vector_each(mark, &futex->owners)
        vector_push(holds,
                    (struct hold){.end = mark < vector_last(&futex->owners) ? mark[1].time : UINT64_MAX,
                                  .stack = stack_of_owner(log->threads.items[mark->thread], mark->time)});
}

static bool stands_for_class(const struct length_class *class)
{
    return class->traced > 0 && (class->traced_waits >= ENOUGH_TRACED_WAITS ||
                                 class->traced >= ENOUGH_TRACED_SHARE * (class->traced + class->untraced));
}

static double weight_per_time(const struct futex_wait *wait)
{
    return wait->weight / (double)MAX(wait->end - wait->start, 1);
}

/*
 * Divides an untraced wait among the owners that polls saw during it. The first of them is also charged with
 * the part of the wait before it was seen.
 */
static void charge_to_owners(struct blame *blame, hold_list *seen, const struct futex_log *futex,
                             const struct futex_wait *wait)
{
    size_t first = vector_count_up_to(&futex->owners, time, wait->start);
    uint64_t time = first < futex->owners.count ? futex->owners.items[first].time : UINT64_MAX;
    if (time > wait->end)
        return add_time(blame, UNKNOWN_HOLDER, wait->weight);
    seen->items[first].partial += (double)(time - wait->start) * weight_per_time(wait);
    charge(seen, time, wait->end, weight_per_time(wait));
}

void blame_futex(struct blame *blame, const struct lock_log *log, const struct futex_log *futex)
{
    struct length_class classes[LENGTH_CLASSES] = {0};
    vector_each(wait, &futex->waits) {
        struct length_class *class = &classes[class_of(wait)];
        bool is_traced = waking_release(log, futex, wait);
        *(is_traced ? &class->traced : &class->untraced) += wait->weight;
        class->traced_waits += is_traced;
        blame->traced += is_traced ? MIN(wait->weight, (double)(wait->end - wait->start)) : 0;
    }
    hold_list traced = {0}, seen = {0};
    list_traced_holds(&traced, log, futex);
    list_seen_holds(&seen, log, futex);
    vector_each(wait, &futex->waits) {
        const struct length_class *class = &classes[class_of(wait)];
        const struct futex_mark *release = waking_release(log, futex, wait);
        if (release) {
            double factor =
                weight_per_time(wait) * (stands_for_class(class) ? 1 + class->untraced / class->traced : 1);
            charge(&traced, wait->start, release->time, factor);
            add_time(blame, HANDOFF, (double)(wait->end - release->time) * factor);
        } else if (!stands_for_class(class)) {
            charge_to_owners(blame, &seen, futex, wait);
        }
    }
    settle(blame, &traced);
    settle(blame, &seen);
}
