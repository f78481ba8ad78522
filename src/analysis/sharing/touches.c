#include "analysis/sharing/touches.h"

#include "base/sort.h"

/*
 * These thresholds were chosen by judgement, with no recorded measurement behind any single one.
 * docs/accuracy.md has the accuracy that they give.
 */
enum {
    /*
     * An overlap is a sample of another CPU between two samples of one thread (see classify_pair). Timer
     * samples show contention if they have FEWEST_OVERLAPS, and at least one for every
     * MOST_OBSERVATIONS_PER_OVERLAP observations.
     */
    FEWEST_OVERLAPS = 3,
    MOST_OBSERVATIONS_PER_OVERLAP = 50,
    /*
     * This many watchpoint rounds in which the threads took turns outweigh the timer's evidence of
     * contention. As many again are needed to outweigh each round in which their hits interleaved.
     */
    ROUNDS_THAT_REFUTE = 3,
    /* The overlaps that chance would give are estimated from this many sampling periods on each side. */
    NEARBY_PERIODS = 12,
    /* Threads count as taking turns if independent accesses would have given FEWEST_MISSED_OVERLAPS overlaps,
       plus CHANCES_PER_OVERLAP for each one that was seen. */
    FEWEST_MISSED_OVERLAPS = 5,
    CHANCES_PER_OVERLAP = 3,
    /* An instruction took part if other CPUs used the line within this many periods before and after it. */
    INVOLVED_PERIODS = 3,
    LONGEST_SEARCH = 512, /* in observations; it keeps the time linear */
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
        vector_last(observations)->writes |= touch->writes;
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

/*
 * Counts the overlapped pairs. If they are far fewer than chance would give, the threads take turns. The
 * number of pairs without overlap proves nothing by itself: a line that takes a tenth of the time has many of
 * them, however contended it is.
 */
static size_t count_overlaps(const observation_list *observations, uint64_t period, bool *take_turns)
{
    size_t overlaps = 0, others = 0;
    vector_each(observation, observations) {
        enum pair pair = classify_pair(observations, observation, period);
        overlaps += pair == PAIR_OVERLAPPED;
        for (int step = -1; step <= 1 && pair == PAIR_ALONE; step += 2)
            others += count_others_near(observations, *observation, step, NEARBY_PERIODS * period, SIZE_MAX);
    }
    size_t by_chance = others / NEARBY_PERIODS / 2;
    *take_turns = by_chance >= FEWEST_MISSED_OVERLAPS + CHANCES_PER_OVERLAP * overlaps;
    return overlaps;
}

/*
 * Keeps the touches of the instructions that took part in the contention. Before and after, the memory may
 * have held other objects, which other instructions accessed without contention.
 */
static void keep_contended(struct line_evidence *evidence, const observation_list *observations,
                           uint64_t period)
{
    AUTO_MAP struct map involved = {0}, exact = {0};
    vector_each(touch, &evidence->touches) {
        if (touch->kind == TOUCH_INTERLEAVED_HIT ||
            has_others_around(observations, touch, INVOLVED_PERIODS * period))
            map_put(&involved, (uintptr_t)touch->code.object, touch->code.offset)->value = 1;
        if (!touch->vague)
            map_put(&exact, touch->ip, (uint32_t)touch->tid)->value = 1;
    }
    size_t kept = 0;
    vector_each(touch, &evidence->touches)
        if (map_get(&involved, (uintptr_t)touch->code.object, touch->code.offset) &&
            !(touch->vague && map_get(&exact, touch->ip, (uint32_t)touch->tid)))
            evidence->touches.items[kept++] = *touch;
    evidence->touches.count = kept;
}

bool evidence_shows_contention(struct line_evidence *evidence, uint64_t period)
{
    AUTO_VECTOR observation_list observations = {0};
    vector_sort_by_key(&evidence->touches, time);
    list_observations(evidence, &observations);
    bool take_turns = false;
    size_t overlaps = count_overlaps(&observations, period, &take_turns);
    bool overlapping =
        overlaps >= FEWEST_OVERLAPS && overlaps * MOST_OBSERVATIONS_PER_OVERLAP >= observations.count;
    /*
     * The timer and the watchpoints correct each other. To the timer, turns that are shorter than its period
     * look like overlaps. Watchpoints can slow a thread so that its turn runs into the next one, so a single
     * interleaved round among several is not enough.
     */
    bool refuted = evidence->apart_rounds >= ROUNDS_THAT_REFUTE * (1 + evidence->interleaved_rounds);
    bool seen_by_watchpoints =
        evidence->interleaved_rounds >= (evidence->rounds < ROUNDS_THAT_REFUTE ? 1 : 2);
    if (refuted || !(overlapping || (seen_by_watchpoints && !take_turns)))
        return false;
    keep_contended(evidence, &observations, period);
    return evidence->touches.count;
}
