#include "kernel/events/intel_pt.h"

#include "base/text.h"
#include "kernel/events/pmu.h"
#include "kernel/proc.h"

/* A synchronisation packet (PSB) follows every 2^(11 + 3) bytes of trace, which is 16 KB. */
enum { USUAL_PSB_PERIOD = 3 };

static uint64_t read_number(const char *file, int base)
{
    AUTO_FREE char *text = pmu_text(INTEL_PT, "%s", file);
    return text ? strtoull(text, NULL, base) : 0;
}

uint64_t intel_pt_number(const char *file)
{
    return read_number(file, 10);
}

static uint64_t capability(const char *name)
{
    AUTO_FREE char *file = text_format("caps/%s", name);
    return read_number(file, 16);
}

static uint64_t term_of(const struct event_spec *spec, const char *term)
{
    uint64_t mask = pmu_term_mask(INTEL_PT, term);
    return mask ? (spec->attr.config & mask) >> __builtin_ctzll(mask) : 0;
}

static void default_term(struct event_spec *spec, const char *term, uint64_t value)
{
    if (!(spec->config_given & pmu_term_mask(INTEL_PT, term)))
        pmu_set_term(INTEL_PT, term, value, &spec->attr, &(struct error){0});
}

/*
 * `offered` has a bit for each value that the CPU supports. Returns the lowest from `wanted` on, or else the
 * highest, or else 0.
 */
static uint64_t least_from(uint64_t offered, unsigned wanted)
{
    if (offered >> wanted)
        return wanted + (unsigned)__builtin_ctzll(offered >> wanted);
    return offered ? 63 - (unsigned)__builtin_clzll(offered) : 0;
}

static void choose_defaults(struct event_spec *spec)
{
    bool has_cyc = capability("psb_cyc");
    default_term(spec, "pt", 1);
    default_term(spec, "branch", 1);
    default_term(spec, "tsc", 1);
    default_term(spec, "cyc", has_cyc);
    default_term(spec, "mtc", capability("mtc") && capability("mtc_periods"));
    default_term(spec, "mtc_period", term_of(spec, "mtc") ? least_from(capability("mtc_periods"), 0) : 0);
    default_term(spec, "cyc_thresh",
                 term_of(spec, "cyc") ? least_from(capability("cycle_thresholds"), 0) : 0);
    default_term(spec, "psb_period", has_cyc ? least_from(capability("psb_periods"), USUAL_PSB_PERIOD) : 0);
    default_term(spec, "fup_on_ptw", term_of(spec, "ptw"));
}

static bool check_value(const struct event_spec *spec, const char *term, uint64_t offered,
                        struct error *error)
{
    uint64_t value = term_of(spec, term);
    if (value < 64 && offered >> value & 1)
        return true;
    AUTO_OUTPUT struct output values = {0};
    for (unsigned each = 0; each < 64; each++)
        if (offered >> each & 1)
            output_format(&values, "%s%u", values.size ? ", " : "", each);
    error_set(error, "this CPU's Intel PT cannot do %s=%llu", term, (unsigned long long)value);
    return REMEDY(error, "It offers %s=%s.", term, output_string(&values));
}

bool intel_pt_configure(struct event_spec *spec, struct error *error)
{
    /* Each pair is a term that is on or off, and the capability that it needs. */
    static const char *const switches[][2] = {{"cyc", "psb_cyc"},       {"mtc", "mtc"},
                                              {"ptw", "ptwrite"},       {"pwr_evt", "power_event_trace"},
                                              {"event", "event_trace"}, {"notnt", "tnt_disable"}};
    spec->has_own_ring = true;
    spec->overwrite = CHOICE_NO;
    choose_defaults(spec);
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (!check_value(spec, switches[i][0], capability(switches[i][1]) ? 3 : 1, error))
            return false;
    return (!term_of(spec, "mtc") || check_value(spec, "mtc_period", capability("mtc_periods"), error)) &&
           check_value(spec, "cyc_thresh", capability("cycle_thresholds") | 1, error) &&
           check_value(spec, "psb_period", capability("psb_periods") | 1, error);
}

static const char *cause_of_absence(void)
{
    AUTO_FREE char *vendor = proc_cpu_info("vendor_id");
    if (!text_has_word(vendor, "GenuineIntel"))
        return "its CPU is not Intel's";
    if (proc_cpu_has_flag("intel_pt"))
        return "the CPU has it, but the kernel does not offer it";
    if (proc_cpu_has_flag("hypervisor"))
        return "it is a virtual machine, and the hypervisor does not expose it";
    return "its CPU is older than Broadwell";
}

bool intel_pt_explain_absence(struct error *error)
{
    error_set(error, "this machine has no Intel PT: %s", cause_of_absence());
    return REMEDY(
        error,
        "Record on a machine that has %s/bus/event_source/devices/intel_pt; the file decodes anywhere. "
        "On this machine, use perfglass record to sample, or perfglass jitter to find gaps.",
        sysfs_root());
}
