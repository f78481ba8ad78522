/* Stands in for vendor_events_libpfm.c in builds without libpfm4. */
#include "kernel/events/vendor_events.h"

enum vendor_support vendor_events_support(void)
{
    return VENDOR_NO_LIBRARY;
}

void vendor_event_encode(const char *name, vendor_encodings *encodings)
{
}

void vendor_events_visit(vendor_event_visitor *visit, void *context)
{
}
