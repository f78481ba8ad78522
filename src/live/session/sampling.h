/* Turns the user's sampling options into the attributes of each event. */
#pragma once

#include "kernel/events/event_open.h"

enum stack_method { STACKS_UNWIND, STACKS_NONE, STACKS_FRAME_POINTER, STACKS_LBR };

struct stack_choice {
    enum stack_method method;
    uint32_t size; /* The bytes of stack to copy, or the depth of a chain. 0 lets perfglass choose. */
};

enum {
    DEFAULT_FREQUENCY = 999,    /* Not 1000, so that samples do not fall into step with periodic work. */
    LARGEST_STACK_DUMP = 65528, /* The kernel takes a multiple of 8 that fits into 16 bits. */
};

struct sampling_options {
    event_specs events; /* If it is empty, cycles is used, or cpu-clock without a PMU. */
    struct target_options target;
    uint64_t frequency, period; /* -F and -c, or 0. */
    /* It is used if `frequency` and `period` are 0. If it is 0 too, DEFAULT_FREQUENCY is used. */
    uint64_t default_frequency;
    bool has_strict_frequency;   /* Fail instead of lowering a frequency to the kernel's limit. */
    bool only_user, only_kernel; /* --all-user and --all-kernel, which override each event's modifiers. */
    size_t ring_size, aux_size;  /* -m, in bytes. 0 lets perfglass choose. */
    /* The locked memory that the rings must leave free, for example for watchpoints. */
    size_t spare_locked_size;
    struct stack_choice stacks;
    bool stacks_chosen; /* `stacks` is the user's choice rather than the default. */
    bool keep_stacks;   /* Store the stack copies instead of unwinding them. */
    /* Keep only the latest samples. An event's own overwrite or no-overwrite term overrides this. */
    bool overwrite;
    bool trace_snapshots;  /* --snapshot, for Intel PT. */
    bool trace_per_thread; /* --per-thread, for Intel PT. */

    /* Each of these adds a field to the samples. */
    bool sample_cpu, data_addresses, physical_addresses, weights, registers;
    /* The user registers that `registers` adds, by perf's numbers. 0 means those that unwinding uses. */
    uint64_t register_mask;
    uint64_t branch_filter; /* The branch_sample_type, or 0 for no branch stacks. */

    bool wall;          /* Record waits too: see live/waits. */
    bool traces_locks;  /* With `wall`, find the holders of locks too: see live/locks. */
    bool switch_events; /* Record context switches. */
    bool data_mappings; /* Also record mappings that are not executable. */
    bool has_clock;     /* Timestamps come from `clock` instead of the kernel's perf clock. */
    int clock;
    bool starts_disabled;
    bool no_python_frames; /* See live/readers/interpreters.h. */
    bool is_python;        /* Python frames will be read from the target: see live/readers/python_rate.h. */
    bool no_node_flags;    /* See live/runtimes/node_flags.h. */
    /* Which event sampling_configure chose, if the user gave none. */
    enum { DEFAULT_UNUSED, DEFAULT_CYCLES, DEFAULT_CLOCK } default_event;
};

/* These three parse the values of --call-graph, -j and -k. */
bool stack_choice_parse(const char *text, struct stack_choice *choice, struct error *error);
bool branch_filter_parse(const char *text, uint64_t *filter, struct error *error);
bool clock_parse(const char *text, int *clock, struct error *error);
/* Parses --user-regs: names such as "ax,sp", or NULL for all registers. */
bool register_mask_parse(const char *text, uint64_t *mask, struct error *error);
/*
 * Parses -m: "PAGES" or a size with a unit, then optionally ",PAGES" for the AUX area. Rounds up to a power
 * of two.
 */
bool ring_sizes_parse(const char *text, struct sampling_options *options, struct error *error);
void sampling_options_free(struct sampling_options *options);

/*
 * Chooses the default event, and fills in every spec's attributes. Appends remarks for the user to `notes`.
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
/* Estimates the bytes that one second of samples takes in one CPU's ring. */
uint64_t sampling_bytes_per_second(const struct perf_event_attr *attr);
/*
 * Chooses the size of the stack copies, where the user gave none, so that a ring of this size holds enough of
 * them.
 */
bool sampling_fit_ring(struct sampling_options *options, size_t ring_size, text_list *notes,
                       struct error *error);

/* The present time on the clock that the records use. */
uint64_t sampling_clock_now(const struct sampling_options *options);
/* Whether the kernel may swap the event contexts of the target's tasks. exit_times.h says what that costs. */
bool sampling_allows_swaps(const struct target *target);
