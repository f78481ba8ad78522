#include "analysis/waits/wait_estimates.h"

#include "analysis/waits/missed_waits.h"

#include <math.h>

const double delay_caps[DELAY_CAPS] = {100.0 * MICROSECOND, 1.0 * MILLISECOND, 10.0 * MILLISECOND, INFINITY};

/* Returns the mean wake-up delay of the waits whose wake-up was not recorded, since the last call. */
static double take_delay_per_wait(struct wall_thread *thread)
{
    const struct scheduled_thread *scheduled = thread->scheduled;
    if (!scheduled || !thread->waits_without_wake_up)
        return 0;
    uint64_t so_far = scheduled_thread_time(scheduled, STATE_RUNNABLE) - scheduled->times[STATE_RUNNABLE];
    uint64_t delay = subtract_saturating(so_far, thread->settled_delay);
    thread->settled_delay += delay;
    return (double)delay / (double)thread->waits_without_wake_up;
}

/* Returns the uncaught time of a long stratum beyond what its caught waits predict. */
static double excess_of(const struct wait_estimates *estimates, size_t index)
{
    const struct stratum *stratum = &estimates->strata[index];
    return index < FIRST_LONG_STRATUM ? 0 : MAX(stratum->uncaught_time - stratum->expected, 0);
}

/*
 * Removes up to `delay` of excess time from the strata. Sets each one's `kept`, and returns the total
 * removed.
 */
static double remove_delayed_waits(struct wait_estimates *estimates, double delay)
{
    double excess = 0;
    for (size_t i = 0; i < STRATA; i++)
        excess += excess_of(estimates, i);
    double moved = MIN(excess, delay);
    for (size_t i = 0; i < STRATA; i++) {
        double own = moved > 0 ? excess_of(estimates, i) * moved / excess : 0;
        estimates->strata[i].kept = own > 0 ? 1 - own / estimates->strata[i].uncaught_time : 1;
    }
    return moved;
}

/*
 * The sums of one stack's caught waits in each stratum, and the stratum estimated to have most of its waits.
 */
struct usual_wait {
    size_t stratum;
    struct catches {
        double time, missed, waits;
    } catches[STRATA];
};

static double number_of_waits(const struct catches *catches)
{
    return catches->time > 0 ? catches->waits * (1 + catches->missed / catches->time) : 0;
}

static void find_usual_waits(struct wait_estimates *estimates, const struct wall *wall,
                             const struct wall_thread *thread)
{
    wall_each_entry(entry, wall, thread) {
        if (entry->weight <= 0)
            continue;
        struct map_entry *known = map_put(&estimates->usual_by_stack, entry->key.stack, 0);
        struct usual_wait *usual = known->pointer = known->pointer ?: NEW(struct usual_wait);
        struct catches *catches = &usual->catches[entry->key.stratum];
        catches->time += (double)entry->amount;
        catches->missed += entry->missed;
        catches->waits += entry->waits_without_wake_up;
        if (number_of_waits(catches) > number_of_waits(&usual->catches[usual->stratum]))
            usual->stratum = entry->key.stratum;
    }
}

/*
 * Returns the entry's claim: the uncaught delay that its waits suggest if they took longer than is usual for
 * their stack. A poll can catch a wait only before its wake-up. So a delayed wait was as likely to be missed
 * as a usual one of its stack, however long it then took. Stacks whose usual waits are short make no claim,
 * because they are caught too rarely.
 */
static double claim_of(const struct wait_estimates *estimates, const struct wall_entry *entry)
{
    const struct usual_wait *usual =
        entry->weight > 0 ? map_get_pointer(&estimates->usual_by_stack, entry->key.stack, 0) : NULL;
    if (!usual || usual->stratum < FIRST_LONG_STRATUM || entry->key.stratum <= usual->stratum)
        return 0;
    const struct catches *catches = &usual->catches[usual->stratum];
    return MAX((double)entry->amount * catches->missed / catches->time - entry->missed, 0);
}

/*
 * Sets `time_per_claim` so that the claims do not exceed `moved`, and returns the unclaimed part of `moved`.
 */
static double settle_claims(struct wait_estimates *estimates, const struct wall *wall,
                            const struct wall_thread *thread, double moved)
{
    double claims = 0;
    if (moved > 0)
        find_usual_waits(estimates, wall, thread);
    wall_each_entry(entry, wall, thread)
        claims += claim_of(estimates, entry);
    estimates->time_per_claim = claims > moved ? moved / claims : 1;
    return MAX(moved - claims, 0);
}

