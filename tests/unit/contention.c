#include "unit.h"

#include "analysis/sharing/touches.h"
#include "base/clock.h"
#include "live/sharing/suspects.h"

/* A thread writes `count` times, 6 us apart, on a CPU of its own. */
static void add_hits(watch_round *round, int thread, uint64_t microseconds, int count, bool delayed)
{
    for (int i = 0; i < count; i++)
        vector_push(round, (struct watch_hit){.time = (microseconds + 6 * (uint64_t)i) * MICROSECOND,
                                              .tid = thread,
                                              .cpu = thread,
                                              .writes = true,
                                              .delayed = delayed && !i});
}

static enum round_outcome judge_stored(const watch_round *round)
{
    AUTO_OUTPUT struct output block = {0};
    AUTO_VECTOR watch_round stored = {0};
    watch_round_write(round, &block);
    struct cursor cursor = cursor_over(output_contents(&block), false);
    assert_true(watch_round_read(&stored, &cursor));
    return watch_round_judge(&stored);
}

static enum round_outcome judge_one_handover(bool delayed)
{
    AUTO_VECTOR watch_round round = {0};
    add_hits(&round, 0, 0, HITS_PER_WATCHPOINT, true);
    add_hits(&round, 1, 850, HITS_PER_WATCHPOINT, delayed);
    return judge_stored(&round);
}

static void only_a_thread_that_could_have_come_shows_that_they_take_turns(void **state)
{
    assert_int_equal(judge_one_handover(false), ROUND_APART);
    assert_int_equal(judge_one_handover(true), ROUND_QUIET);
}

static void threads_that_come_at_once_still_interleave(void **state)
{
    AUTO_VECTOR watch_round round = {0};
    for (int i = 0; i < 20; i++)
        add_hits(&round, i % 2, 3 * (uint64_t)i, 1, i < 2);
    assert_int_equal(judge_stored(&round), ROUND_INTERLEAVED);
}

static void a_likely_fight_is_retried_until_it_has_three_verdicts(void **state)
{
    struct suspect suspect = {.word_count = 8, .words[0].write_time = 1, .user_count = 1};
    assert_false(suspect_end_round(&suspect, ROUND_QUIET, false));
    suspect.user_count = 2;
    for (int i = 0; i < 10; i++)
        assert_true(suspect_end_round(&suspect, ROUND_QUIET, false));
    assert_false(suspect_end_round(&suspect, ROUND_QUIET, true));
    assert_true(suspect_end_round(&suspect, ROUND_APART, false));
    assert_false(suspect_end_round(&suspect, ROUND_APART, false));
    assert_false(suspect_end_round(&suspect, ROUND_QUIET, false));
}

static void an_interleaved_round_is_repeated_until_there_are_three(void **state)
{
    struct suspect suspect = {.word_count = 8, .words[0].write_time = 1, .user_count = 2};
    assert_true(suspect_end_round(&suspect, ROUND_INTERLEAVED, false));
    assert_true(suspect_end_round(&suspect, ROUND_QUIET, true));
    assert_true(suspect_end_round(&suspect, ROUND_INTERLEAVED, false));
    assert_false(suspect_end_round(&suspect, ROUND_INTERLEAVED, false));
}

/* The threads of a contended mutex sleep, so one of them has the line to itself for long stretches. */
static void a_short_stretch_of_handovers_makes_a_round_interleaved(void **state)
{
    AUTO_VECTOR watch_round round = {0};
    add_hits(&round, 1, 0, 1, false);
    add_hits(&round, 0, 6, 100, false);
    for (int i = 0; i < 8; i++)
        add_hits(&round, 1 - i % 2, 606 + 6 * (uint64_t)i, 1, false);
    assert_int_equal(judge_stored(&round), ROUND_INTERLEAVED);
}

static void reads_that_alternate_do_not_show_turns(void **state)
{
    AUTO_VECTOR watch_round round = {0};
    for (int i = 0; i < 20; i++)
        add_hits(&round, i % 2, 3 * (uint64_t)i, 1, false);
    vector_each(hit, &round)
        hit->writes = hit == round.items;
    assert_int_equal(judge_stored(&round), ROUND_QUIET);
}

/* Two threads are each on the line for a tenth of their samples: at any time, or in turns of 3 ms. */
static bool is_contended_beside(const struct presences *presences, uint64_t milliseconds, bool in_turns,
                                uint32_t rounds, uint32_t interleaved)
{
    struct line_evidence evidence = {.rounds = rounds, .interleaved_rounds = interleaved};
    uint64_t random = 1;
    for (uint64_t tick = 0; tick < 2 * milliseconds; tick++) {
        int thread = (int)(tick % 2);
        if (in_turns ? tick / 6 % 10 == (uint64_t)thread : next_random(&random) % 10 == 0)
            vector_push(&evidence.touches, (struct touch){.time = tick * MILLISECOND / 2,
                                                          .tid = thread,
                                                          .cpu = thread,
                                                          .kind = TOUCH_STALLED,
                                                          .writes = true});
    }
    vector_push(&evidence.touches, (struct touch){.kind = TOUCH_INTERLEAVED_HIT, .writes = true});
    bool contended = evidence_shows_contention(&evidence, presences, MILLISECOND);
    vector_free(&evidence.touches);
    return contended;
}

static bool is_contended(uint64_t milliseconds, bool in_turns, uint32_t rounds, uint32_t interleaved)
{
    return is_contended_beside(&(struct presences){0}, milliseconds, in_turns, rounds, interleaved);
}

/* Here, no thread ever runs while another is on the line, as when they sleep on a mutex. */
static void turns_with_sleep_between_them_do_not_outweigh_the_watchpoints(void **state)
{
    assert_true(is_contended_beside(&(struct presences){.slot_length = MILLISECOND}, 1000, true, 9, 9));
}

static void a_longer_recording_loses_no_finding_and_adds_none(void **state)
{
    for (uint64_t milliseconds = 1000; milliseconds <= 100000; milliseconds *= 10) {
        assert_true(is_contended(milliseconds, false, 9, 9));
        assert_false(is_contended(milliseconds, true, 9, 9));
    }
}

static void threads_that_stay_alone_need_most_rounds_to_interleave(void **state)
{
    assert_false(is_contended(100, true, 1, 1));
    assert_false(is_contended(100, true, 2, 2));
    assert_false(is_contended(100, true, 7, 3));
    assert_true(is_contended(100, true, 6, 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_thread_that_could_have_come_shows_that_they_take_turns),
        cmocka_unit_test(threads_that_come_at_once_still_interleave),
        cmocka_unit_test(a_likely_fight_is_retried_until_it_has_three_verdicts),
        cmocka_unit_test(an_interleaved_round_is_repeated_until_there_are_three),
        cmocka_unit_test(a_short_stretch_of_handovers_makes_a_round_interleaved),
        cmocka_unit_test(reads_that_alternate_do_not_show_turns),
        cmocka_unit_test(turns_with_sleep_between_them_do_not_outweigh_the_watchpoints),
        cmocka_unit_test(a_longer_recording_loses_no_finding_and_adds_none),
        cmocka_unit_test(threads_that_stay_alone_need_most_rounds_to_interleave)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
