/* Prints a function's source lines and disassembly, each with its share of the function's samples. */
#pragma once

#include "analysis/profile/hot_code.h"
#include "view/output/json.h"

void annotate_print(const struct hot_code *code, const struct hot_function *function, struct sink *sink);
void annotate_to_json(const struct hot_code *code, const struct hot_function *function, struct json *json);
