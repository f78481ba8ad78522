/* Prints the processes and threads of a recording with their times, as text, as JSON or for a page. */
#pragma once

#include "analysis/tasks/task_times.h"
#include "view/output/json.h"

void task_times_print(const struct task_times *times, struct sink *sink);
void task_times_to_json(const struct task_times *times, struct json *json);
/* Adds the member that the profile page's panel draws. */
void task_times_to_page(const struct task_times *times, bool with_command_lines, struct json *json,
                        const char *key);
/* Writes one line with the numbers of processes and threads, and their CPU time. */
void task_times_summarise(const struct task_times *times, struct output *out);
