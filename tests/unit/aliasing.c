/* The detection of aliasing, on made-up times of forks and samples. */
#include "unit.h"

#include "base/clock.h"
#include "model/health/aliasing.h"

enum { PARENT = 7, OTHER = 8, SAMPLES = 1000 };
#define PERIOD MILLISECOND

/* Adds forks that are `cycle` apart, give or take `jitter`, and then a sample in each period. */
static void run_loop(struct aliasing *aliasing, int32_t tid, uint64_t cycle, uint64_t jitter, uint64_t seed)
{
    const uint64_t end = SECOND + SAMPLES * PERIOD;
    for (uint64_t time = SECOND; time < end; time += cycle - jitter + next_random(&seed) % (2 * jitter + 1))
        aliasing_add_fork(aliasing, tid, time);
    for (uint64_t time = SECOND + next_random(&seed) % PERIOD; time < end; time += PERIOD)
        aliasing_add_sample(aliasing, tid, time);
}

static double share_of_loop(uint64_t cycle, uint64_t jitter, uint64_t seed)
{
    CLEANUP(aliasing_free) struct aliasing aliasing = {.period = PERIOD};
    run_loop(&aliasing, PARENT, cycle, jitter, seed);
    return aliasing_misplaced_share(&aliasing);
}

static void a_loop_in_step_with_the_timer_is_found(void **state)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        assert_true(share_of_loop(PERIOD, 0, seed) > 0.9);
        assert_true(share_of_loop(PERIOD / 2, 0, seed) > 0.9);
        /* Only every third sample is near a fork. */
        assert_true(share_of_loop(3 * PERIOD, 0, seed) > 0.3);
    }
}

static void other_loops_are_not(void **state)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        assert_true(share_of_loop(PERIOD * 618 / 1000, 0, seed) == 0);
        assert_true(share_of_loop(PERIOD, PERIOD / 2, seed) == 0);
        assert_true(share_of_loop(PERIOD / 20, PERIOD / 40, seed) == 0);
    }
}

static void the_share_is_of_all_samples_and_outlives_the_parent(void **state)
{
    CLEANUP(aliasing_free) struct aliasing aliasing = {.period = PERIOD};
    run_loop(&aliasing, PARENT, PERIOD, 0, 1);
    aliasing_add_exit(&aliasing, PARENT);
    for (int32_t tid = OTHER; tid < OTHER + SAMPLES; tid++) {
        aliasing_add_fork(&aliasing, tid, 3 * SECOND);
        aliasing_add_sample(&aliasing, tid, 3 * SECOND);
        aliasing_add_exit(&aliasing, tid);
    }
    assert_in_range(100 * aliasing_misplaced_share(&aliasing), 45, 50);
    assert_true(aliasing.parents.count < 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_loop_in_step_with_the_timer_is_found),
                                       cmocka_unit_test(other_loops_are_not),
                                       cmocka_unit_test(the_share_is_of_all_samples_and_outlives_the_parent)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
