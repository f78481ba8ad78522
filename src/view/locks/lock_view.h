/* Prints the contended locks with their holders and waiters, as text, as JSON or for a page. */
#pragma once

#include "analysis/locks/contention.h"
#include "view/output/json.h"

void contention_print(const struct contention *contention, struct sink *sink);
void contention_to_json(const struct contention *contention, struct json *json);
/* Adds the member that the profile page's panel draws. */
void contention_to_page(const struct contention *contention, struct json *json, const char *key);
