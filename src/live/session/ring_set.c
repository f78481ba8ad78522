#include "live/session/ring_set.h"

#include "kernel/events/refusal.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

/* The sizes and times were chosen by judgement, except where a comment gives a reason. */
enum {
    SMALLEST_SIDE_RING = 16 << 10,
    USUAL_SIDE_RING = 2 << 20,
    USUAL_SAMPLE_RING = 2 << 20, /* It holds 32 of the largest stack copies. */
    LARGEST_CHOSEN_RING = 64 << 20,
    ALL_CHOSEN_RINGS = 1 << 30,  /* The most for the sample rings of all CPUs together. */
    FORWARD_PARTS_OF_SECOND = 8, /* An ordinary ring holds the samples of an eighth of a second. */
    BACKWARD_SECONDS = 11,       /* An overwriting ring holds the samples of this many seconds. */
};

/* The size of one CPU's ring for each use, or 0 if it needs none. */
struct plan {
    size_t sizes[RING_USES];
};

static struct plan wanted_sizes(const struct sampling_options *options, size_t cpu_count)
{
    struct plan plan = {.sizes = {USUAL_SIDE_RING}};
    uint64_t bytes[RING_USES] = {0};
    vector_each(spec, &options->events) {
        if (spec->has_own_ring)
            continue;
        uint64_t rate = sampling_bytes_per_second(&spec->attr);
        bytes[ring_use_of(&spec->attr)] +=
            1 + (spec->attr.write_backward ? rate * BACKWARD_SECONDS : rate / FORWARD_PARTS_OF_SECOND);
    }
    for (enum ring_use use = RING_FORWARD; use < RING_USES; use++) {
        size_t size = USUAL_SAMPLE_RING;
        while (size < bytes[use] && size < LARGEST_CHOSEN_RING && size * cpu_count < ALL_CHOSEN_RINGS / 2)
            size *= 2;
        plan.sizes[use] = bytes[use] ? options->ring_size ?: size : 0;
    }
    return plan;
}

static size_t locked_size(const struct plan *plan)
{
    size_t total = 0;
    for (enum ring_use use = 0; use < RING_USES; use++)
        total += plan->sizes[use] ? plan->sizes[use] + (size_t)sysconf(_SC_PAGESIZE) : 0;
    return total;
}

/*
 * Halves one ring, or returns false if none can be smaller. The side-band ring shrinks first, down to a
 * sixteenth of the sample ring.
 */
static bool shrink(struct plan *plan, bool samples_are_fixed)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), *side = &plan->sizes[RING_SIDE_BAND];
    size_t *samples =
        &plan->sizes[plan->sizes[RING_BACKWARD] > plan->sizes[RING_FORWARD] ? RING_BACKWARD : RING_FORWARD];
    if (*side > MAX(SMALLEST_SIDE_RING, page) && (samples_are_fixed || *side > *samples / 16))
        *side /= 2;
    else if (!samples_are_fixed && *samples > 2 * page)
        *samples /= 2;
    else
        return false;
    return true;
}

static struct plan plan_within(const struct sampling_options *options, size_t cpu_count, size_t budget)
{
    struct plan plan = wanted_sizes(options, cpu_count);
    while (locked_size(&plan) > budget / cpu_count && shrink(&plan, options->ring_size))
        continue;
    while (plan.sizes[RING_SIDE_BAND] < USUAL_SIDE_RING &&
           locked_size(&plan) + plan.sizes[RING_SIDE_BAND] <= budget / cpu_count)
        plan.sizes[RING_SIDE_BAND] *= 2;
    return plan;
}

/* Returns errno of the failure, or 0. */
static int open_rings(struct ring_set *set, const struct plan *plan, struct event_spec *owner,
                      const struct target *target, bool *opened_event)
{
    for (enum ring_use use = 0; use < RING_USES; use++) {
        set->wakeups[use] = plan->sizes[use] && use != RING_BACKWARD ? epoll_create1(EPOLL_CLOEXEC) : -1;
        if (!plan->sizes[use])
            continue;
        set->rings[use] = memory_new(set->cpu_count, sizeof(struct ring));
        for (size_t i = 0; i < set->cpu_count; i++)
            set->rings[use][i].descriptor = -1;
        owner->attr.write_backward = use == RING_BACKWARD;
        bool wakes_at_once = use == RING_SIDE_BAND && set->wakes_at_side_band;
        owner->attr.wakeup_watermark = wakes_at_once ? 1 : (uint32_t)(plan->sizes[use] / 8);
        for (size_t i = 0; i < set->cpu_count; i++) {
            struct ring *ring = &set->rings[use][i];
            ring->descriptor = event_open(&owner->attr, 0, target->cpus.items[i], -1, 0);
            *opened_event = ring->descriptor >= 0;
            if (!*opened_event || !ring_map(ring, plan->sizes[use], use == RING_BACKWARD))
                return errno;
            struct epoll_event readable = {.events = EPOLLIN};
            if (use != RING_BACKWARD &&
                epoll_ctl(set->wakeups[use], EPOLL_CTL_ADD, ring->descriptor, &readable) != 0)
                return errno;
        }
    }
    return 0;
}

bool ring_set_open(struct ring_set *set, const struct sampling_options *options, const struct target *target,
                   struct error *error)
{
    struct event_spec owner = {.attr = {.type = PERF_TYPE_SOFTWARE,
                                        .config = PERF_COUNT_SW_DUMMY,
                                        .disabled = true,
                                        .exclude_kernel = true,
                                        .exclude_hv = true,
                                        .watermark = true,
                                        .use_clockid = options->has_clock,
                                        .clockid = options->has_clock ? options->clock : 0},
                               .name = options->events.items[0].name};
    /* Other processes of this user may hold part of the budget, so ever smaller sizes are tried. */
    size_t budget = subtract_saturating(ring_budget(), options->aux_size / 4 * 5 * target->cpus.count);
    budget -= MIN(options->spare_locked_size, budget / 2);
    for (size_t tried = SIZE_MAX;;) {
        struct plan plan = plan_within(options, target->cpus.count, budget);
        *set = (struct ring_set){.cpu_count = target->cpus.count,
                                 .wakes_at_side_band = !options->switch_events,
                                 .sample_size = plan.sizes[RING_FORWARD] ?: plan.sizes[RING_BACKWARD]};
        bool opened_event = false;
        int cause = open_rings(set, &plan, &owner, target, &opened_event);
        if (!cause)
            return true;
        ring_set_close(set);
        if (!opened_event)
            return event_explain_failure(errno_is_permission(cause) ? options->events.items : &owner, target,
                                         target->threads.count ? target->threads.items[0].tid : 0, cause,
                                         error);
        if (locked_size(&plan) == tried)
            return ring_explain_failure("the rings", locked_size(&plan), target->cpus.count, cause, error);
        tried = locked_size(&plan);
        budget = (tried - 1) * target->cpus.count;
    }
}

void ring_set_seal(struct ring_set *set, size_t cpu_index)
{
    for (enum ring_use use = 0; use < RING_USES; use++)
        if (set->rings[use])
            descriptor_close(&set->rings[use][cpu_index].descriptor);
}

void ring_set_close(struct ring_set *set)
{
    for (enum ring_use use = 0; use < RING_USES; use++) {
        if (set->wakeups[use])
            descriptor_close(&set->wakeups[use]);
        for (size_t i = 0; set->rings[use] && i < set->cpu_count; i++)
            ring_close(&set->rings[use][i]);
        free(set->rings[use]);
        set->rings[use] = NULL;
    }
}
