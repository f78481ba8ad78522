/*
 * Holds what one thread needs to print samples: its output buffer, and caches of text that is formatted
 * once and copied often.
 */
#pragma once

#include "analysis/listing/sample_lister.h"
#include "view/script/script_fields.h"

struct script_options {
    struct field_choice fields;
    const struct sample_filter *filter; /* or NULL */
    uint32_t shown_records;             /* a bit for each type of side-band record to print */
    bool nanoseconds, no_inlines, hide_stacks, json;
    bool times_from_first, times_from_previous; /* --reltime and --deltatime */
    bool hides_offsets_of_unnamed; /* Print "[unknown]" instead of "file+0xoffset", as perf does. */
    uint64_t max_stack;            /* 0: all */
};

/* With relative times, each line depends on those before it, so one printer must print them all. */
static inline bool script_has_relative_times(const struct script_options *options)
{
    return options->times_from_first || options->times_from_previous;
}

static inline const char *script_function_name(const struct script_options *options,
                                               const struct function *function)
{
    return function->absence && options->hides_offsets_of_unnamed ? "[unknown]" : function->name;
}

/* Text that is formatted once and copied many times. */
struct prepared {
    const char *text;
    uint32_t size;
};

struct prepared_function {
    struct prepared name, file;
};

/* Text that is usually the same as for the previous sample, and the values that it was made from. */
struct repeated_text {
    uint64_t made_from[3];
    struct output text;
};

/* What the options mean for one recording. All printers share it. */
struct script_plan {
    struct recording *recording;
    const struct script_options *options;
    unsigned *fields;            /* by event: the fields to print */
    enum sample_detail *details; /* by event: what those fields need */
};

void script_plan_init(struct script_plan *plan, struct recording *recording,
                      const struct script_options *options);
void script_plan_free(struct script_plan *plan);

struct script_printer {
    const struct script_options *options;
    const unsigned *fields; /* by event */
    struct sample_lister lister;
    struct output out;
    unsigned name_width;  /* the width of the longest event name */
    uint64_t time_origin; /* What relative times count from. It is 0 until a line has had a time. */

    VECTOR(struct prepared_function) functions; /* by id */
    struct map prepared_texts;                  /* the results of script_prepare, which are kept in `arena` */
    struct arena arena;
    struct output scratch;
    /*
     * From a call site to its text in `callers`: the offset in the upper 32 bits, and the size in the lower.
     */
    struct map caller_texts;
    struct output callers;
    struct repeated_text task_texts[64], event_text; /* `task_texts` is indexed by thread id. */
};

struct script_printer *script_printer_new(const struct script_plan *plan);
void script_printer_free(struct script_printer *printer);

enum { ADDRESS_WIDTH = 16 };
/* A text up to this size is copied as exactly this many bytes, which needs no call of memcpy. */
enum { SHORT_COPY = 64 };

enum text_role { AS_COMM, AS_EVENT, AS_FILE };

/*
 * Formats a name for its role, right-aligned in `width`. The result is cached by the address of `text`,
 * so that must not be freed or changed.
 */
struct prepared script_prepare(struct script_printer *printer, const char *text, enum text_role use,
                               unsigned width);
/* Fills in the function's item of `functions`. */
void script_prepare_function(struct script_printer *printer, const struct function *function);

ALWAYS_INLINE void prepared_put(struct output *out, struct prepared text)
{
    if (LIKELY(text.size <= SHORT_COPY)) {
        memcpy(output_room(out, SHORT_COPY), text.text, SHORT_COPY);
        out->size += text.size;
    } else {
        output_bytes(out, text.text, text.size);
    }
}
