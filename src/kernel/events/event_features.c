#include "kernel/events/event_features.h"

#include "kernel/events/event_open.h"

#include <errno.h>

/* This is PERF_FORMAT_LOST, which the headers of kernels before 6.0 lack. */
enum { FORMAT_LOST = 1 << 4 };

static const struct perf_event_attr plainest_event = {.type = PERF_TYPE_SOFTWARE,
                                                      .config = PERF_COUNT_SW_DUMMY,
                                                      .disabled = true,
                                                      .exclude_kernel = true,
                                                      .exclude_hv = true};

static const struct feature {
    struct perf_event_attr bits;    /* An event uses the feature if it has all of these bits. */
    struct perf_event_attr removed; /* Clearing these bits makes it do without the feature. */
    enum concession concession;
} features[EVENT_FEATURE_COUNT] = {
    /* Linux 5.1 */
    [FEATURE_KERNEL_SYMBOL_RECORDS] = {.bits = {.ksymbol = true},
                                       .removed = {.ksymbol = true},
                                       .concession = GAVE_UP_KERNEL_SYMBOL_RECORDS},
    /* Linux 5.12 */
    [FEATURE_BUILD_IDS_IN_MAPPINGS] = {.bits = {.build_id = true},
                                       .removed = {.build_id = true},
                                       .concession = GAVE_UP_BUILD_IDS},
    /* Linux 6.0 */
    [FEATURE_LOST_COUNTS] = {.bits = {.read_format = FORMAT_LOST},
                             .removed = {.read_format = FORMAT_LOST},
                             .concession = GAVE_UP_LOST_COUNTS},
    /* Linux 6.12 */
    [FEATURE_INHERITED_GROUP_READ] = {.bits = {.inherit = true,
                                               .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID},
                                      .removed = {.inherit = true},
                                      .concession = GAVE_UP_INHERIT},
};

/* Attributes are combined byte by byte, which also serves their bit-fields. */
static bool has_bits(const struct perf_event_attr *attr, const struct perf_event_attr *bits)
{
    for (size_t i = 0; i < sizeof *attr; i++)
        if (((const uint8_t *)bits)[i] & ~((const uint8_t *)attr)[i])
            return false;
    return true;
}

static void change_bits(struct perf_event_attr *attr, const struct perf_event_attr *bits, bool set)
{
    for (size_t i = 0; i < sizeof *attr; i++) {
        uint8_t *byte = (uint8_t *)attr + i, mask = ((const uint8_t *)bits)[i];
        *byte = set ? *byte | mask : *byte & ~mask;
    }
}

/* Opens an event on the calling thread, and returns errno of the refusal, or 0. */
static int refusal_of(struct perf_event_attr attr, unsigned long flags)
{
    AUTO_CLOSE int descriptor = event_open(&attr, 0, -1, -1, flags);
    return descriptor < 0 ? errno : 0;
}

int event_plainest_refusal(unsigned long flags)
{
    return refusal_of(plainest_event, flags);
}

bool event_feature_exists(enum event_feature feature)
{
    static enum choice exists[EVENT_FEATURE_COUNT];
    if (exists[feature] == CHOICE_UNSAID) {
        struct perf_event_attr probe = plainest_event;
        change_bits(&probe, &features[feature].bits, true);
        exists[feature] = refusal_of(probe, 0) == EINVAL ? CHOICE_NO : CHOICE_YES;
    }
    return exists[feature] == CHOICE_YES;
}

unsigned event_features_remove_missing(struct perf_event_attr *attr)
{
    unsigned given_up = 0;
    for (enum event_feature i = 0; i < EVENT_FEATURE_COUNT; i++) {
        if (has_bits(attr, &features[i].bits) && !event_feature_exists(i)) {
            change_bits(attr, &features[i].removed, false);
            given_up |= features[i].concession;
        }
    }
    return given_up;
}

/*
 * Arm's drivers accept an extended type from Linux 6.6 on, and older kernels answer ENOENT. This is a feature
 * of the driver, so the probe is not a dummy event but cycles, which every core's PMU has.
 */
bool event_extended_type_works(const struct perf_event_attr *attr)
{
    static enum choice works;
    if (works == CHOICE_UNSAID) {
        struct perf_event_attr probe = plainest_event;
        probe.type = PERF_TYPE_HARDWARE;
        probe.config = (attr->config & ~(uint64_t)PERF_HW_EVENT_MASK) | PERF_COUNT_HW_CPU_CYCLES;
        works = refusal_of(probe, 0) == ENOENT ? CHOICE_NO : CHOICE_YES;
    }
    return works == CHOICE_YES;
}
