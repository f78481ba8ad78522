/*
 * perfglass doctor: shows which features work on this machine for this user. With --test, it checks
 * perfglass's results on workloads with known answers.
 */
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/self_test.h"
#include "live/doctor/checkup.h"
#include "live/doctor/known_answers.h"
#include "view/output/table.h"

struct doctor_settings {
    bool json, tests;
    const char *workload;
};

#define SETTINGS struct doctor_settings
static const struct option_spec options[] = {
    OPTION(FLAG, "test", 0, tests, NULL, "Measure workloads with known answers, and print pass or fail"),
    OPTION(TEXT, "workload", 0, workload, "NAME",
           "Only run one of those workloads, for another tool to measure"),
    OPTION(FLAG, "json", 0, json, NULL, "Print one JSON object"),
    {0},
};

/* Prints each remedy once, below the names of all the features that need it. */
static void print_remedies(const findings *results, struct output *out)
{
    const char *heading = "\nTo enable the rest:\n";
    vector_each(finding, results) {
        AUTO_OUTPUT struct output names = {0};
        bool is_first = finding->remedy;
        vector_each(other, results) {
            if (!is_first || !other->remedy || !text_equal(other->remedy, finding->remedy))
                continue;
            is_first = other >= finding;
            output_format(&names, "%s%s", names.size ? ", " : "", other->name);
        }
        if (is_first) {
            output_format(out, "%s  %s:\n      %s\n", heading, output_string(&names), finding->remedy);
            heading = "";
        }
    }
}

static int show_features(bool as_json, struct error *error)
{
    CLEANUP(findings_free) findings results = {0};
    checkup_run(&results);
    AUTO_TABLE struct table table = {0};
    TABLE_COLUMNS(&table, {.key = "name", .title = "Feature"}, {.key = "available", .title = "Works"},
                  {.key = "detail", .title = "Detail"}, {.key = "remedy", .title = NULL});
    vector_each(finding, &results) {
        table_text(&table, finding->name);
        table_bool(&table, finding->available);
        table_text(&table, finding->detail);
        table_text(&table, finding->remedy);
    }
    struct console console;
    console_open(&console, NO_PAGER);
    if (as_json) {
        struct json json = {.sink = &console.sink};
        json_open_object(&json, NULL);
        table_to_json(&table, &json, "checks");
        json_close_object(&json);
        json_end_line(&json);
    } else {
        table_print(&table, &console.sink, 0);
        print_remedies(&results, &console.sink.out);
    }
    return console_close(&console, EXIT_DONE, error);
}

static int run_tests(bool as_json, struct error *error)
{
    static const char *const outcomes[] = {
        [TEST_PASSED] = "pass", [TEST_FAILED] = "fail", [TEST_SKIPPED] = "skipped"};
    CLEANUP(test_results_free) test_results results = {0};
    if (!as_json)
        console_remark("Measuring workloads with known answers. This takes a few seconds.");
    if (!self_test_run(&results, error))
        return EXIT_FAILED;
    AUTO_TABLE struct table table = {0};
    size_t counts[COUNT_OF(outcomes)] = {0};
    TABLE_COLUMNS(&table, {.key = "name", .title = "Test"}, {.key = "result", .title = "Result"},
                  {.key = "detail", .title = "Detail"});
    vector_each(result, &results) {
        table_text(&table, result->name);
        table_text(&table, outcomes[result->outcome]);
        table_text(&table, result->detail);
        counts[result->outcome]++;
    }
    /* A run in which every test was skipped has shown nothing. */
    bool passed = counts[TEST_PASSED] && !counts[TEST_FAILED];
    struct console console;
    console_open(&console, NO_PAGER);
    if (as_json) {
        struct json json = {.sink = &console.sink};
        json_open_object(&json, NULL);
        json_bool(&json, "passed", passed);
        table_to_json(&table, &json, "tests");
        json_close_object(&json);
        json_end_line(&json);
    } else {
        table_print(&table, &console.sink, 0);
        output_format(&console.sink.out, "\n%zu passed, %zu failed, %zu skipped.%s\n", counts[TEST_PASSED],
                      counts[TEST_FAILED], counts[TEST_SKIPPED],
                      counts[TEST_SKIPPED] == results.count ? " perfglass doctor shows how to allow them."
                                                            : "");
    }
    return console_close(&console, passed ? EXIT_DONE : EXIT_FAILED, error);
}

static int run_workload(const struct doctor_settings *settings, struct error *error)
{
    int workload = TEXT_INDEX(settings->workload, known_workload_names);
    if (settings->tests || settings->json)
        (void)FAIL_USAGE(error, "--workload cannot be combined with --test or --json");
    else if (workload < 0)
        (void)FAIL_USAGE(error, "--workload %s: expected cpu-split, false-sharing, padded, counts or idle",
                         settings->workload);
    return error->usage ? EXIT_USAGE : known_workload_run((enum known_workload)workload);
}

static int run(void *argument, char **operands, struct error *error)
{
    const struct doctor_settings *settings = argument;
    if (settings->workload)
        return run_workload(settings, error);
    return settings->tests ? run_tests(settings->json, error) : show_features(settings->json, error);
}

const struct command doctor_command = {
    .name = "doctor",
    .synopsis = "[--test] [--json]",
    .summary = "Show what this machine and user can do, and how to enable the rest",
    .options = options,
    .settings_size = sizeof(SETTINGS),
    .operands = NO_OPERANDS,
    .run = run,
};
