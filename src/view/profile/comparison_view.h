/* Prints the result of `diff`, as text and as JSON: how the total and each function's cost changed. */
#pragma once

#include "analysis/comparison/comparison_gate.h"
#include "view/output/json.h"

struct comparison_report {
    const struct profile *profile;
    const struct comparison_options *options;
    const comparison_list *comparisons;
    const struct gate *gate; /* The verdict of --fail-above, or NULL without that option. */
};

void comparison_print(const struct comparison_report *report, struct sink *sink);
void comparison_to_json(const struct comparison_report *report, struct json *json);
/* Returns "total cost", "cost per second" or "shares", for use in a title. */
const char *basis_describe(enum basis basis);
/* What follows "Before" in the title of a column of costs, such as " ms". */
const char *comparison_unit(const struct comparison *comparison, enum basis basis);
/* Appends a line for each side and one for the change, or a sentence that says which side lacks the event. */
void comparison_describe_totals(const struct comparison *comparison, enum basis basis, struct output *out);
/* Appends what was compared, and what such a comparison cannot show. */
void comparison_describe_method(const struct comparison_report *report, struct output *out);
