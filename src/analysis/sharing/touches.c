#include "analysis/sharing/touches.h"

#include "base/sort.h"

/*
 * These thresholds were chosen by judgement, with no recorded measurement behind any single one.
 * docs/accuracy.md has the accuracy that they give.
 */
enum {
    /*
     * An observation is a timer sample that accessed the cache line. A pair is two consecutive observations
     * of one thread, and an overlap is a pair with an observation from another CPU in between (see
     * classify_pair). Timer samples show contention if they have FEWEST_OVERLAPS, and at least one for every
     * MOST_OBSERVATIONS_PER_OVERLAP observations.
     */
    FEWEST_OVERLAPS = 3,
    MOST_OBSERVATIONS_PER_OVERLAP = 50,
    /*
     * This many watchpoint rounds in which the threads took turns outweigh the timer's evidence of
     * contention. As many again are needed to outweigh each round in which their hits interleaved.
     */
    ROUNDS_THAT_REFUTE = 3,
    /*
     * Without overlaps, contention needs this many rounds in which the threads' hits interleaved. One is not
     * enough, because starting a round delays a thread, and so does each hit. With eight threads that take
     * turns, those delays make one round in 15 interleave.
     */
    FEWEST_INTERLEAVED_ROUNDS = 2,
    /*
     * With this many pairs that are not overlapped, the threads may be taking turns. Contention then needs
     * one more interleaved round, and at least half of all rounds must be interleaved.
     */
    PAIRS_ALONE_FOR_DOUBT = 6,
    /*
     * The number of overlaps expected by chance is estimated from the observations within this many sampling
     * periods before and after each pair.
     */
    NEARBY_PERIODS = 12,
    /*
     * Threads take turns if independent accesses would have given FEWEST_MISSED_OVERLAPS overlaps, plus
     * CHANCES_PER_OVERLAP for each one that was seen.
     */
    FEWEST_MISSED_OVERLAPS = 5,
    CHANCES_PER_OVERLAP = 6,
    /*
     * An instruction took part in the contention if other CPUs used the line within this many periods both
     * before and after it.
     */
    INVOLVED_PERIODS = 3,
    /*
     * A return is a thread's access to the line after another thread has used it. Threads that share a CPU
     * return after a few time slices, which is within RETURN_PERIODS sampling periods. A program that goes
     * through phases takes longer. A potential line needs one return if no threads ran together at all, and
     * otherwise FEWEST_RETURNS.
     */
    RETURN_PERIODS = 50,
    FEWEST_RETURNS = 3,
    /*
     * The threads that use a line count as having run together if, during at least one in this many of its
     * observations, another of them was running on another CPU.
     */
    OBSERVATIONS_PER_COMPANY = 4,
    /* A search looks at no more than this many observations, so the total time is linear. */
    LONGEST_SEARCH = 512,
};

/* One timer sample that accessed the line, once or several times. */
struct observation {
    uint64_t time;
    int32_t tid, cpu;
    bool writes;
};

typedef VECTOR(struct observation) observation_list;

static void list_observations(const struct line_evidence *evidence, observation_list *observations)
{
    vector_each(touch, &evidence->touches) {
        if (touch->kind >= TOUCH_HIT)
            continue;
        if (!observations->count || vector_last(observations)->time != touch->time ||
            vector_last(observations)->tid != touch->tid)
            vector_push(observations,
                        (struct observation){.time = touch->time, .tid = touch->tid, .cpu = touch->cpu});
        vector_last(observations)->writes |= touch->writes || touch->precedes_store;
    }
}

static bool is_elsewhere(const struct observation *observation, int32_t tid, int32_t cpu)
{
    return observation->tid != tid && (observation->cpu != cpu || cpu == NO_CPU);
}

/* PAIR_NONE means that the observation starts no pair. */
enum pair { PAIR_NONE, PAIR_ALONE, PAIR_OVERLAPPED };

/*
 * Classifies the pair that starts at `first`. A pair is two consecutive samples of one thread on the line,
 * with a write among or between them. It is overlapped if another CPU was sampled on the line in between.
 * Threads that take turns are close in time at each handover, but never interleave like that.
 */
