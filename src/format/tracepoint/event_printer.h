/*
 * Prints an event's data by its parsed format, with the same text as perf script. The printer keeps no state,
 * so threads may print at once. It reads nothing outside the data, whatever the format says.
 */
#pragma once

#include "base/output.h"
#include "format/tracepoint/kernel_addresses.h"
#include "format/tracepoint/print_format.h"

/* What all events of one recording share. */
struct traced_kernel {
    bool swapped; /* Its byte order is not this machine's. */
    uint32_t long_size;
    struct kernel_addresses addresses;
};

/*
 * Appends the event's text. If the format is not understood, because it calls a kernel function for example,
 * the text is "[FAILED TO PARSE]" and each field's name and value, as in perf.
 */
void event_print(const struct traced_kernel *kernel, const struct print_format *format, struct bytes data,
                 struct output *out);
/*
 * The same for ftrace:bprint, which trace_printk writes. Its data hold a format's address and the arguments.
 */
void event_print_binary_printk(const struct traced_kernel *kernel, const struct print_format *format,
                               struct bytes data, struct output *out);
