/* One sample as perf's script text. */
#pragma once

#include "view/output/json.h"
#include "view/script/script_frames.h"

/* Comm, ids, CPU and time, for the task that the resolver is in. */
void script_print_start(struct script_printer *printer, unsigned fields, const struct sample *sample,
                        bool has_stack);
/* Period and event name. */
void script_print_event(struct script_printer *printer, unsigned fields, uint64_t period, const char *name);
/* The members of a sample's JSON object, with the resolver's stack as its frames. */
void script_sample_members(struct script_printer *printer, const struct sample *sample, bool cut,
                           struct json *json);
/* Appends the lines for one record of the stream, if the options and the filter accept it. */
void script_print_record(struct script_printer *printer, const struct ordered_record *record);
