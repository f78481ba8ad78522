#include "kernel/events/event_spec.h"

#include "base/generic_events.h"
#include "base/text.h"
#include "kernel/events/intel_pt.h"
#include "kernel/events/pmu.h"
#include "kernel/events/vendor_events.h"
#include "kernel/ftrace/tracing.h"
#include "kernel/proc.h"

#include <ctype.h>
#include <linux/hw_breakpoint.h>

#define MODIFIERS "ukhpPGHSDIe"
/* Bounds the memory and time that wildcards can ask for. The value was chosen by judgement, not measured. */
enum { MOST_SPECS = 8192 };

const char *const tool_event_names[TOOL_EVENT_END] = {
    [TOOL_DURATION] = "duration_time", [TOOL_USER_TIME] = "user_time", [TOOL_SYSTEM_TIME] = "system_time"};

static void spec_free(struct event_spec *spec)
{
    free(spec->name);
    free(spec->pmu);
    free(spec->sysfs_name);
    free(spec->tracepoint);
    free(spec->unit);
    free(spec->call_graph);
    free(spec->filter);
    vector_free(&spec->cpus);
}

void event_specs_free(event_specs *specs)
{
    vector_each(spec, specs)
        spec_free(spec);
    vector_free(specs);
}

void event_specs_remove(event_specs *specs, size_t index)
{
    spec_free(&specs->items[index]);
    vector_splice(specs, index, 1, 0);
    vector_each(spec, specs)
        spec->leader -= spec->leader > index;
}

static void replace_text(char **text, char *replacement)
{
    free(*text);
    *text = replacement;
}

static struct event_spec *add_spec(event_specs *specs, const char *name, uint32_t type, uint64_t config)
{
    return vector_push(specs, (struct event_spec){.attr = {.type = type, .config = config},
                                                  .name = text_copy(name),
                                                  .scale = 1,
                                                  .leader = specs->count});
}

static bool is_modifiers(const char *text)
{
    return *text && !text[strspn(text, MODIFIERS)];
}

static void add_to_name(struct event_spec *spec, const char *modifiers)
{
    const char *colon = strrchr(spec->name, ':'), *slash = strrchr(spec->name, '/');
    bool continues = (slash && (!slash[1] || is_modifiers(slash + 1))) || (colon && is_modifiers(colon + 1));
    replace_text(&spec->name, text_format("%s%s%s", spec->name, continues ? "" : ":", modifiers));
}

bool event_specs_restrict(event_specs *specs, bool only_user, bool only_kernel, struct error *error)
{
    if (only_user == only_kernel)
        return !only_user ||
               FAIL_USAGE(error, "--all-user and --all-kernel exclude each other: give one of them");
    vector_each(spec, specs) {
        spec->attr.exclude_kernel = only_user;
        spec->attr.exclude_user = only_kernel;
        spec->attr.exclude_hv = spec->level_given = true;
    }
    return true;
}

void event_spec_restrict_to_user(struct event_spec *spec)
{
    spec->attr.exclude_kernel = spec->attr.exclude_hv = true;
    spec->given_up |= GAVE_UP_KERNEL_SAMPLES;
    add_to_name(spec, "u");
}

void event_spec_replace_by_clock(struct event_spec *spec)
{
    spec->attr.type = PERF_TYPE_SOFTWARE;
    spec->attr.config = PERF_COUNT_SW_CPU_CLOCK;
    spec->attr.precise_ip = 0;
    spec->most_precise = false;
    spec->given_up |= GAVE_UP_CYCLES;
    replace_text(&spec->name, event_name_of(&spec->attr));
}

bool event_spec_is_kernel_only(const struct event_spec *spec)
{
    uint64_t config = spec->attr.config;
    if (spec->attr.type == PERF_TYPE_SOFTWARE)
        return config == PERF_COUNT_SW_CONTEXT_SWITCHES || config == PERF_COUNT_SW_CPU_MIGRATIONS ||
               config == PERF_COUNT_SW_CGROUP_SWITCHES;
    return spec->tracepoint && !text_after(spec->tracepoint, "syscalls:") &&
           !text_after(spec->tracepoint, "probe_");
}

