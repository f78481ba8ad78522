/*
 * Errors as values: a message that says what failed and why, and a remedy that says what to do. Only `cli`
 * prints them.
 */
#pragma once

#include "base/memory.h"

struct error {
    char message[1024];
    char remedy[512];
    bool usage; /* The command line is at fault. */
};

/* Replaces the whole error, so set the remedy afterwards. */
void error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_set_remedy(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Each yields false, so that a failing function can end in `return FAIL(error, ...)`. */
#define FAIL(error, ...) (error_set(error, __VA_ARGS__), false)
#define FAIL_USAGE(error, ...) (error_set(error, __VA_ARGS__), (error)->usage = true, false)
#define REMEDY(error, ...) (error_set_remedy(error, __VA_ARGS__), false)
