/*
 * The events that CPU vendors document, such as mem_load_retired.l3_miss. Their encodings come from libpfm4,
 * which is optional, and which is loaded by the first call of any of these functions. It finds out by itself
 * which CPU this is, unless $LIBPFM_FORCE_PMU names a model. Call them from one thread only.
 */
#pragma once

#include "base/vector.h"

enum vendor_support { VENDOR_NO_LIBRARY, VENDOR_UNKNOWN_CPU, VENDOR_EVENTS_KNOWN };

struct vendor_encoding {
    char *pmu; /* Its name in sysfs. It is NULL for a core's event on a machine without a PMU. */
    uint64_t config, config1, config2;
};
typedef VECTOR(struct vendor_encoding) vendor_encodings;

enum vendor_support vendor_events_support(void);
/* Appends the encoding for each PMU that has the event. The name is "event" or "event.umask", in any case. */
void vendor_event_encode(const char *name, vendor_encodings *encodings);

typedef void vendor_event_visitor(void *context, const char *name, const char *description);
/* Visits each event of this machine's PMUs once, with its name in lower case. */
void vendor_events_visit(vendor_event_visitor *visit, void *context);

/* A sentence on why no vendor event can be named here, or NULL if they can. */
static inline const char *vendor_events_obstacle(void)
{
    enum vendor_support support = vendor_events_support();
    if (support == VENDOR_NO_LIBRARY)
        return "The names of vendor events need libpfm4, which is not installed or was left out of this "
               "build.";
    return support == VENDOR_UNKNOWN_CPU
               ? "The installed libpfm4 does not know this CPU, so give a vendor event by its "
                 "codes, as in cpu/event=0xd1,umask=0x20/."
               : NULL;
}

static inline void vendor_encodings_free(vendor_encodings *encodings)
{
    vector_each(encoding, encodings)
        free(encoding->pmu);
    vector_free(encodings);
}
