#include "unit.h"

#include "kernel/events/event_spec.h"

#define PARSE(text)                                                                                          \
    CLEANUP(event_specs_free) event_specs specs = {0};                                                       \
    assert_true(event_specs_parse(text, &specs, &(struct error){0}))

/* The tree in tests/unit/sysfs describes a hybrid CPU. */
static void terms_fill_the_bits_that_sysfs_gives(void **state)
{
    PARSE("cpu_core/event=0x1c3,period=77,name=mine/upp,cpu_core/slots/");
    assert_int_equal(specs.items[0].attr.config, 0x1000000c3);
    assert_int_equal(specs.items[0].attr.sample_period, 77);
    assert_true(specs.items[0].attr.exclude_kernel && specs.items[0].attr.precise_ip == 2);
    assert_string_equal(specs.items[0].name, "mine");
    assert_int_equal(specs.items[1].attr.config, 0x42);
}

static void a_hybrid_cpu_gets_an_event_for_each_kind_of_core(void **state)
{
    PARSE("instructions:k");
    assert_int_equal(specs.count, 2);
    assert_string_equal(specs.items[0].name, "cpu_atom/instructions/k");
    assert_int_equal(specs.items[0].attr.config, 10ULL << 32 | PERF_COUNT_HW_INSTRUCTIONS);
    assert_int_equal(specs.items[0].cpus.items[0], 4);
}

static void groups_raw_events_and_breakpoints(void **state)
{
    PARSE("r1a8:u,{cpu-clock,faults}:S,mem:0x1000/8:w:u");
    assert_true(specs.items[0].attr.type == 10 && specs.items[0].attr.config == 0x1a8);
    event_specs_remove(&specs, 0);
    assert_true(specs.items[0].attr.type == PERF_TYPE_RAW && specs.items[0].attr.config == 0x1a8);
    assert_true(specs.items[2].leader == 1 && specs.items[1].leader_samples && specs.items[3].leader == 3);
    assert_true(specs.items[3].attr.bp_addr == 0x1000 && specs.items[3].attr.bp_len == 8 &&
                specs.items[3].attr.exclude_kernel);
}

static void a_hybrid_cpu_gets_a_group_for_each_kind_of_core(void **state)
{
    static const char *const names[] = {"cs",
                                        "cpu_core/slots/",
                                        "cpu_core/cycles/",
                                        "cpu_core/faults/",
                                        "cpu_atom/cycles/",
                                        "cpu_atom/faults/"};
    static const size_t leaders[] = {0, 1, 1, 1, 4, 4};
    PARSE("cs,{cpu_core/slots/,cycles,faults}");
    assert_int_equal(specs.count, COUNT_OF(names));
    for (size_t i = 0; i < specs.count; i++) {
        assert_string_equal(specs.items[i].name, names[i]);
        assert_int_equal(specs.items[i].leader, leaders[i]);
    }
    assert_int_equal(specs.items[2].copy_set, specs.items[4].copy_set);
    assert_int_equal(specs.items[3].copy_set, specs.items[5].copy_set);
    assert_int_not_equal(specs.items[2].copy_set, specs.items[3].copy_set);
}

static void mistakes_are_named(void **state)
{
    static const char *const cases[][2] = {{"cpu_core/event=0x1000/", "does not fit"},
                                           {"cpu_core/bogus=1/", "no term"},
                                           {"cpu-clock:z", "modifiers"},
                                           {"{faults", "not a group"},
                                           {"faults/period=1", "slash"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(event_specs_free) event_specs specs = {0};
        struct error error;
        assert_false(event_specs_parse(cases[i][0], &specs, &error));
        assert_non_null(strstr(error.message, cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(terms_fill_the_bits_that_sysfs_gives),
                                       cmocka_unit_test(a_hybrid_cpu_gets_an_event_for_each_kind_of_core),
                                       cmocka_unit_test(groups_raw_events_and_breakpoints),
                                       cmocka_unit_test(a_hybrid_cpu_gets_a_group_for_each_kind_of_core),
                                       cmocka_unit_test(mistakes_are_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