static bool apply_modifiers(struct event_spec *spec, const char *modifiers, struct error *error)
{
    struct perf_event_attr *attr = &spec->attr;
    unsigned precision = attr->precise_ip;
    if (modifiers[strspn(modifiers, MODIFIERS)])
        return FAIL(error, "\"%s\" are not event modifiers: those are u, k, h, p, P, G, H, S, D, I and e",
                    modifiers);
    if (strpbrk(modifiers, "ukh")) {
        attr->exclude_user = !strchr(modifiers, 'u') && (!spec->level_given || attr->exclude_user);
        attr->exclude_kernel = !strchr(modifiers, 'k') && (!spec->level_given || attr->exclude_kernel);
        attr->exclude_hv = !strchr(modifiers, 'h') && (!spec->level_given || attr->exclude_hv);
        spec->level_given = true;
    }
    if (strpbrk(modifiers, "GH")) {
        attr->exclude_guest = !strchr(modifiers, 'G');
        attr->exclude_host = !strchr(modifiers, 'H');
        spec->guest_given = true;
    }
    for (const char *letter = modifiers; *letter; letter++)
        precision += *letter == 'p';
    attr->precise_ip = MIN(precision, 3) & 3;
    attr->pinned |= strchr(modifiers, 'D') != NULL;
    attr->exclusive |= strchr(modifiers, 'e') != NULL;
    attr->exclude_idle |= strchr(modifiers, 'I') != NULL;
    spec->most_precise |= strchr(modifiers, 'P') != NULL;
    spec->leader_samples |= strchr(modifiers, 'S') != NULL;
    return precision <= 3 || FAIL(error, "the most precise level is :ppp");
}

static bool apply_terms(struct event_spec *spec, const char *terms, bool from_user, struct error *error);

/* The PMU's own events are lists of terms. */
static bool apply_named_event(struct event_spec *spec, const char *terms, const char *name,
                              struct error *error)
{
    AUTO_FREE char *scale = pmu_text(spec->pmu, "events/%s.scale", name);
    spec->scale = scale ? strtod(scale, NULL) : 1;
    replace_text(&spec->sysfs_name, text_copy(name));
    replace_text(&spec->unit, pmu_text(spec->pmu, "events/%s.unit", name));
    return apply_terms(spec, terms, false, error);
}

/*
 * Intel's names for its three fixed counters are the generic events. libpfm lacks them for most CPUs, and for
 * others gives codes that older kernels do not know.
 */
static bool find_generic_event(const char *name, struct generic_event *event)
{
    static const char *const fixed_counters[][2] = {{"inst_retired.any", "instructions"},
                                                    {"cpu_clk_unhalted.thread", "cycles"},
                                                    {"cpu_clk_unhalted.ref_tsc", "ref-cycles"}};
    for (size_t i = 0; i < COUNT_OF(fixed_counters); i++) {
        AUTO_FREE char *vendor =
            strcasecmp(name, fixed_counters[i][0]) == 0 ? proc_cpu_info("vendor_id") : NULL;
        if (vendor && text_equal(vendor, "GenuineIntel"))
            return generic_event_find(fixed_counters[i][1], event);
    }
    return generic_event_find(name, event);
}

static void apply_encoding(struct event_spec *spec, const struct vendor_encoding *encoding)
{
    spec->attr.config |= encoding->config & ~spec->config_given;
    spec->attr.config1 |= encoding->config1;
    spec->attr.config2 |= encoding->config2;
}

/* False if the event's PMU has no vendor event of that name. */
static bool apply_vendor_event(struct event_spec *spec, const char *name)
{
    CLEANUP(vendor_encodings_free) vendor_encodings encodings = {0};
    vendor_event_encode(name, &encodings);
    vector_each(encoding, &encodings) {
        if (encoding->pmu && text_equal(encoding->pmu, spec->pmu)) {
            apply_encoding(spec, encoding);
            return true;
        }
    }
    return false;
}

