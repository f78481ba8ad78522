/* One sample as perf's script text. A printer holds caches, so each thread needs its own. */
#pragma once

#include "model/filter.h"
#include "model/namer.h"
#include "model/recording.h"
#include "view/json.h"
#include "view/script_fields.h"

struct script_options {
    struct field_choice fields;
    const struct sample_filter *filter; /* or NULL */
    uint32_t shown_records;             /* a bit for each type of side-band record to print */
    bool nanoseconds, no_inlines, hide_stacks, json;
    uint64_t max_stack; /* 0: all */
};

/* Text that is formatted once and copied many times. */
struct prepared {
    const char *text;
    uint32_t size;
};

/* Text that mostly equals the last sample's, and what it was made from. */
struct repeated_text {
    uint64_t made_from[3];
    struct output text;
};

struct script_printer {
    const struct script_options *options;
    struct recording *recording;
    struct resolver *resolver;
    struct namer namer;
    struct sample_tally tally;
    struct output out;
    unsigned name_width; /* of the longest event name */

    VECTOR(struct prepared) function_names, function_files; /* by function id */
    struct map prepared_texts;
    struct arena arena;
    struct output scratch;
    struct map caller_texts; /* by address and place: where in `callers` its text begins, above its size */
    struct output callers;
    struct repeated_text task_text, event_text;
};

struct script_printer *script_printer_new(struct recording *recording, const struct script_options *options);
void script_printer_free(struct script_printer *printer);

/* Comm, ids, CPU and time, for the task that the resolver is in. */
void script_print_start(struct script_printer *printer, unsigned fields, const struct sample *sample,
                        bool has_stack);
/* Period and event name. */
void script_print_event(struct script_printer *printer, unsigned fields, uint64_t period, const char *name);
/* An address with its symbol and file. */
void script_print_code(struct script_printer *printer, unsigned fields, uint64_t address,
                       struct location location);
/* The resolver's stack, a line for each frame. */
void script_print_stack(struct script_printer *printer, unsigned fields, bool cut);
/* The members of a sample's JSON object, with the resolver's stack as its frames. */
void script_sample_members(struct script_printer *printer, const struct sample *sample, bool cut,
                           struct json *json);
/* Filters, counts and prints a sample; the resolver must be in its task. */
void script_print_sample(struct script_printer *printer, unsigned fields, const struct sample *sample,
                         bool counted);