/*
 * Chooses the cap (see DELAY_CAPS) and sets `delay_per_room`. On entry, `room` has the sums of
 * `room_for_delay` over the entries other than ENTRY_POOLED.
 */
static void spread_delay(struct wait_estimates *estimates, double *room, double delay)
{
    for (const struct stratum *stratum = estimates->strata; stratum < estimates->strata + STRATA; stratum++)
        for (size_t cap = 0; cap < DELAY_CAPS; cap++)
            room[cap] += stratum->uncaught_room[cap] * stratum->kept;
    while (estimates->delay_cap + 1 < DELAY_CAPS && room[estimates->delay_cap] < delay)
        estimates->delay_cap++;
    estimates->delay_per_room = delay > 0 ? delay / MAX(room[estimates->delay_cap], delay) : 0;
}

/*
 * Returns where a stratum's uncaught time goes: to its own caught waits, else to those of a neighbouring
 * stratum, else to `left`. The waits at one place in the code can lie on both sides of a stratum's boundary.
 */
static struct delayed_time *receiver_of(struct wait_estimates *estimates, size_t index)
{
    const size_t candidates[] = {index, index + 1, index - 1};
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (candidates[i] < STRATA && estimates->strata[candidates[i]].weight > 0)
            return &estimates->strata[candidates[i]].shared_out;
    return &estimates->strata[index].left;
}

void wait_estimates_make(struct wait_estimates *estimates, const struct wall *wall,
                         struct wall_thread *thread)
{
    *estimates = (struct wait_estimates){0};
    double delay_per_wait = take_delay_per_wait(thread), delay = 0, uncaught_waits = 0;
    double room[DELAY_CAPS] = {0};
    wall_each_entry(entry, wall, thread) {
        struct stratum *stratum = &estimates->strata[entry->key.stratum];
        bool is_pooled = entry->key.kind == ENTRY_POOLED;
        delay += entry->waits_without_wake_up * delay_per_wait;
        for (size_t cap = 0; cap < DELAY_CAPS; cap++)
            (is_pooled ? stratum->uncaught_room : room)[cap] += entry->room_for_delay[cap];
        stratum->expected += entry->missed;
        stratum->weight += entry->weight;
        if (!is_pooled)
            continue;
        stratum->uncaught_time += (double)entry->amount;
        stratum->uncaught_waits += entry->waits_without_wake_up;
        uncaught_waits += entry->waits_without_wake_up;
    }
    double moved = remove_delayed_waits(estimates, uncaught_waits * delay_per_wait);
    spread_delay(estimates, room, delay - moved);
    double unclaimed = settle_claims(estimates, wall, thread, moved);
    for (size_t i = 0; i < STRATA; i++) {
        const struct stratum *stratum = &estimates->strata[i];
        double received = moved > 0 ? unclaimed * stratum->uncaught_waits / uncaught_waits : 0;
        struct delayed_time *receiver = receiver_of(estimates, i);
        receiver->time += stratum->uncaught_time * stratum->kept + received;
        receiver->delay +=
            stratum->uncaught_room[estimates->delay_cap] * stratum->kept * estimates->delay_per_room +
            received;
    }
}

static struct delayed_time part_of(struct delayed_time whole, double part, double of)
{
    double share = part > 0 ? part / of : 0;
    return (struct delayed_time){.time = whole.time * share, .delay = whole.delay * share};
}

struct delayed_time wait_estimates_own_time(const struct wait_estimates *estimates,
                                            const struct wall_entry *entry)
{
    const struct stratum *stratum = &estimates->strata[entry->key.stratum];
    if (entry->key.kind == ENTRY_POOLED)
        return part_of(stratum->left, (double)entry->amount, stratum->uncaught_time);
    return (struct delayed_time){.time = (double)entry->amount,
                                 .delay =
                                     entry->room_for_delay[estimates->delay_cap] * estimates->delay_per_room};
}

struct delayed_time wait_estimates_extra_time(const struct wait_estimates *estimates,
                                              const struct wall_entry *entry)
{
    const struct stratum *stratum = &estimates->strata[entry->key.stratum];
    struct delayed_time extra = part_of(stratum->shared_out, entry->weight, stratum->weight);
    double claimed = claim_of(estimates, entry) * estimates->time_per_claim;
    return (struct delayed_time){.time = extra.time + claimed, .delay = extra.delay + claimed};
}

void wait_estimates_free(struct wait_estimates *estimates)
{
    map_each(entry, &estimates->usual_by_stack)
        free(entry->pointer);
    map_free(&estimates->usual_by_stack);
}
