/*
 * Reads what sysfs says about the performance monitoring units (PMUs). As in perf, $SYSFS_PATH replaces /sys.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <linux/perf_event.h>

const char *sysfs_root(void);
void pmu_list(text_list *names);
/* Returns the text of a file in the PMU's directory, such as "type", or NULL. The caller frees it. */
char *pmu_text(const char *pmu, const char *file_format, ...) PRINTF_LIKE(2);
/* Returns the PMU's number for perf_event_attr.type, or -1 if there is no such PMU. */
int64_t pmu_type(const char *pmu);
/* Returns the name of the PMU with that number, or NULL. The caller frees it. */
char *pmu_with_type(uint32_t type);
/*
 * Appends the PMUs that count the generic hardware events: usually one, two on a hybrid CPU, and none in most
 * VMs.
 */
void pmu_list_cores(text_list *names);
/* Appends the CPUs on which the PMU's events must be opened, or nothing if any CPU will do. */
void pmu_cpus(const char *pmu, int_vector *cpus);
void pmu_list_events(const char *pmu, text_list *names);

/* Whether the PMU writes only to an AUX area, in a format that perfglass does not support. */
bool pmu_is_unsupported_tracer(const char *pmu);

bool pmu_has_term(const char *pmu, const char *term);
/* Spreads `value` over the bits that the PMU's format gives for the term. */
bool pmu_set_term(const char *pmu, const char *term, uint64_t value, struct perf_event_attr *attr,
                  struct error *error);
/* The bits of `config` that the term occupies. */
uint64_t pmu_term_mask(const char *pmu, const char *term);
