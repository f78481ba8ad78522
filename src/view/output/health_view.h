/* The health account as text and as JSON. */
#pragma once

#include "model/health/health.h"
#include "view/output/json.h"

/* Appends the one-line summary, without a line end. */
void health_summarise(const struct health *health, struct output *out);
/* The summary, then each note; every line begins with `prefix`. */
void health_print(const struct health *health, struct sink *sink, const char *prefix);
void health_to_json(const struct health *health, struct json *json);