static bool apply_pmu_term(struct event_spec *spec, const char *key, const char *value, uint64_t number,
                           bool from_user, struct error *error)
{
    if (!spec->pmu)
        return FAIL(error, "the term \"%s\" is not supported for this event", key);
    AUTO_FREE char *named = value || !from_user ? NULL : pmu_text(spec->pmu, "events/%s", key);
    if (named)
        return apply_named_event(spec, named, key, error);
    struct generic_event generic;
    if (!value && find_generic_event(key, &generic) && generic.type != PERF_TYPE_SOFTWARE) {
        spec->attr.config =
            generic.config | (spec->cpus.count ? (uint64_t)spec->attr.type << PERF_PMU_TYPE_SHIFT : 0);
        spec->attr.type = generic.type;
        return true;
    }
    if (!value && from_user && !pmu_has_term(spec->pmu, key) && apply_vendor_event(spec, key))
        return true;
    spec->config_given |= pmu_term_mask(spec->pmu, key);
    return pmu_set_term(spec->pmu, key, number, &spec->attr, error);
}

static bool apply_term(struct event_spec *spec, const char *key, const char *value, bool from_user,
                       struct error *error)
{
    uint64_t number = 1;
    if (text_equal(key, "name") && value) {
        replace_text(&spec->name,
                     text_copy_part(value + (*value == '\''), strcspn(value + (*value == '\''), "'")));
    } else if (text_equal(key, "call-graph") && value) {
        replace_text(&spec->call_graph, text_copy(text_equal(value, "no") ? "none" : value));
    } else if (value && !text_to_number(value, &number)) {
        /* sysfs marks what the user must supply with a question mark. */
        return (!from_user && text_equal(value, "?")) ||
               FAIL(error, "the term %s needs a number, not \"%s\"", key, value);
    } else if (text_equal(key, "stack-size")) {
        replace_text(&spec->call_graph, text_format("dwarf,%llu", (unsigned long long)number));
    } else if (text_equal(key, "period") || text_equal(key, "freq")) {
        spec->attr.sample_period = number;
        spec->attr.freq = *key == 'f';
    } else if (text_equal(key, "overwrite") || text_equal(key, "no-overwrite")) {
        spec->overwrite = (*key == 'o') == (number != 0) ? CHOICE_YES : CHOICE_NO;
    } else {
        return apply_pmu_term(spec, key, value, number, from_user, error);
    }
    return true;
}

static bool apply_terms(struct event_spec *spec, const char *terms, bool from_user, struct error *error)
{
    CLEANUP(text_list_free) text_list list = {0};
    text_split(terms, ", ", &list);
    vector_each(term, &list) {
        char *equals = strchr(*term, '=');
        if (equals)
            *equals = 0;
        if (!apply_term(spec, *term, equals ? equals + 1 : NULL, from_user, error))
            return false;
    }
    return true;
}

static struct event_spec *add_pmu_spec(event_specs *specs, const char *name, const char *pmu)
{
    struct event_spec *spec = add_spec(specs, name, (uint32_t)pmu_type(pmu), 0);
    spec->pmu = text_copy(pmu);
    pmu_cpus(pmu, &spec->cpus);
    return spec;
}

/* Adds the copy of an event for one kind of core, named "PMU/name/". */
static struct event_spec *add_core_copy(event_specs *specs, const char *name, const char *pmu)
{
    AUTO_FREE char *full_name = text_format("%s/%s/", pmu, name);
    return add_pmu_spec(specs, full_name, pmu);
}

/* Adds a generic or raw event. A hybrid CPU has a PMU for each kind of core, so it gets a copy for each. */
static void add_on_each_core(event_specs *specs, const char *name, uint32_t type, uint64_t config)
{
    CLEANUP(text_list_free) text_list cores = {0};
    if (type != PERF_TYPE_SOFTWARE)
        pmu_list_cores(&cores);
    if (cores.count < 2) {
        add_spec(specs, name, type, config);
        return;
    }
    vector_each(core, &cores) {
        struct perf_event_attr *attr = &add_core_copy(specs, name, *core)->attr;
        attr->config = config;
        if (type != PERF_TYPE_RAW) {
            attr->config |= (uint64_t)attr->type << PERF_PMU_TYPE_SHIFT;
            attr->type = type;
        }
    }
}