static enum pair classify_pair(const observation_list *observations, const struct observation *first,
                               uint64_t period)
{
    bool seen_elsewhere = false, written = first->writes;
    for (const struct observation *next = first + 1;
         next <= vector_last(observations) && next < first + LONGEST_SEARCH &&
         next->time - first->time <= period + period / 2;
         next++) {
        written |= next->writes;
        if (next->tid == first->tid && !written)
            return PAIR_NONE;
        if (next->tid == first->tid)
            return seen_elsewhere ? PAIR_OVERLAPPED : PAIR_ALONE;
        seen_elsewhere |= is_elsewhere(next, first->tid, first->cpu);
    }
    return PAIR_NONE;
}

/*
 * Counts the observations of other threads and CPUs within `reach`, up to `enough`. `step` is -1 to look
 * before this one, and 1 to look after it.
 */
static size_t count_others_near(const observation_list *observations, struct observation own, int step,
                                uint64_t reach, size_t enough)
{
    size_t at = vector_count_up_to(observations, time, own.time) - (step < 0), found = 0;
    for (size_t tries = 0; at < observations->count && tries < LONGEST_SEARCH && found < enough;
         at += (size_t)step, tries++) {
        const struct observation *observation = &observations->items[at];
        if (MAX(observation->time, own.time) - MIN(observation->time, own.time) > reach)
            break;
        found += is_elsewhere(observation, own.tid, own.cpu);
    }
    return found;
}

static bool has_others_around(const observation_list *observations, const struct touch *touch, uint64_t reach)
{
    struct observation own = {.time = touch->time, .tid = touch->tid, .cpu = touch->cpu};
    return count_others_near(observations, own, -1, reach, 1) &&
           count_others_near(observations, own, 1, reach, 1);
}

static void list_users(const struct line_evidence *evidence, int_vector *users)
{
    vector_each(touch, &evidence->touches)
        number_set_add(users, touch->tid);
}

struct pair_counts {
    size_t overlapped, alone;
    /* How many of the `alone` pairs would be overlapped if the threads were independent. */
    size_t by_chance;
};

/*
 * Counts the pairs. A pair adds to `by_chance` only if another thread that uses the line was running at the
 * time, since otherwise it could not have been overlapped. For example, threads that wait for a mutex are
 * asleep.
 */
static struct pair_counts count_pairs(const observation_list *observations, const int_vector *users,
                                      const struct presences *presences, uint64_t period)
{
    struct pair_counts counts = {0};
    size_t others = 0;
    vector_each(observation, observations) {
        enum pair pair = classify_pair(observations, observation, period);
        counts.overlapped += pair == PAIR_OVERLAPPED;
        counts.alone += pair == PAIR_ALONE;
        struct presence own = {.tid = observation->tid, .cpu = observation->cpu};
        if (pair != PAIR_ALONE ||
            (presences->slot_length && !presences_have_other(presences, observation->time, own, users)))
            continue;
        for (int step = -1; step <= 1; step += 2)
            others += count_others_near(observations, *observation, step, NEARBY_PERIODS * period, SIZE_MAX);
    }
    counts.by_chance = others / NEARBY_PERIODS / 2;
    return counts;
}

/*
 * Pairs without overlap suggest that the threads take turns, but do not prove it: threads that contend for a
 * mutex have them too, and so does a line that takes a tenth of the time.
 */
static bool watchpoints_show_contention(const struct line_evidence *evidence, struct pair_counts pairs)
{
    if (pairs.alone < PAIRS_ALONE_FOR_DOUBT)
        return evidence->interleaved_rounds >= FEWEST_INTERLEAVED_ROUNDS;
    return evidence->interleaved_rounds > FEWEST_INTERLEAVED_ROUNDS &&
           2 * evidence->interleaved_rounds >= evidence->rounds;
}

/*
 * Keeps the touches of the given instructions, or of all if that is NULL. A touch with an inexact address is
 * dropped if the same thread has an exact one at the same instruction.
 */
