/* Prints the processes and threads of a recording with their times, as text or as JSON. */
#pragma once

#include "analysis/tasks/task_times.h"
#include "view/output/json.h"

void task_times_print(const struct task_times *times, struct sink *sink);
void task_times_to_json(const struct task_times *times, struct json *json);
