/*
 * Detects the features of perf events that older kernels lack. A kernel refuses each with the same EINVAL as
 * any other mistake, so each is probed alone, on a dummy event, when it is first needed. The module is not
 * thread-safe.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

enum event_feature {
    FEATURE_KERNEL_SYMBOL_RECORDS,
    FEATURE_BUILD_IDS_IN_MAPPINGS,
    FEATURE_LOST_COUNTS,
    FEATURE_INHERITED_GROUP_READ,
    EVENT_FEATURE_COUNT
};

/* Also returns true if no event can be opened at all, since opening the real event will then explain why. */
bool event_feature_exists(enum event_feature feature);
/* Takes the features that this kernel lacks out of `attr`, and returns them as a set of enum concession. */
unsigned event_features_remove_missing(struct perf_event_attr *attr);
/* Whether the kernel accepts this generic event with a PMU's type in the upper half of its config. */
bool event_extended_type_works(const struct perf_event_attr *attr);
/* Returns the errno with which perf_event_open, given these flags, refuses even the simplest event, or 0. */
int event_plainest_refusal(unsigned long flags);
