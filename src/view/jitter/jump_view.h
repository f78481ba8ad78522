/* The jumps in a trace's time, each with the instructions around it. */
#pragma once

#include "analysis/jitter/trace_jumps.h"
#include "view/output/json.h"

/* Appends printable lines; the jump's own begins with ">". */
void jump_lines(const struct jitter *jitter, const struct trace_jump *jump, text_list *lines);
/* The longest few, or all that were kept. */
void jumps_print(const struct jitter *jitter, bool all, struct sink *sink);
void jumps_to_json(const struct jitter *jitter, struct json *json, const char *key);
