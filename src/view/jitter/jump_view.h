/*
 * Prints the jumps of an Intel PT trace, each with the instructions around it. A jump is a place where much
 * time passed between two consecutive instructions of a thread.
 */
#pragma once

#include "analysis/jitter/trace_jumps.h"
#include "view/output/json.h"

/*
 * Appends printable lines: the instructions before the jump, a line beginning with ">" that describes it, and
 * the instructions after it.
 */
void jump_lines(const struct jitter *jitter, const struct trace_jump *jump, text_list *lines);
/* Prints the longest few jumps or, with `all`, every jump that was kept. */
void jumps_print(const struct jitter *jitter, bool all, struct sink *sink);
void jumps_to_json(const struct jitter *jitter, struct json *json, const char *key);
