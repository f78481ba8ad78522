#include "kernel/events/pmu.h"

#include "base/file.h"
#include "base/text.h"

#include <pthread.h>

#define DEVICES "/bus/event_source/devices"

const char *sysfs_root(void)
{
    return getenv("SYSFS_PATH") ?: "/sys";
}

void pmu_list(text_list *names)
{
    directory_list(names, "%s" DEVICES, sysfs_root());
}

char *pmu_text(const char *pmu, const char *file_format, ...)
{
    va_list arguments;
    va_start(arguments, file_format);
    AUTO_FREE char *file = text_format_list(file_format, arguments);
    va_end(arguments);
    return file_text("%s" DEVICES "/%s/%s", sysfs_root(), pmu, file);
}

int64_t pmu_type(const char *pmu)
{
    return file_number(-1, "%s" DEVICES "/%s/type", sysfs_root(), pmu);
}

char *pmu_with_type(uint32_t type)
{
    CLEANUP(text_list_free) text_list all = {0};
    pmu_list(&all);
    vector_each(pmu, &all)
        if (pmu_type(*pmu) == type)
            return text_copy(*pmu);
    return NULL;
}

/* Each hardware event needs this list, and a server has about a hundred PMUs to look through. */
static text_list cores;

static void find_cores(void)
{
    CLEANUP(text_list_free) text_list all = {0};
    pmu_list(&all);
    vector_each(pmu, &all) {
        AUTO_FREE char *cpus = pmu_text(*pmu, "cpus");
        if (text_equal(*pmu, "cpu") || cpus)
            vector_push(&cores, text_copy(*pmu));
    }
}

void pmu_list_cores(text_list *names)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_cores);
    vector_each(pmu, &cores)
        vector_push(names, text_copy(*pmu));
}

void pmu_cpus(const char *pmu, int_vector *cpus)
{
    AUTO_FREE char *list = pmu_text(pmu, "cpus") ?: pmu_text(pmu, "cpumask");
    if (list)
        text_to_list(list, INT16_MAX, cpus);
}

void pmu_list_events(const char *pmu, text_list *names)
{
    CLEANUP(text_list_free) text_list files = {0};
    directory_list(&files, "%s" DEVICES "/%s/events", sysfs_root(), pmu);
    vector_each(file, &files)
        if (!text_ends_with(*file, ".unit") && !text_ends_with(*file, ".scale") &&
            !text_ends_with(*file, ".snapshot") && !text_ends_with(*file, ".per-pkg"))
            vector_push(names, text_copy(*file));
}

bool pmu_is_unsupported_tracer(const char *pmu)
{
    static const char *const prefixes[] = {"arm_spe", "cs_etm", "intel_bts", "hisi_ptt"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_after(pmu, prefixes[i]))
            return true;
    return false;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
    static const char *const names[] = {"config", "config1", "config2"};
    __u64 *words[] = {&attr->config, &attr->config1, &attr->config2};
    int index = TEXT_INDEX(name, names);
    return index < 0 ? NULL : words[index];
}

/*
 * A format reads like "config:0-7,32-35". The names of the config words, such as "config1", are terms of
 * every PMU too.
 */
static __u64 *find_bits(const char *pmu, const char *term, struct perf_event_attr *attr, int_vector *bits)
{
    AUTO_FREE char *format =
        config_word(attr, term) ? text_format("%s:0-63", term) : pmu_text(pmu, "format/%s", term);
    char *colon = format ? strchr(format, ':') : NULL;
    if (!colon || !text_to_list(colon + 1, 63, bits))
        return NULL;
    *colon = 0;
    return config_word(attr, format);
}

bool pmu_has_term(const char *pmu, const char *term)
{
    AUTO_VECTOR int_vector bits = {0};
    return find_bits(pmu, term, &(struct perf_event_attr){0}, &bits);
}

uint64_t pmu_term_mask(const char *pmu, const char *term)
{
    AUTO_VECTOR int_vector bits = {0};
    uint64_t mask = 0;
    find_bits(pmu, term, &(struct perf_event_attr){0}, &bits);
    vector_each(bit, &bits)
        mask |= 1ULL << *bit;
    return mask;
}

bool pmu_set_term(const char *pmu, const char *term, uint64_t value, struct perf_event_attr *attr,
                  struct error *error)
{
    AUTO_VECTOR int_vector bits = {0};
    __u64 *word = find_bits(pmu, term, attr, &bits);
    if (!word) {
        CLEANUP(text_list_free) text_list terms = {0};
        AUTO_OUTPUT struct output known = {0};
        directory_list(&terms, "%s" DEVICES "/%s/format", sysfs_root(), pmu);
        vector_each(name, &terms)
            output_format(&known, "%s, ", *name);
        error_set(error, "the PMU \"%s\" has no term or event \"%s\"", pmu, term);
        return REMEDY(error,
                      "Its terms are %sconfig, period, freq and name; perfglass list shows its events.",
                      output_string(&known));
    }
    if (bits.count < 64 && value >> bits.count)
        return FAIL(error, "%s=%llu does not fit the %zu bits that \"%s\" has for it", term,
                    (unsigned long long)value, bits.count, pmu);
    for (size_t i = 0; i < MIN(bits.count, 64); i++)
        *word = (*word & ~(1ULL << bits.items[i])) | (value >> i & 1) << bits.items[i];
    return true;
}
