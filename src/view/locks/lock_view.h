/* Prints the contended locks with their holders and waiters, as text or as JSON. */
#pragma once

#include "analysis/locks/contention.h"
#include "view/output/json.h"

void contention_print(const struct contention *contention, struct sink *sink);
void contention_to_json(const struct contention *contention, struct json *json);
