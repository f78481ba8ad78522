/* How jitter makes gaps from the events of the user's threads. All times are microseconds. */
#include "unit.h"

#include "analysis/jitter/thread_gaps.h"
#include "base/clock.h"
#include "base/output.h"

enum { THREAD = 10, SIBLING = 11, RIVAL = 700, STACK = 5 };

struct scene {
    struct jitter jitter;
    struct thread_gaps gaps;
    struct output found; /* Each gap, as "start+length cause=time ...; ". */
    uint32_t last_stack;
    uint32_t timer, softirq, fault, rival, kworker, idle;
};

static void take_gap(void *context, const struct gap *gap)
{
    struct scene *scene = context;
    output_format(&scene->found, "%d+%d", (int)(gap->time / MICROSECOND), (int)(gap->ns / MICROSECOND));
    for (const struct gap_part *part = gap->parts; part < gap->parts + gap->part_count; part++)
        output_format(&scene->found, " %s=%d", scene->jitter.causes.items[part->cause].name,
                      (int)((part->ns + MICROSECOND / 2) / MICROSECOND));
    output_text(&scene->found, "; ");
    scene->last_stack = gap->stack;
    jitter_add_gap(&scene->jitter, gap);
}

static int set_up(void **state)
{
    struct scene *scene = *state = NEW(struct scene);
    struct jitter *jitter = &scene->jitter;
    jitter_begin(jitter, (struct jitter_setup){.source = SOURCE_THREADS});
    scene->gaps = (struct thread_gaps){.attribution.jitter = jitter, .on_gap = take_gap, .context = scene};
    scene->timer = jitter_cause(jitter, CAUSE_IRQ, EVIDENCE_TRACED, "timer");
    scene->softirq = jitter_cause(jitter, CAUSE_SOFTIRQ, EVIDENCE_TRACED, "RCU");
    scene->fault = jitter_cause(jitter, CAUSE_FAULT, EVIDENCE_TRACED, "fault");
    scene->rival = jitter_cause(jitter, CAUSE_TASK, EVIDENCE_TRACED, "rival");
    scene->kworker = jitter_cause(jitter, CAUSE_TASK, EVIDENCE_TRACED, "kworker");
    scene->idle = jitter_cause(jitter, CAUSE_TASK, EVIDENCE_TRACED, "idle");
    return 0;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    thread_gaps_free(&scene->gaps);
    jitter_free(&scene->jitter);
    output_free(&scene->found);
    free(scene);
    return 0;
}

static struct thread_event *at(struct scene *scene, uint64_t time, enum thread_event_type type)
{
    return vector_push(
        &scene->gaps.pending,
        (struct thread_event){.time = time * MICROSECOND, .type = type, .pid = THREAD, .tid = THREAD});
}

static void handler(struct scene *scene, uint64_t entry, uint64_t exit, uint32_t cause)
{
    struct thread_event *event = at(scene, entry, THREAD_HANDLER);
    event->mark = (struct mark){.type = MARK_ENTER, .cause = cause};
    event->stack = STACK;
    at(scene, exit, THREAD_HANDLER)->mark.type = MARK_EXIT;
}

static void switch_to(struct thread_event *event, uint32_t cause, int tid)
{
    event->mark = (struct mark){.type = MARK_TASK, .cause = cause, .tid = tid};
    event->next_is_idle = !tid;
}

static void expect(struct scene *scene, uint64_t end, const char *gaps, uint64_t watched)
{
    thread_gaps_advance(&scene->gaps, end * MICROSECOND);
    thread_gaps_finish(&scene->gaps);
    thread_gaps_end_interval(&scene->gaps, 0);
    assert_string_equal(output_string(&scene->found), gaps);
    assert_int_equal(scene->jitter.total->totals.watched_ns, watched * MICROSECOND);
}

static void a_tick_with_its_softirq_and_preemption_is_one_gap(void **state)
{
    struct scene *scene = *state;
    at(scene, 0, THREAD_SWITCHED_IN);
    handler(scene, 100, 110, scene->timer);
    handler(scene, 110, 130, scene->softirq);
    switch_to(at(scene, 130, THREAD_PREEMPTED), scene->rival, RIVAL);
    at(scene, 131, THREAD_PREEMPTED);
    at(scene, 630, THREAD_SWITCHED_IN);
    handler(scene, 632, 640, scene->timer);
    handler(scene, 700, 705, scene->softirq);
    expect(scene, 1000, "100+530 timer=10 RCU=20 rival=500; 632+8 timer=8; 700+5 RCU=5; ", 1000);
    assert_int_equal(scene->last_stack, STACK);
}

static void a_sleep_is_no_gap_and_is_not_measured(void **state)
{
    struct scene *scene = *state;
    at(scene, 0, THREAD_SWITCHED_IN);
    at(scene, 100, THREAD_SLEEPS);
    at(scene, 900, THREAD_SWITCHED_IN);
    at(scene, 950, THREAD_EXITS);
    expect(scene, 1000, "", 150);
}

