/* How jitter splits a gap among the events that the kernel reported in it. */
#include "unit.h"

#include "analysis/jitter/attribution.h"
#include "base/clock.h"

enum { KERNEL_THREAD = 7, USER_TASK = 700 };
#define GAP_START SECOND

struct scene {
    struct jitter jitter;
    struct attribution attribution;
    struct gap gap;
    uint32_t timer, device, softirq, nmi, kworker, rival, unnamed;
};

static bool is_kernel_thread(int tid)
{
    return tid == KERNEL_THREAD;
}

static int set_up(void **state)
{
    struct scene *scene = *state = NEW(struct scene);
    struct jitter *jitter = &scene->jitter;
    jitter_begin(jitter, (struct jitter_setup){.source = SOURCE_SPIN, .counter = ""});
    scene->attribution =
        (struct attribution){.jitter = jitter, .is_virtual = true, .is_kernel_thread = is_kernel_thread};
    scene->timer = jitter_cause(jitter, CAUSE_IRQ, EVIDENCE_TRACED, "timer");
    scene->device = jitter_cause(jitter, CAUSE_IRQ, EVIDENCE_TRACED, "IRQ 9: disk");
    scene->softirq = jitter_cause(jitter, CAUSE_SOFTIRQ, EVIDENCE_TRACED, "BLOCK");
    scene->nmi = jitter_cause(jitter, CAUSE_NMI, EVIDENCE_TRACED, "NMI");
    scene->kworker = jitter_cause(jitter, CAUSE_TASK, EVIDENCE_TRACED, "kworker");
    scene->rival = jitter_cause(jitter, CAUSE_TASK, EVIDENCE_TRACED, "rival");
    scene->unnamed = jitter_cause(jitter, CAUSE_TASK, EVIDENCE_TRACED, UNNAMED_TASK);
    return 0;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    attribution_free(&scene->attribution);
    jitter_free(&scene->jitter);
    free(scene);
    return 0;
}

/* All times in this file are microseconds, counted from the start of the gap. */
static struct mark *mark(struct scene *scene, int64_t at, enum mark_type type, uint32_t cause)
{
    uint64_t time = GAP_START + (uint64_t)at * MICROSECOND;
    return vector_push(&scene->attribution.marks, (struct mark){.time = time, .type = type, .cause = cause});
}

static void split(struct scene *scene, uint64_t length, struct gap_clues clues)
{
    scene->gap = (struct gap){.time = GAP_START, .ns = length * MICROSECOND};
    attribute_gap(&scene->attribution, &scene->gap, clues);
}

static uint64_t time_of(const struct scene *scene, uint32_t cause)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < scene->gap.part_count; i++)
        ns += scene->gap.parts[i].cause == cause ? scene->gap.parts[i].ns : 0;
    return ns / MICROSECOND;
}

static uint64_t time_of_kind(const struct scene *scene, enum cause_kind kind)
{
    uint64_t time = kind == CAUSE_UNKNOWN ? gap_unexplained(&scene->gap) / MICROSECOND : 0;
    for (uint32_t cause = 0; cause < scene->jitter.causes.count; cause++)
        time += scene->jitter.causes.items[cause].kind == kind ? time_of(scene, cause) : 0;
    return time;
}

static void a_cause_is_not_charged_for_those_nested_in_it(void **state)
{
    struct scene *scene = *state;
    mark(scene, 0, MARK_ENTER, scene->softirq);
    mark(scene, 10, MARK_ENTER, scene->device);
    mark(scene, 20, MARK_DONE, scene->nmi)->ns = 4 * MICROSECOND;
    mark(scene, 30, MARK_EXIT, 0);
    mark(scene, 100, MARK_EXIT, 0);
    split(scene, 100, (struct gap_clues){0});
    assert_int_equal(time_of(scene, scene->softirq), 80);
    assert_int_equal(time_of(scene, scene->device), 16);
    assert_int_equal(time_of(scene, scene->nmi), 4);
}

static void an_interrupt_is_charged_for_its_entry_and_exit_but_not_for_other_gaps(void **state)
{
    struct scene *scene = *state;
    mark(scene, -9, MARK_ENTER, scene->timer);
    mark(scene, -5, MARK_EXIT, 0);
    mark(scene, 6, MARK_ENTER, scene->device);
    mark(scene, 8, MARK_EXIT, 0);
    mark(scene, 13, MARK_ENTER, scene->timer);
    split(scene, 12, (struct gap_clues){0});
    assert_int_equal(scene->gap.part_count, 1);
    assert_int_equal(time_of(scene, scene->device), 12);
}

