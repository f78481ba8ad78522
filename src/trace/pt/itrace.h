/*
 * Parses perf's --itrace option, which says which samples are synthesized from a trace, and picks the
 * instructions to sample.
 */
#pragma once

#include "trace/pt/reader.h"

enum period_unit { PERIOD_INSTRUCTIONS, PERIOD_TICKS, PERIOD_NANOSECONDS };

struct itrace_options {
    bool given;   /* --itrace was given with letters. */
    bool refused; /* --no-itrace was given. */
                  /* These are the letters i, b, c, r, e, w, p, g and x. */
    bool instructions, branches, calls, returns, errors, writes, frequencies, stacks, transactions;
    uint64_t period; /* at least 1 */
    enum period_unit unit;
    uint64_t stack_size; /* 0: all */
};

/*
 * If `text` is NULL or empty, it uses perf's defaults, without the events that our traces cannot hold.
 */
bool itrace_parse(struct itrace_options *options, const char *text, struct error *error);
/* Whether a PT_BRANCH event is one of those asked for. */
bool itrace_wants_branch(const struct itrace_options *options, const struct pt_event *event);

/*
 * Picks the last instruction of each period if that counts instructions, or the first if it is a time.
 */
struct pt_sampler {
    uint64_t period;
    bool by_time;
    uint64_t passed; /* instructions since the last pick */
    uint64_t due_time;
};

struct pt_sampler pt_sampler_for(const struct itrace_options *options, const struct pt_trace *trace);

struct pt_picks {
    uint64_t count;
    uint64_t first;        /* its index among the event's instructions; the others follow a period apart */
    uint64_t first_weight; /* the instructions that the first stands for */
};

ALWAYS_INLINE struct pt_picks pt_sampler_take(struct pt_sampler *sampler, const struct pt_event *event)
{
    uint64_t passed = sampler->passed, period = sampler->period;
    sampler->passed += event->count;
    if (sampler->by_time ? !event->count || event->time < sampler->due_time : sampler->passed < period)
        return (struct pt_picks){0};
    if (sampler->by_time) {
        sampler->due_time = add_saturating(event->time - event->time % period, period);
        sampler->passed = event->count - 1;
        return (struct pt_picks){.count = 1, .first = 0, .first_weight = passed + 1};
    }
    uint64_t count = period == 1 ? sampler->passed : sampler->passed / period;
    sampler->passed -= count * period;
    return (struct pt_picks){.count = count, .first = period - passed - 1, .first_weight = period};
}
