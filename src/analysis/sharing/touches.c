#include "analysis/sharing/touches.h"

#include "base/sort.h"

enum {
    FEWEST_OVERLAPS = 3,
    MOST_OBSERVATIONS_PER_OVERLAP = 50,
    ROUNDS_THAT_REFUTE = 3,
    NEARBY_PERIODS = 12,
    FEWEST_MISSED_OVERLAPS = 5,
    CHANCES_PER_OVERLAP = 3,
    LONGEST_SEARCH = 512
};

/* All that one timer sample did on the line. */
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

enum stay { STAY_ENDS, STAY_ALONE, STAY_OVERLAPPED };

/*
 * A stay is two samples in a row of one thread on the line, with a write. It is overlapped if another CPU was
 * there between them. Threads that take turns are close in time at each handover, but never interleave so.
 */
static enum stay stay_from(const observation_list *observations, const struct observation *first,
                           uint64_t period)
{
    bool seen_elsewhere = false, written = first->writes;
    for (const struct observation *next = first + 1;
         next <= vector_last(observations) && next < first + LONGEST_SEARCH &&
         next->time - first->time <= period + period / 2;
         next++) {
        written |= next->writes;
        if (next->tid == first->tid)
            return !written ? STAY_ENDS : seen_elsewhere ? STAY_OVERLAPPED : STAY_ALONE;
        seen_elsewhere |= is_elsewhere(next, first->tid, first->cpu);
    }
    return STAY_ENDS;
}

/* How many observations from elsewhere lie within `reach` before or after this one, up to `enough`. */
static size_t count_company(const observation_list *observations, struct observation own, int step,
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

static bool is_amid_company(const observation_list *observations, const struct touch *touch, uint64_t reach)
{
    struct observation own = {.time = touch->time, .tid = touch->tid, .cpu = touch->cpu};
    return count_company(observations, own, -1, reach, 1) && count_company(observations, own, 1, reach, 1);
}

/*
 * Returns the overlapped stays. Threads take turns if those are far fewer than chance would give. Lone stays
 * prove nothing by their number: a line that takes a tenth of the time has many, however fought over.
 */
static size_t count_overlaps(const observation_list *observations, uint64_t period, bool *take_turns)
{
    size_t overlaps = 0, company = 0;
    vector_each(observation, observations) {
        enum stay stay = stay_from(observations, observation, period);
        overlaps += stay == STAY_OVERLAPPED;
        for (int step = -1; step <= 1 && stay == STAY_ALONE; step += 2)
            company += count_company(observations, *observation, step, NEARBY_PERIODS * period, SIZE_MAX);
    }
    size_t by_chance = company / NEARBY_PERIODS / 2;
    *take_turns = by_chance >= FEWEST_MISSED_OVERLAPS + CHANCES_PER_OVERLAP * overlaps;
    return overlaps;
}

/* The memory may have held other objects before and after, which other instructions used in peace. */
static void keep_contended(struct line_evidence *evidence, const observation_list *observations,
                           uint64_t period)
{
    AUTO_MAP struct map involved = {0}, exact = {0};
    vector_each(touch, &evidence->touches) {
        if (touch->kind == TOUCH_INTERLEAVED_HIT || is_amid_company(observations, touch, 3 * period))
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
     * Each witness corrects the other. Turns shorter than the period look like overlaps to the timer, and
     * watchpoints can slow a thread so that its turn runs into the next, so one such round among several is
     * not enough.
     */
    bool refuted = evidence->apart_rounds >= ROUNDS_THAT_REFUTE * (1 + evidence->interleaved_rounds);
    bool seen_fighting = evidence->interleaved_rounds >= (evidence->rounds < ROUNDS_THAT_REFUTE ? 1 : 2);
    if (refuted || !(overlapping || (seen_fighting && !take_turns)))
        return false;
    keep_contended(evidence, &observations, period);
    return evidence->touches.count;
}
