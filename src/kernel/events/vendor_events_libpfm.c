/* Encodes and lists vendor events with libpfm4. */
#include "kernel/events/vendor_events.h"

#include "base/intern.h"
#include "base/text.h"
#include "kernel/events/pmu.h"

#include <ctype.h>
#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>

/*
 * The library is loaded on first use, because relocating its tables would delay the start of every command.
 */
static struct {
    bool was_tried, is_loaded;
    VECTOR(pfm_pmu_info_t) models; /* libpfm's descriptions of this machine's PMUs. */
    __typeof__(pfm_get_os_event_encoding) *encode;
    __typeof__(pfm_get_event_next) *next_event;
    __typeof__(pfm_get_event_info) *event_info;
    __typeof__(pfm_get_event_attr_info) *attribute_info;
} pfm;

/*
 * Besides a CPU's own models, libpfm has one for the kernel's generic events, and one for the few events of
 * all Intel CPUs. Both are ours already.
 */
static bool is_vendor_model(const pfm_pmu_info_t *model)
{
    return model->is_present && model->pmu != PFM_PMU_INTEL_X86_ARCH &&
           (model->type == PFM_PMU_TYPE_CORE || model->type == PFM_PMU_TYPE_UNCORE);
}

static void load(void)
{
    /*
     * The installed library may know more models than the PFM_PMU_MAX of our header, which is a few hundred.
     */
    enum { MOST_MODELS = 4096 };
    if (pfm.was_tried)
        return;
    pfm.was_tried = true;
    void *library = dlopen("libpfm.so.4", RTLD_LAZY);
    __typeof__(pfm_initialize) *initialize = library ? dlsym(library, "pfm_initialize") : NULL;
    if (!initialize)
        return;
    pfm.is_loaded = true;
    __typeof__(pfm_get_pmu_info) *model_info = dlsym(library, "pfm_get_pmu_info");
    pfm.encode = dlsym(library, "pfm_get_os_event_encoding");
    pfm.next_event = dlsym(library, "pfm_get_event_next");
    pfm.event_info = dlsym(library, "pfm_get_event_info");
    pfm.attribute_info = dlsym(library, "pfm_get_event_attr_info");
    if (initialize() != PFM_SUCCESS)
        return;
    for (int number = PFM_PMU_NONE; number < MOST_MODELS; number++) {
        pfm_pmu_info_t model = {.size = sizeof model};
        if (model_info((pfm_pmu_t)number, &model) == PFM_SUCCESS && is_vendor_model(&model))
            vector_push(&pfm.models, model);
    }
}

enum vendor_support vendor_events_support(void)
{
    load();
    if (!pfm.is_loaded)
        return VENDOR_NO_LIBRARY;
    vector_each(model, &pfm.models)
        if (model->type == PFM_PMU_TYPE_CORE)
            return VENDOR_EVENTS_KNOWN;
    return VENDOR_UNKNOWN_CPU;
}

/*
 * For these events of Ice Lake and Sapphire Rapids, libpfm 4.13 gives codes that differ from Intel's, and
 * that count something else or nothing. A version that gives other codes is trusted.
 */
