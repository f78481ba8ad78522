/*
 * A tracepoint's data as the kernel would print it, through libtraceevent. That library trusts formats and
 * data, and has process-wide state, so each call here is guarded and takes one lock.
 */
#pragma once

#include "base/output.h"

enum { LARGEST_EVENT = 1 << 16 };

struct event_format {
    const char *system;
    struct bytes text;
    bool is_trusted; /* it came from the running kernel, not from a file */
    bool parse_tried;
    struct tep_event *parsed;
};

struct event_printer;

/* `printk` and `kallsyms` may be empty. */
struct event_printer *event_printer_new(bool big_endian, uint32_t long_size, struct bytes printk,
                                        struct bytes kallsyms);
void event_printer_free(struct event_printer *printer);
/* Appends the fields; false if the format or the data defeat the library. `data` is at most LARGEST_EVENT. */
bool event_printer_print(struct event_printer *printer, struct event_format *format, struct bytes data,
                         struct output *out);
