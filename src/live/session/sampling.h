/* What the user asked to sample, and the attributes that follow from it. */
#pragma once

#include "kernel/events/event_open.h"

enum stack_method { STACKS_UNWIND, STACKS_NONE, STACKS_FRAME_POINTER, STACKS_LBR };

struct stack_choice {
    enum stack_method method;
    uint32_t size; /* of the dump, or the depth of a chain; 0: choose */
};

enum { DEFAULT_FREQUENCY = 999, LARGEST_STACK_DUMP = 65528 };

struct sampling_options {
    event_specs events; /* none: cycles, or cpu-clock where there is no PMU */
    struct target_options target;
    uint64_t frequency, period;
    size_t ring_size, aux_size; /* in bytes; 0: choose */
    size_t spare_locked_size;   /* locked memory that the rings must leave for others, such as watchpoints */
    struct stack_choice stacks;
    bool stacks_chosen, keep_stacks;
    bool overwrite;
    bool trace_snapshots, trace_per_thread; /* of Intel PT */
    bool sample_cpu, data_addresses, physical_addresses, weights, switch_events, data_mappings, registers;
    uint64_t branch_filter;
    bool has_clock;
    int clock;
    bool starts_disabled;
    enum { DEFAULT_UNUSED, DEFAULT_CYCLES, DEFAULT_CLOCK } default_event; /* set by sampling_configure */
};

bool stack_choice_parse(const char *text, struct stack_choice *choice, struct error *error);
bool branch_filter_parse(const char *text, uint64_t *filter, struct error *error);
bool clock_parse(const char *text, int *clock, struct error *error);
/* "PAGES" or a size with a unit, then optionally ",PAGES" for the AUX area. Rounds up to a power of two. */
bool ring_sizes_parse(const char *text, struct sampling_options *options, struct error *error);
void sampling_options_free(struct sampling_options *options);

/* Chooses the default event, and fills in every spec's attributes. Appends remarks for the user to `notes`.
 */
bool sampling_configure(struct sampling_options *options, const struct target *target, text_list *notes,
                        struct error *error);
/* The attributes of the dummy event that carries the side-band records. */
struct perf_event_attr sampling_side_band_attr(const struct sampling_options *options,
                                               const struct target *target);
static inline bool sampling_maps_data(const struct sampling_options *options)
{
    return options->data_addresses || options->data_mappings;
}

bool sampling_overwrites(const struct sampling_options *options, const struct event_spec *spec);
/* Whether any event that samples by time overwrites. */
bool sampling_overwrites_time(const struct sampling_options *options);
/* Whether the recorder unwinds this event's samples and stores only their chains. */
bool sampling_unwinds(const struct sampling_options *options, const struct perf_event_attr *attr);
/* The bytes that a second of samples takes in one CPU's ring, at a guess. */
uint64_t sampling_bytes_per_second(const struct perf_event_attr *attr);
/* Shrinks the stack dumps that the user left to us, so that a ring of this size holds enough of them. */
bool sampling_fit_ring(struct sampling_options *options, size_t ring_size, text_list *notes,
                       struct error *error);
