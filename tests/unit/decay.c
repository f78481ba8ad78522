#include "unit.h"

#include "analysis/profile/rows.h"

enum { STACKS = 100, UPDATES = 12 };
#define DECAY (7.0 / 8)

/* One update of `top`, in which each of many callers has one sample in the same function. */
static void update(struct profile *profile, enum weight_unit unit, uint64_t period, size_t number)
{
    struct profile next;
    profile_init(&next, SAME_FUNCTION);
    uint32_t event = profile_event_named(&next, "event");
    next.events.items[event].unit = unit;
    uint32_t top =
        call_tree_child(&next.tree, 0, profile_add_context(&next, &(struct context){.event = event}));
    uint32_t leaf = profile_add_frame(&next, &(struct frame){.name = "leaf", .dso = "", .path = ""});
    for (size_t i = 0; i < STACKS; i++) {
        struct frame caller = {.name = "caller", .dso = "", .path = "", .start = number * STACKS + i};
        uint32_t node = call_tree_child(&next.tree, top, profile_add_frame(&next, &caller));
        node = call_tree_child(&next.tree, node, leaf);
        next.tree.nodes.items[node].self = (struct weight){.samples = 1, .period = period};
    }
    if (profile->totals)
        profile_absorb(&next, profile, DECAY);
    profile_finish(&next);
    profile_free(profile);
    *profile = next;
}

static void check_decay(enum weight_unit unit, uint64_t period)
{
    CLEANUP(profile_free) struct profile profile = {0};
    struct sort_order order;
    assert_true(sort_order_parse("symbol", &order, &(struct error){0}));
    double expected = 0;
    for (size_t number = 0; number < UPDATES; number++) {
        update(&profile, unit, period, number);
        expected = expected * DECAY + STACKS;
        CLEANUP(rows_free) struct rows rows;
        rows_build(&rows, &profile, &order, false);
        assert_string_equal(rows.list.items[0].frame->name, "leaf");
        assert_in_range(rows.list.items[0].self.samples, expected * 0.995, expected + 1);
    }
}

static void single_samples_of_a_clock_decay_gradually(void **state)
{
    check_decay(UNIT_NANOSECONDS, MILLISECOND);
}

static void single_events_decay_gradually(void **state)
{
    check_decay(UNIT_EVENTS, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(single_samples_of_a_clock_decay_gradually),
                                       cmocka_unit_test(single_events_decay_gradually)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
