/* Prints one record as perf script does, or one sample as JSON. */
#pragma once

#include "view/output/json.h"
#include "view/script/script_frames.h"

/* Prints the comm, ids, CPU and time. The comm is that of the resolver's current task. */
void script_print_start(struct script_printer *printer, unsigned fields, const struct sample *sample,
                        bool has_stack);
/* Prints the period and the event's name. */
void script_print_event(struct script_printer *printer, unsigned fields, uint64_t period, const char *name);
/* Writes the members of a sample's JSON object. Its frames are the resolver's stack. */
void script_sample_members(struct script_printer *printer, const struct sample *sample, bool truncated,
                           struct json *json);
/* Appends the lines for one record of the stream, if the options and the filter accept it. */
void script_print_record(struct script_printer *printer, const struct ordered_record *record);