static bool add_tracepoints(event_specs *specs, const char *system, const char *pattern, struct error *error)
{
    CLEANUP(text_list_free) text_list names = {0};
    if (!tracing_list(system, pattern, &names, error))
        return false;
    vector_each(name, &names) {
        int64_t id = tracing_event_id(*name);
        if (id < 0)
            continue;
        struct event_spec *spec = add_spec(specs, *name, PERF_TYPE_TRACEPOINT, (uint64_t)id);
        spec->tracepoint = text_copy(*name);
        spec->from_pattern = names.count > 1;
    }
    return true;
}

/* Parses mem:ADDRESS[/LENGTH][:ACCESS]. Returns the modifiers that follow, or NULL if it is malformed. */
static const char *add_breakpoint(event_specs *specs, const char *name)
{
    struct perf_event_attr *attr = &add_spec(specs, name, PERF_TYPE_BREAKPOINT, 0)->attr;
    const char *start = name + strlen("mem:");
    char *rest;
    attr->bp_addr = strtoull(start, &rest, 0);
    if (rest == start)
        return NULL;
    attr->bp_len = *rest == '/' ? strtoull(rest + 1, &rest, 0) : 0;
    rest += *rest == ':';
    for (; *rest && strchr("rwx", *rest); rest++) {
        attr->bp_type |= *rest == 'r' ? HW_BREAKPOINT_R : 0;
        attr->bp_type |= *rest == 'w' ? HW_BREAKPOINT_W : 0;
        attr->bp_type |= *rest == 'x' ? HW_BREAKPOINT_X : 0;
    }
    attr->bp_type = attr->bp_type ?: HW_BREAKPOINT_RW;
    if (!attr->bp_len)
        attr->bp_len = attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
    return rest + (*rest == ':');
}

/* Adds one PMU's copy of an event that was given without its PMU. */
static struct event_spec *add_copy(event_specs *specs, const char *name, const char *pmu)
{
    CLEANUP(text_list_free) text_list cores = {0};
    pmu_list_cores(&cores);
    bool is_hybrid = cores.count > 1 && text_list_has(&cores, pmu);
    return (is_hybrid ? add_core_copy : add_pmu_spec)(specs, name, pmu);
}

static void add_vendor_events_named(event_specs *specs, const char *name)
{
    CLEANUP(vendor_encodings_free) vendor_encodings encodings = {0};
    vendor_event_encode(name, &encodings);
    vector_each(encoding, &encodings)
        apply_encoding(encoding->pmu ? add_copy(specs, name, encoding->pmu)
                                     : add_spec(specs, name, PERF_TYPE_RAW, 0),
                       encoding);
}

/* An event of sysfs, or else of the CPU's vendor, is opened on every PMU that has it. */
static bool add_pmu_events_named(event_specs *specs, const char *name, struct error *error)
{
    CLEANUP(text_list_free) text_list pmus = {0};
    size_t before = specs->count;
    pmu_list(&pmus);
    vector_each(pmu, &pmus) {
        AUTO_FREE char *terms = pmu_text(*pmu, "events/%s", name);
        if (!terms || pmu_is_unsupported_tracer(*pmu))
            continue;
        if (!apply_named_event(add_copy(specs, name, *pmu), terms, name, error))
            return false;
    }
    if (specs->count == before)
        add_vendor_events_named(specs, name);
    return true;
}

