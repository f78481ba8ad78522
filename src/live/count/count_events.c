#include "live/count/count_events.h"

#include "base/text.h"
#include "kernel/events/pmu.h"

#define DEFAULT_EVENTS                                                                                       \
    "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"

/* What each -d adds, as in perf. */
static const char *const detailed_events[] = {
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

/*
 * The kernel's names for the top-down events. Big cores read the shares from one register, and need `slots`
 * to lead the group. Atom cores have the same shares as ordinary events. CPUs before Ice Lake have others.
 */
#define LEVEL_1_EVENTS "slots topdown-retiring topdown-bad-spec topdown-fe-bound topdown-be-bound"
#define LEVEL_2_EVENTS "topdown-heavy-ops topdown-br-mispredict topdown-fetch-lat topdown-mem-bound"
#define EARLY_EVENTS                                                                                         \
    "topdown-total-slots topdown-slots-retired topdown-slots-issued topdown-fetch-bubbles "                  \
    "topdown-recovery-bubbles"

/* Appends those of the blank-separated `names` that the PMU has, and returns whether it has any. */
static bool list_members(struct output *members, const char *pmu, const char *names, bool names_pmu)
{
    CLEANUP(text_list_free) text_list list = {0};
    size_t before = members->size;
    text_split(names, " ", &list);
    vector_each(name, &list) {
        AUTO_FREE char *terms = pmu_text(pmu, "events/%s", *name);
        if (terms && names_pmu)
            output_format(members, ",%s/%s/", pmu, *name);
        else if (terms)
            output_format(members, ",%s", *name);
    }
    return members->size > before;
}

/* With SMT, the early events count for both threads of a core, which sysfs shows with the term "any". */
static bool check_whole_cores(const char *pmu, const struct event_choice *choice, struct error *error)
{
    AUTO_FREE char *terms = pmu_text(pmu, "events/topdown-total-slots");
    if (!terms || !strstr(terms, "any=1") || choice->has_whole_cores)
        return true;
    error_set(error, "this CPU has top-down events only for whole cores, because its threads share them");
    return REMEDY(error, "Count the whole system as root, with --topdown -a --per-core.");
}

static bool add_topdown_events(event_specs *events, const struct event_choice *choice, struct error *error)
{
    CLEANUP(text_list_free) text_list cores = {0};
    size_t before = events->count;
    bool has_level_2 = false;
    pmu_list_cores(&cores);
    vector_each(pmu, &cores) {
        AUTO_OUTPUT struct output members = {0};
        bool is_hybrid = cores.count > 1;
        AUTO_FREE char *retiring = pmu_text(*pmu, "events/topdown-retiring");
        if (!list_members(&members, *pmu, retiring ? LEVEL_1_EVENTS : EARLY_EVENTS, is_hybrid))
            continue;
        has_level_2 |= choice->topdown_level > 1 && list_members(&members, *pmu, LEVEL_2_EVENTS, is_hybrid);
        AUTO_FREE char *group = text_format("{%s}", output_string(&members) + 1);
        if (!check_whole_cores(*pmu, choice, error) || !event_specs_parse(group, events, error))
            return false;
    }
    if (events->count == before) {
        error_set(error, "--topdown needs Intel's top-down events, and %s",
                  cores.count ? "this machine's PMU has none" : "this machine has no PMU");
        return cores.count &&
               REMEDY(error, "-d shows cache misses, and perfglass list names the other events.");
    }
    return choice->topdown_level != 2 || has_level_2 ||
           FAIL(error, "--td-level 2: this CPU has the top-down events of level 1 only");
}

bool count_events_add(event_specs *events, const struct event_choice *choice, struct error *error)
{
    if (!events->count && !choice->none &&
        !(event_specs_parse(choice->system_wide ? "cpu-clock" : "task-clock", events, error) &&
          (choice->topdown_level || event_specs_parse(DEFAULT_EVENTS, events, error))))
        return false;
    if (choice->topdown_level && !add_topdown_events(events, choice, error))
        return false;
    for (size_t i = 0; i < MIN(choice->detail, COUNT_OF(detailed_events)); i++)
        if (!event_specs_parse(detailed_events[i], events, error))
            return false;
    return true;
}
