/* What grew and what shrank, as text and as JSON. */
#pragma once

#include "analysis/comparison/comparison_gate.h"
#include "view/output/json.h"

struct comparison_report {
    const struct profile *profile;
    const struct comparison_options *options;
    const comparison_list *comparisons;
    const struct gate *gate; /* NULL without --fail-above */
};

void comparison_print(const struct comparison_report *report, struct sink *sink);
void comparison_to_json(const struct comparison_report *report, struct json *json);
/* For titles: "total cost", "cost per second" or "shares". */
const char *basis_describe(enum basis basis);