static void add_tool_event(event_specs *specs, enum tool_event tool)
{
    struct event_spec *spec =
        add_spec(specs, tool_event_names[tool], PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    spec->tool = tool;
    spec->unit = text_copy("ns");
    spec->attr.exclude_kernel = spec->attr.exclude_hv = true;
}

/* `base` is the event without its terms and modifiers. */
static bool add_base(event_specs *specs, char *base, bool has_terms, struct error *error)
{
    struct generic_event generic;
    char *colon = strchr(base, ':');
    if (colon) {
        *colon = 0;
        return add_tracepoints(specs, base, colon + 1, error);
    }
    if (pmu_is_unsupported_tracer(base)) {
        error_set(error, "%s writes a hardware trace, which perfglass cannot record", base);
        return REMEDY(error, "The only such trace that it records is intel_pt. Sample with -e cycles, or "
                             "record this one with perf.");
    }
    int tool = TEXT_INDEX(base, tool_event_names);
    if (has_terms && pmu_type(base) >= 0)
        add_pmu_spec(specs, base, base);
    else if (tool >= 0)
        add_tool_event(specs, tool);
    else if (find_generic_event(base, &generic))
        add_on_each_core(specs, base, generic.type, generic.config);
    else if (*base == 'r' && base[1] && !base[1 + strspn(base + 1, "0123456789abcdefABCDEFx")])
        add_on_each_core(specs, base, PERF_TYPE_RAW, strtoull(base + 1, NULL, 16));
    else
        return add_pmu_events_named(specs, base, error);
    return true;
}

static bool unknown_event(const char *text, struct error *error)
{
    if (text_after(text, INTEL_PT) && pmu_type(INTEL_PT) < 0)
        return intel_pt_explain_absence(error);
    AUTO_FREE char *pmu = text_copy_part(text, strcspn(text, "/"));
    if (text_equal(pmu, "cpu") && strchr(text, '/') && pmu_type(pmu) < 0)
        error_set(error, "this machine has no PMU named cpu, which \"%s\" needs", text);
    else
        error_set(error, "unknown event \"%s\"", text);
    /* Vendors join the words of a name with dots and underscores, and the kernel with hyphens. */
    const char *obstacle = strpbrk(pmu, "._") ? vendor_events_obstacle() : NULL;
    return REMEDY(error, "%s%sperfglass list shows the events of this machine.", obstacle ?: "",
                  obstacle ? " " : "");
}

static bool parse_event(const char *text, event_specs *specs, struct error *error)
{
    size_t first = specs->count;
    if (text_after(text, "mem:")) {
        const char *modifiers = add_breakpoint(specs, text);
        return modifiers ? apply_modifiers(vector_last(specs), modifiers, error) : unknown_event(text, error);
    }
    AUTO_FREE char *base = text_copy(text);
    char *terms = strchr(base, '/'), *end = terms ? strrchr(base, '/') : strrchr(base, ':');
    if (terms && end == terms)
        return FAIL(error, "the terms of \"%s\" lack their closing slash", text);
    struct generic_event generic;
    if (end && !terms && end == strchr(base, ':')) {
        *end = 0;
        bool has_modifiers = is_modifiers(end + 1) || generic_event_find(base, &generic);
        *end = ':';
        end = has_modifiers ? end : NULL;
    }
    const char *modifiers = end ? end + 1 + (end[1] == ':') : "";
    if (end)
        *end = 0;
    if (terms)
        *terms++ = 0;
    if (!add_base(specs, base, terms, error))
        return false;
    for (size_t i = first; i < specs->count; i++) {
        struct event_spec *spec = &specs->items[i];
        if (specs->count > first + 1 && spec->pmu)
            spec->copy_set = first + 1;
        /* A tracepoint keeps its own name, and so does an event that only one kind of core has. */
        if (specs->count == first + 1 && text_equal(spec->name, base))
            replace_text(&spec->name, text_copy(text));
        else if (*modifiers)
            add_to_name(spec, modifiers);
        if ((terms && !apply_terms(spec, terms, true, error)) || !apply_modifiers(spec, modifiers, error))
            return false;
        if (spec->pmu && text_equal(spec->pmu, INTEL_PT) && !intel_pt_configure(spec, error))
            return false;
    }
    return specs->count > first || unknown_event(text, error);
}

/* Returns the length of the first event or group: up to the next comma that is outside braces and terms. */
static size_t item_length(const char *text)
{
    bool in_terms = false, in_group = false;
    size_t length = 0;
    for (const char *event = text; text[length] && (text[length] != ',' || in_terms || in_group); length++) {
        in_terms ^= text[length] == '/' && !text_after(event, "mem:");
        in_group = text[length] == '{' || (in_group && text[length] != '}');
        if (!in_terms && (text[length] == ',' || text[length] == '{'))
            event = text + length + 1;
    }
    return length;
}

/* Whether this event ties its group to one of several PMUs. */
static bool binds_group(const struct event_spec *spec, const text_list *cores)
{
    return spec->pmu && (spec->copy_set || (cores->count > 1 && text_list_has(cores, spec->pmu)));
}

/* A software event in the group of one kind of core counts there alone, and so has a copy in each group. */
static void bind_to_pmu(struct event_spec *spec, const char *pmu, size_t copy_set)
{
    spec->cpus.count = 0;
    pmu_cpus(pmu, &spec->cpus);
    spec->needs_cpu = true;
    spec->copy_set = copy_set;
    if (copy_set)
        replace_text(&spec->name, text_format("%s/%s/", pmu, spec->name));
}

struct group_text {
    const char *members, *modifiers;
    size_t first; /* The index of its first spec. */
    text_list cores;
    text_list pmus; /* The PMUs that each get a copy of the group. It is empty if no member is tied to one. */
};

/* Appends the group with the members that `pmu` can count, or with all of them if it is NULL. */
static bool add_group(const struct group_text *group, const char *pmu, event_specs *specs,
                      struct error *error)
{
    CLEANUP(event_specs_free) event_specs members = {0};
    size_t leader = specs->count;
    if (!event_specs_parse(group->members, &members, error))
        return false;
    for (size_t i = 0; i < members.count; i++) {
        struct event_spec *member = &members.items[i];
        if (pmu && !binds_group(member, &group->cores))
            bind_to_pmu(member, pmu, group->pmus.count > 1 ? i + 1 : 0);
        else if (pmu && !text_equal(member->pmu, pmu))
            continue;
        member->copy_set += member->copy_set ? group->first : 0;
        member->leader = leader;
        if (!apply_modifiers(member, group->modifiers, error))
            return false;
        member->attr.pinned &= specs->count == leader;
        vector_push(specs, *member);
        *member = (struct event_spec){0};
    }
    return specs->count <= MOST_SPECS || FAIL(error, "more than %d events, which is the limit", MOST_SPECS);
}

/* The kernel refuses a group that spans hardware PMUs, so a hybrid CPU gets one for each kind of core. */
static bool parse_group(char *text, event_specs *specs, struct error *error)
{
    char *close = strrchr(text, '}');
    if (!close || strchr(text + 1, '{') || (close[1] && close[1] != ':'))
        return FAIL(error, "\"%s\" is not a group: write {event,event} or {event,event}:modifiers", text);
    struct group_text group = {
        .members = text + 1, .modifiers = close + 1 + (close[1] == ':'), .first = specs->count};
    *close = 0;
    CLEANUP(event_specs_free) event_specs members = {0};
    if (!event_specs_parse(group.members, &members, error))
        return false;
    pmu_list_cores(&group.cores);
    vector_each(member, &members)
        if (binds_group(member, &group.cores) && !text_list_has(&group.pmus, member->pmu))
            vector_push(&group.pmus, text_copy(member->pmu));
    bool added = group.pmus.count || add_group(&group, NULL, specs, error);
    vector_each(pmu, &group.pmus)
        added = added && add_group(&group, *pmu, specs, error);
    text_list_free(&group.cores);
    text_list_free(&group.pmus);
    return added;
}

bool event_specs_parse(const char *text, event_specs *specs, struct error *error)
{
    do {
        text += strspn(text, " ");
        AUTO_FREE char *item = text_copy_part(text, item_length(text));
        text += strlen(item);
        if (!(*item == '{' ? parse_group(item, specs, error) : parse_event(item, specs, error)))
            return false;
        if (specs->count > MOST_SPECS)
            return FAIL(error, "more than %d events, which is the limit", MOST_SPECS);
    } while (*text++ == ',');
    return true;
}