static void a_fault_includes_its_sleep_even_across_drains(void **state)
{
    struct scene *scene = *state;
    at(scene, 0, THREAD_SWITCHED_IN);
    at(scene, 100, THREAD_FAULT_BEGIN);
    at(scene, 110, THREAD_SLEEPS);
    thread_gaps_advance(&scene->gaps, 2000000 * MICROSECOND);
    thread_gaps_end_interval(&scene->gaps, 0);
    at(scene, 3000000, THREAD_SWITCHED_IN);
    handler(scene, 3000010, 3000020, scene->timer);
    at(scene, 3000100, THREAD_FAULT_END)->mark.cause = scene->fault;
    at(scene, 3000101, THREAD_FAULT_STACK)->stack = STACK + 1;
    expect(scene, 3000200, "100+3000000 timer=10 fault=2999990; ", 3000200);
    assert_int_equal(scene->last_stack, STACK + 1);
}

static void a_fault_that_ends_in_a_signal_does_not_swallow_what_follows(void **state)
{
    struct scene *scene = *state;
    at(scene, 0, THREAD_SWITCHED_IN);
    at(scene, 100, THREAD_FAULT_BEGIN);
    handler(scene, 150, 160, scene->timer);
    at(scene, 200, THREAD_SLEEPS);
    at(scene, 700, THREAD_SWITCHED_IN);
    at(scene, 800, THREAD_FAULT_BEGIN);
    at(scene, 803, THREAD_FAULT_END)->mark.cause = scene->fault;
    at(scene, 804, THREAD_FAULT_BEGIN);
    at(scene, 806, THREAD_FAULT_END)->mark.cause = scene->fault;
    expect(scene, 1000, "150+10 timer=10; 800+3 fault=3; 804+2 fault=2; ", 500);
    assert_int_equal(scene->jitter.total->counts.items[0].events, 1);
}

static void switch_records_name_another_measured_thread_for_as_long_as_it_runs(void **state)
{
    struct scene *scene = *state;
    at(scene, 0, THREAD_SWITCHED_IN);
    at(scene, 100, THREAD_PREEMPTED);
    struct thread_event *sibling = at(scene, 102, THREAD_SWITCHED_IN);
    sibling->tid = SIBLING;
    sibling->name = "sibling";
    at(scene, 400, THREAD_SLEEPS)->tid = SIBLING;
    at(scene, 900, THREAD_SWITCHED_IN)->cpu = 1;
    expect(scene, 1000, "100+800 sibling=300 another task=500; ", 1298);
}

static void all_switches_divide_a_wait_and_show_the_wait_after_a_wake_up(void **state)
{
    struct scene *scene = *state;
    scene->gaps.sees_all_switches = true;
    at(scene, 0, THREAD_FOUND_ASLEEP);
    switch_to(at(scene, 50, CPU_SWITCHES), scene->idle, 0);
    at(scene, 100, THREAD_WOKEN);
    at(scene, 105, THREAD_WOKEN);
    switch_to(at(scene, 130, CPU_SWITCHES), scene->rival, THREAD);
    at(scene, 131, THREAD_SWITCHED_IN);
    at(scene, 200, THREAD_PREEMPTED);
    switch_to(at(scene, 201, CPU_SWITCHES), scene->kworker, RIVAL + 1);
    switch_to(at(scene, 210, CPU_SWITCHES), scene->rival, RIVAL);
    at(scene, 700, THREAD_SWITCHED_IN);
    expect(scene, 1000, "100+31 waking an idle CPU=31; 200+500 kworker=10 rival=490; ", 900);
}

static void a_thread_that_never_gets_a_cpu_has_one_long_gap(void **state)
{
    struct scene *scene = *state;
    at(scene, 100, THREAD_FOUND_RUNNABLE);
    at(scene, 100, THREAD_FOUND_RUNNABLE)->tid = SIBLING;
    at(scene, 500, THREAD_HAS_RUN)->tid = SIBLING;
    expect(scene, 1000, "100+900 another task=900; ", 1800);
}

static void lost_records_make_no_gap(void **state)
{
    struct scene *scene = *state;
    at(scene, 0, THREAD_SWITCHED_IN);
    at(scene, 100, THREAD_PREEMPTED);
    at(scene, 150, RECORDS_LOST);
    at(scene, 900, THREAD_SWITCHED_IN);
    expect(scene, 1000, "", 250);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_tick_with_its_softirq_and_preemption_is_one_gap),
        TEST(a_sleep_is_no_gap_and_is_not_measured),
        TEST(a_fault_includes_its_sleep_even_across_drains),
        TEST(a_fault_that_ends_in_a_signal_does_not_swallow_what_follows),
        TEST(switch_records_name_another_measured_thread_for_as_long_as_it_runs),
        TEST(all_switches_divide_a_wait_and_show_the_wait_after_a_wake_up),
        TEST(a_thread_that_never_gets_a_cpu_has_one_long_gap),
        TEST(lost_records_make_no_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
