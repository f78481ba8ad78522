/* Shows the result of `mem report`, as text or as JSON. */
#pragma once

#include "analysis/sharing/sharing.h"
#include "view/output/json.h"

void accesses_print(const struct sharing *sharing, struct sink *sink);
void accesses_to_json(const struct sharing *sharing, struct json *json);