static void each_task_is_charged_until_the_next_switch(void **state)
{
    struct scene *scene = *state;
    mark(scene, 0, MARK_TASK, scene->rival)->tid = USER_TASK;
    mark(scene, 1, MARK_AWAY, scene->unnamed);
    mark(scene, 100000, MARK_TASK, scene->kworker)->tid = KERNEL_THREAD;
    mark(scene, 100300, MARK_BACK, 0);
    split(scene, 100300, (struct gap_clues){0});
    assert_int_equal(time_of(scene, scene->rival), 100000);
    assert_int_equal(time_of(scene, scene->kworker), 300);
}

static void without_tracepoints_a_switch_has_no_name(void **state)
{
    struct scene *scene = *state;
    mark(scene, 3, MARK_AWAY, scene->unnamed);
    mark(scene, 103, MARK_BACK, 0);
    split(scene, 105, (struct gap_clues){0});
    assert_int_equal(time_of(scene, scene->unnamed), 105);
}

static void a_stall_is_not_charged_to_the_interrupt_that_became_due_in_it(void **state)
{
    struct scene *scene = *state;
    mark(scene, 499990, MARK_ENTER, scene->timer);
    mark(scene, 499995, MARK_EXIT, 0);
    split(scene, 500000, (struct gap_clues){0});
    assert_in_range(time_of(scene, scene->timer), 5, 20);
    assert_in_range(time_of_kind(scene, CAUSE_UNKNOWN), 499980, 499995);
}

static void a_stall_of_a_guest_is_not_charged_to_the_handler_or_kernel_thread_that_ran(void **state)
{
    struct scene *scene = *state;
    mark(scene, 0, MARK_ENTER, scene->timer);
    mark(scene, 250000, MARK_EXIT, 0);
    mark(scene, 250000, MARK_TASK, scene->kworker)->tid = KERNEL_THREAD;
    mark(scene, 500000, MARK_BACK, 0);
    split(scene, 500000, (struct gap_clues){0});
    assert_in_range(time_of_kind(scene, CAUSE_UNKNOWN), 499960, 500000);
}

static void without_a_hypervisor_a_long_handler_is_charged_in_full(void **state)
{
    struct scene *scene = *state;
    scene->attribution.is_virtual = false;
    mark(scene, 0, MARK_ENTER, scene->device);
    mark(scene, 250000, MARK_EXIT, 0);
    split(scene, 250000, (struct gap_clues){0});
    assert_int_equal(time_of(scene, scene->device), 250000);
}

static void time_that_is_missing_from_the_threads_cpu_time_is_steal(void **state)
{
    struct scene *scene = *state;
    split(scene, 900, (struct gap_clues){.missing_ns = 880 * MICROSECOND});
    assert_int_equal(time_of_kind(scene, CAUSE_STEAL), 900);
}

static void a_counted_smi_gets_the_time_outside_all_handlers(void **state)
{
    struct scene *scene = *state;
    mark(scene, 150, MARK_ENTER, scene->timer);
    mark(scene, 155, MARK_EXIT, 0);
    split(scene, 155, (struct gap_clues){.smis = 1});
    assert_in_range(time_of_kind(scene, CAUSE_SMI), 135, 150);
    assert_int_equal(gap_unexplained(&scene->gap), 0);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_cause_is_not_charged_for_those_nested_in_it),
        TEST(an_interrupt_is_charged_for_its_entry_and_exit_but_not_for_other_gaps),
        TEST(each_task_is_charged_until_the_next_switch),
        TEST(without_tracepoints_a_switch_has_no_name),
        TEST(a_stall_is_not_charged_to_the_interrupt_that_became_due_in_it),
        TEST(a_stall_of_a_guest_is_not_charged_to_the_handler_or_kernel_thread_that_ran),
        TEST(without_a_hypervisor_a_long_handler_is_charged_in_full),
        TEST(time_that_is_missing_from_the_threads_cpu_time_is_steal),
        TEST(a_counted_smi_gets_the_time_outside_all_handlers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
