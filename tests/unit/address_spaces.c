#include "unit.h"

#include "base/text.h"
#include "model/tasks/tasks.h"

enum { CHANGES = 400, ADDRESSES = 64 };

static char owners[4];

static void a_timeline_agrees_with_a_table_of_every_time(void **state)
{
    static void *expected[CHANGES + 1][ADDRESSES];
    struct timeline timeline = {0};
    uint64_t seed = 4;
    for (uint64_t time = 1; time <= CHANGES; time++) {
        uint64_t start = next_random(&seed) % ADDRESSES, size = next_random(&seed) % (ADDRESSES - start) + 1;
        void *owner = &owners[next_random(&seed) % sizeof owners];
        timeline_add(&timeline, start, size, time, owner, 0);
        for (uint64_t address = 0; address < ADDRESSES; address++)
            expected[time][address] = address - start < size ? owner : expected[time - 1][address];
    }
    for (uint64_t since = 0; since < CHANGES; since += CHANGES / 2) {
        timeline_forget_before(&timeline, since);
        for (uint64_t time = since; time <= CHANGES; time++) {
            for (uint64_t address = 0; address < ADDRESSES; address++) {
                struct span span = timeline_find(&timeline, address, time);
                assert_ptr_equal(span.owner, expected[time][address]);
                assert_ptr_equal(span.owner,
                                 expected[MIN(span.until, CHANGES)][MIN(span.last, ADDRESSES - 1)]);
            }
        }
    }
    timeline_free(&timeline);
}

static void *owner_at(const struct tasks *tasks, int32_t pid, uint64_t time)
{
    return space_find(tasks_find(tasks, pid, pid, time).space, 0x1000, time).owner;
}

static void children_inherit_what_was_there_at_the_fork(void **state)
{
    struct tasks tasks = {0};
    tasks_rename(&tasks, 1, 1, 1, "first");
    timeline_add(&tasks_newest_space(&tasks, 1)->timeline, 0x1000, 1, 1, &owners[0], 0);
    for (int32_t pid = 2; pid <= 50; pid++)
        tasks_fork(&tasks, (uint64_t)pid, pid, pid, pid - 1, pid - 1, true);
    timeline_add(&tasks_newest_space(&tasks, 1)->timeline, 0x1000, 1, 60, &owners[1], 0);
    tasks_exec(&tasks, 70, 49);
    assert_ptr_equal(owner_at(&tasks, 49, 69), &owners[0]);
    assert_null(owner_at(&tasks, 49, 70));
    for (int32_t pid = 1; pid < 50; pid++)
        tasks_exit(&tasks, 80, pid, pid);
    tasks_forget_before(&tasks, 90);
    assert_int_equal(tasks.processes.count, 1);
    assert_ptr_equal(owner_at(&tasks, 50, 95), &owners[0]);
    assert_string_equal(tasks_find(&tasks, 50, 50, 95).name, "first");
    tasks_free(&tasks);
}

static void names_that_no_thread_has_any_more_are_freed(void **state)
{
    enum { RENAMES = 5000 };
    struct tasks tasks = {0};
    for (uint64_t time = 1; time <= RENAMES; time++) {
        AUTO_FREE char *name = text_format("request %d", (int)time);
        tasks_rename(&tasks, time, 1, 1, name);
    }
    tasks_forget_before(&tasks, RENAMES - 1);
    assert_int_equal(tasks.names.by_digest.count, 2);
    assert_string_equal(tasks_find(&tasks, 1, 1, RENAMES - 1).name, "request 4999");
    tasks_free(&tasks);
}

static void a_process_ends_even_if_a_second_thread_called_exec(void **state)
{
    struct tasks tasks = {0};
    tasks_fork(&tasks, 1, 7, 7, 1, 1, true);
    tasks_fork(&tasks, 2, 7, 8, 7, 7, true);
    assert_false(tasks_exit(&tasks, 3, 7, 7));
    tasks_exec(&tasks, 4, 7);
    tasks_rename(&tasks, 4, 7, 7, "next");
    assert_true(tasks_exit(&tasks, 5, 7, 7));
    tasks_forget_before(&tasks, 10);
    assert_int_equal(tasks.threads.count + tasks.processes.count, 0);
    tasks_free(&tasks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_timeline_agrees_with_a_table_of_every_time),
                                       cmocka_unit_test(children_inherit_what_was_there_at_the_fork),
                                       cmocka_unit_test(names_that_no_thread_has_any_more_are_freed),
                                       cmocka_unit_test(a_process_ends_even_if_a_second_thread_called_exec)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
