/*
 * `doctor --test`: measures the workloads of live/doctor/known_answers.h with the code of record, report, c2c
 * and stat, and compares the results with the known answers. It leaves no file behind.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* A test is skipped only if this machine cannot run it, never because its result was wrong. */
enum test_outcome { TEST_PASSED, TEST_FAILED, TEST_SKIPPED };

struct test_result {
    const char *name;
    enum test_outcome outcome;
    char *detail; /* What was measured and what was expected, or why the test was skipped. */
};
typedef VECTOR(struct test_result) test_results;

/* Fails if it cannot create a temporary file, or if the user interrupts it. Free the results in any case. */
bool self_test_run(test_results *results, struct error *error);
void test_results_free(test_results *results);
