/* What grew and what shrank, as text and as JSON. */
#pragma once

#include "analysis/profile/comparison.h"
#include "view/json.h"

struct comparison_options {
    bool by_file, by_total;
    double percent_limit; /* rows below this share in both profiles are left out */
};

void comparison_print(const struct profile *profile, const struct comparison_options *options,
                      struct sink *sink);
void comparison_to_json(const struct profile *profile, const struct comparison_options *options,
                        struct json *json);
