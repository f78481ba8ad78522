/* A recording's samples in time order, formatted on all cores. */
#pragma once

#include "model/time_order.h"
#include "view/output/sink.h"
#include "view/script/script_line.h"

struct health script_print(struct recording *recording, const struct script_options *options,
                           struct sink *sink);

/* The steps of that, for a view that adds lines of its own. The result is the fields by event, to be freed.
 */
unsigned *script_begin(const struct recording *recording, const struct script_options *options,
                       struct sink *sink);
/* Start with a zeroed `sample`, and reuse it. */
void script_print_record(struct script_printer *printer, const unsigned *fields,
                         const struct ordered_record *ordered, struct sample *sample);
void script_end(const struct script_options *options, const struct health *health, struct sink *sink);
