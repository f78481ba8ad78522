#include "live/memory_events.h"

#include "kernel/pmu.h"

enum { DEFAULT_LATENCY = 30 };

static bool has_event(const char *pmu, const char *name)
{
    AUTO_FREE char *terms = pmu_text(pmu, "events/%s", name);
    return terms;
}

/* From Sapphire Rapids on, loads report their source only in a group that an auxiliary event leads. */
static void add_pebs(const char *pmu, uint64_t latency, const char *level, text_list *events)
{
    if (!has_event(pmu, "mem-loads"))
        return;
    AUTO_FREE char *loads = pmu_has_term(pmu, "ldlat")
                                ? text_format("%s/mem-loads,ldlat=%llu/", pmu, (unsigned long long)latency)
                                : text_format("%s/mem-loads/", pmu);
    vector_push(events, has_event(pmu, "mem-loads-aux")
                            ? text_format("{%s/mem-loads-aux/,%s}:P%s", pmu, loads, level)
                            : text_format("%sP%s", loads, level));
    if (has_event(pmu, "mem-stores"))
        vector_push(events, text_format("%s/mem-stores/P%s", pmu, level));
}

/* IBS cannot tell user from kernel itself. Newer kernels filter for it, if asked. */
static bool add_ibs(uint64_t latency, const char *level, text_list *events, struct error *error)
{
    if (*level && !pmu_has_term("ibs_op", "swfilt"))
        return FAIL(error, "-%s: this kernel cannot restrict AMD IBS to one privilege level", level);
    if (latency && !pmu_has_term("ibs_op", "ldlat"))
        return FAIL(error, "--ldlat: AMD IBS has no latency filter on this machine");
    AUTO_FREE char *filter = latency ? text_format("ldlat=%llu", (unsigned long long)latency) : NULL;
    vector_push(events, text_format("ibs_op/%s%s%s/%s", filter ?: "", filter && *level ? "," : "",
                                    *level ? "swfilt=1" : "", level));
    return true;
}

bool memory_events_choose(const struct memory_event_options *options, text_list *events, struct error *error)
{
    const char *level = options->only_user == options->only_kernel ? "" : options->only_user ? "u" : "k";
    CLEANUP(text_list_free) text_list cores = {0};
    if (pmu_type("ibs_op") >= 0)
        return add_ibs(options->least_latency, level, events, error);
    pmu_list_cores(&cores);
    vector_each(pmu, &cores)
        add_pebs(*pmu, options->least_latency ?: DEFAULT_LATENCY, level, events);
    return true;
}
