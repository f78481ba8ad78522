#include "trace/pt/itrace.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>

/* The period of the letter i if none is given. It is perf's default. */
#define DEFAULT_PERIOD (100 * MICROSECOND)

static bool take_number(const char **text, uint64_t *number)
{
    if (!isdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, (char **)text, 10);
    return true;
}

static void take_period(struct itrace_options *options, const char **text)
{
    static const struct {
        const char *name;
        enum period_unit unit;
        uint64_t scale;
    } units[] = {{.name = "i", .unit = PERIOD_INSTRUCTIONS, .scale = 1},
                 {.name = "t", .unit = PERIOD_TICKS, .scale = 1},
                 {.name = "ms", .unit = PERIOD_NANOSECONDS, .scale = MILLISECOND},
                 {.name = "us", .unit = PERIOD_NANOSECONDS, .scale = MICROSECOND},
                 {.name = "ns", .unit = PERIOD_NANOSECONDS, .scale = 1}};
    options->unit = PERIOD_NANOSECONDS;
    options->period = DEFAULT_PERIOD;
    if (!take_number(text, &options->period))
        return;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!text_after(*text, units[i].name))
            continue;
        *text += strlen(units[i].name);
        options->unit = units[i].unit;
        options->period = MIN(options->period, UINT64_MAX / units[i].scale) * units[i].scale;
        break;
    }
    if (!options->period) {
        options->period = 1;
        options->unit = PERIOD_INSTRUCTIONS;
    }
}

bool itrace_parse(struct itrace_options *options, const char *text, struct error *error)
{
    static const char letters[] = "ibcrewpgx";
    *options = (struct itrace_options){.given = text && *text, .refused = options->refused, .period = 1};
    bool *flags[] = {&options->instructions, &options->branches, &options->calls,
                     &options->returns,      &options->errors,   &options->writes,
                     &options->frequencies,  &options->stacks,   &options->transactions};
    for (const char *at = text && *text ? text : "cewp"; *at;) {
        const char *letter = strchr(letters, *at++);
        if (!letter && !strchr(", ", at[-1])) {
            (void)FAIL_USAGE(error, "--itrace=%s: \"%c\" is not supported", text, at[-1]);
            return REMEDY(error, "The supported letters are b (branches), c (calls), r (returns), "
                                 "e (errors), w (PTWRITE), p (frequency), x (transactions), g (stacks) and "
                                 "i (instructions) with a period such as i1000i or i10us.");
        }
        if (letter)
            *flags[letter - letters] = true;
        if (letter && *letter == 'i')
            take_period(options, &at);
        else if (letter && *letter == 'g')
            take_number(&at, &options->stack_size);
    }
    return true;
}

bool itrace_wants_branch(const struct itrace_options *options, const struct pt_event *event)
{
    unsigned calls = 1U << BRANCH_CALL | 1U << BRANCH_INDIRECT_CALL | 1U << BRANCH_SYSCALL |
                     1U << BRANCH_INT | 1U << BRANCH_INTERRUPT;
    unsigned returns = 1U << BRANCH_RETURN | 1U << BRANCH_SYSRET | 1U << BRANCH_IRET;
    if (!options->calls && !options->returns)
        return options->branches;
    return (options->calls && (calls >> event->branch & 1 || event->flags & PT_ENDS)) ||
           (options->returns && (returns >> event->branch & 1 || event->flags & PT_BEGINS));
}

/* In a trace without time, an instruction counts as a nanosecond or tick. */
struct pt_sampler pt_sampler_for(const struct itrace_options *options, const struct pt_trace *trace)
{
    bool by_time = options->unit != PERIOD_INSTRUCTIONS && trace->timing;
    uint64_t period = by_time && options->unit == PERIOD_TICKS
                          ? pt_info_duration(&trace->info, options->period)
                          : options->period;
    return (struct pt_sampler){.period = MAX(period, 1), .by_time = by_time};
}
