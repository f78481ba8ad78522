/* How much CPU time a session's targets used, to hold the number of samples against. */
#pragma once

#include "kernel/target.h"
#include "model/account.h"
#include "model/tasks.h"

struct cpu_usage_start;

struct cpu_usage_start *cpu_usage_begin(const struct target *target);
void cpu_usage_free(struct cpu_usage_start *start);
/* Sets the account's times and settings. Its first event must have been read. */
void cpu_usage_account(const struct cpu_usage_start *start, const struct target *target,
                       struct account *account);
/* The kernel reports a task's time when it exits, and only if it is a descendant. This gives the others'. */
void cpu_usage_visit_survivors(const struct cpu_usage_start *start, const struct target *target,
                               const struct tasks *tasks,
                               void (*visit)(void *context, int32_t pid, int32_t tid, uint64_t time),
                               void *context);