static bool is_known_to_be_wrong(const char *name, uint64_t config)
{
    static const struct {
        const char *name;
        uint64_t config;
    } mistakes[] = {
        {.name = "topdown.backend_bound_slots", .config = 0x200},
        {.name = "topdown.bad_spec_slots", .config = 0x400},
        {.name = "topdown.br_mispredict_slots", .config = 0x800},
        {.name = "topdown.memory_bound_slots", .config = 0x1000},
        {.name = "mem_load_misc_retired.uc", .config = 0x4c4},
        {.name = "mem_trans_retired.store_sample", .config = 0x3cd},
        {.name = "int_misc.unknown_branch_cycles", .config = 0x7ad},
        {.name = "uops_retired.ms", .config = 0x8c2},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        if (mistakes[i].config == config && strcasecmp(mistakes[i].name, name) == 0)
            return true;
    return false;
}

static bool encode_exactly(const pfm_pmu_info_t *model, const char *name, struct perf_event_attr *attr)
{
    AUTO_FREE char *full_name = text_format("%s::%s", model->name, name);
    pfm_perf_encode_arg_t request = {.attr = attr, .size = sizeof request};
    *attr = (struct perf_event_attr){.size = sizeof *attr};
    if (pfm.encode(full_name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH, PFM_OS_PERF_EVENT, &request) != PFM_SUCCESS)
        return false;
    /* libpfm would read "event.u" as a modifier. Only the codes are used, so that would be lost. */
    return attr->exclude_user == attr->exclude_kernel && !is_known_to_be_wrong(name, attr->config);
}

/* Where the vendor's name has further dots, as ocr.demand_data_rd.l3_miss does, libpfm's has underscores. */
static bool encode(const pfm_pmu_info_t *model, const char *name, struct perf_event_attr *attr)
{
    AUTO_FREE char *joined = text_copy(name);
    for (char *dot = strchr(joined, '.'); dot && (dot = strchr(dot + 1, '.'));)
        *dot = '_';
    return encode_exactly(model, joined, attr) || encode_exactly(model, name, attr);
}

/*
 * The name in sysfs of the PMU that an encoding of this model is for, or NULL. For a core, libpfm gives
 * PERF_TYPE_RAW unless it knows the CPU to be hybrid.
 */
static char *find_pmu(const pfm_pmu_info_t *model, uint32_t type, const text_list *cores)
{
    if (model->type == PFM_PMU_TYPE_CORE && cores->count == 1)
        return text_copy(cores->items[0]);
    return model->type == PFM_PMU_TYPE_CORE || type >= PERF_TYPE_MAX ? pmu_with_type(type) : NULL;
}

static bool has_encoding_for(const vendor_encodings *encodings, const char *pmu)
{
    vector_each(encoding, encodings)
        if (text_equal(encoding->pmu ?: "", pmu ?: ""))
            return true;
    return false;
}

void vendor_event_encode(const char *name, vendor_encodings *encodings)
{
    CLEANUP(text_list_free) text_list cores = {0};
    /* A name with a hyphen is the kernel's. The other characters belong to libpfm's own syntax. */
    if (!*name || strpbrk(name, "-:,= "))
        return;
    load();
    pmu_list_cores(&cores);
    vector_each(model, &pfm.models) {
        struct perf_event_attr attr;
        if (!encode(model, name, &attr))
            continue;
        char *pmu = find_pmu(model, attr.type, &cores);
        bool lacks_only_pmu = model->type == PFM_PMU_TYPE_CORE && !cores.count;
        if ((pmu || lacks_only_pmu) && !has_encoding_for(encodings, pmu))
            vector_push(encodings, (struct vendor_encoding){.pmu = pmu,
                                                            .config = attr.config,
                                                            .config1 = attr.config1,
                                                            .config2 = attr.config2});
        else
            free(pmu);
    }
}

struct listing {
    const pfm_pmu_info_t *model;
    text_list cores;
    bool has_pmu;    /* The model's PMU has been found in sysfs. */
    struct map seen; /* The digests of the names so far. An uncore unit has a model for each of its boxes. */
    vendor_event_visitor *visit;
    void *context;
};

/* Leaves out what cannot be counted under this name, such as a unit mask that needs a second one. */
static void visit_name(struct listing *listing, const char *event, const char *umask, const char *description)
{
    AUTO_FREE char *name = text_format("%s%s%s", event, umask ? "." : "", umask ?: "");
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    struct perf_event_attr attr;
    if (!encode_exactly(listing->model, name, &attr))
        return;
    AUTO_FREE char *pmu = listing->has_pmu ? NULL : find_pmu(listing->model, attr.type, &listing->cores);
    listing->has_pmu |= pmu != NULL;
    struct digest digest = digest_of(name, strlen(name));
    if (listing->has_pmu && !map_put(&listing->seen, digest.low, digest.high)->value++)
        listing->visit(listing->context, name, description);
}

static void visit_event(struct listing *listing, int index)
{
    pfm_event_info_t event = {.size = sizeof event};
    bool has_umasks = false;
    if (pfm.event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
        return;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t attribute = {.size = sizeof attribute};
        if (pfm.attribute_info(index, i, PFM_OS_PERF_EVENT, &attribute) == PFM_SUCCESS &&
            attribute.type == PFM_ATTR_UMASK) {
            has_umasks = true;
            visit_name(listing, event.name, attribute.name, attribute.desc);
        }
    }
    if (!has_umasks)
        visit_name(listing, event.name, NULL, event.desc);
}

void vendor_events_visit(vendor_event_visitor *visit, void *context)
{
    struct listing listing = {.visit = visit, .context = context};
    load();
    pmu_list_cores(&listing.cores);
    vector_each(model, &pfm.models) {
        listing.model = model;
        listing.has_pmu = false;
        for (int index = model->first_event; index != -1; index = pfm.next_event(index))
            visit_event(&listing, index);
    }
    text_list_free(&listing.cores);
    map_free(&listing.seen);
}