static void keep_touches(struct line_evidence *evidence, const struct map *instructions)
{
    AUTO_MAP struct map exact = {0};
    vector_each(touch, &evidence->touches)
        if (!touch->vague)
            map_put(&exact, touch->ip, (uint32_t)touch->tid)->value = 1;
    size_t kept = 0;
    vector_each(touch, &evidence->touches)
        if ((!instructions || map_get(instructions, (uintptr_t)touch->code.object, touch->code.offset)) &&
            !(touch->vague && map_get(&exact, touch->ip, (uint32_t)touch->tid)))
            evidence->touches.items[kept++] = *touch;
    evidence->touches.count = kept;
}

/*
 * Keeps the touches of the instructions that took part in the contention. Before and after, the memory may
 * have held other objects, which other instructions accessed without contention.
 */
static void keep_contended(struct line_evidence *evidence, const observation_list *observations,
                           uint64_t period)
{
    AUTO_MAP struct map involved = {0};
    vector_each(touch, &evidence->touches)
        if (touch->kind == TOUCH_INTERLEAVED_HIT ||
            has_others_around(observations, touch, INVOLVED_PERIODS * period))
            map_put(&involved, (uintptr_t)touch->code.object, touch->code.offset)->value = 1;
    keep_touches(evidence, &involved);
}

/* Whether enough watchpoint rounds showed the threads taking turns to rule out contention. */
static bool is_refuted(const struct line_evidence *evidence)
{
    return evidence->apart_rounds >= ROUNDS_THAT_REFUTE * (1 + evidence->interleaved_rounds);
}

bool evidence_shows_contention(struct line_evidence *evidence, const struct presences *presences,
                               uint64_t period)
{
    AUTO_VECTOR int_vector users = {0};
    AUTO_VECTOR observation_list observations = {0};
    vector_sort_by_key(&evidence->touches, time);
    list_observations(evidence, &observations);
    list_users(evidence, &users);
    struct pair_counts pairs = count_pairs(&observations, &users, presences, period);
    bool take_turns = pairs.by_chance >= FEWEST_MISSED_OVERLAPS + CHANCES_PER_OVERLAP * pairs.overlapped;
    bool overlapping = pairs.overlapped >= FEWEST_OVERLAPS &&
                       pairs.overlapped * MOST_OBSERVATIONS_PER_OVERLAP >= observations.count;
    /*
     * The timer and the watchpoints correct each other. To the timer, turns that are shorter than its period
     * look like overlaps. Watchpoints can slow a thread so that its turn runs into the next one.
     */
    if (take_turns || is_refuted(evidence) || !(overlapping || watchpoints_show_contention(evidence, pairs)))
        return false;
    keep_contended(evidence, &observations, period);
    return evidence->touches.count;
}

/* Counts how often a thread came back to the line after another had used it, with a write by either. */
static size_t count_returns(const struct line_evidence *evidence, uint64_t period)
{
    AUTO_MAP struct map latest = {0}; /* maps a tid to its latest touch */
    const struct touch *latest_write = NULL;
    size_t returns = 0;
    vector_each(touch, &evidence->touches) {
        struct map_entry *entry = map_put(&latest, (uint32_t)touch->tid, 0);
        const struct touch *before = entry->pointer;
        latest_write = touch->writes ? touch : latest_write;
        returns += before && before != touch - 1 && latest_write && latest_write >= before &&
                   touch->time - before->time <= RETURN_PERIODS * period;
        entry->pointer = touch;
    }
    return returns;
}

bool evidence_shows_potential(struct line_evidence *evidence, const struct presences *presences,
                              bool all_apart)
{
    AUTO_VECTOR int_vector users = {0};
    size_t observations = 0, in_company = 0;
    if (!presences->slot_length || is_refuted(evidence) ||
        count_returns(evidence, presences->slot_length) < (all_apart ? 1 : FEWEST_RETURNS))
        return false;
    list_users(evidence, &users);
    vector_each(touch, &evidence->touches) {
        if (touch->kind >= TOUCH_HIT || all_apart)
            continue;
        observations++;
        in_company += presences_have_other(presences, touch->time,
                                           (struct presence){.tid = touch->tid, .cpu = touch->cpu}, &users);
    }
    if (!all_apart && in_company * OBSERVATIONS_PER_COMPANY >= observations)
        return false;
    keep_touches(evidence, NULL);
    return true;
}
