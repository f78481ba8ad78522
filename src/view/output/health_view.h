/*
 * Prints a recording's health, as text and as JSON: how many samples it has, how many were expected, and what
 * was lost, truncated or left unnamed.
 */
#pragma once

#include "model/health/health.h"
#include "view/output/json.h"

/* Appends the one-line summary, without a line end. */
void health_summarise(const struct health *health, struct output *out);
/* Prints the summary, then each note and remark. Every line begins with `prefix`. */
void health_print(const struct health *health, struct sink *sink, const char *prefix);
void health_to_json(const struct health *health, struct json *json);
