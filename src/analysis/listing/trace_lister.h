/*
 * Turns the events of a decoded Intel PT trace into the samples that perf's --itrace synthesizes. It keeps
 * each thread's call stack and applies the filter. Each thread that prints needs a lister of its own.
 */
#pragma once

#include "analysis/listing/listing.h"
#include "analysis/listing/sample_lister.h"

enum synthetic {
    SYNTHETIC_INSTRUCTIONS,
    SYNTHETIC_BRANCHES,
    SYNTHETIC_TRANSACTIONS,
    SYNTHETIC_WRITE,
    SYNTHETIC_FREQUENCY,
    SYNTHETIC_COUNT
};

struct synthetic_sample {
    const struct pt_event *event;
    enum synthetic kind;
    unsigned index; /* the position of the instruction in the event's block */
    uint64_t address, period;
};

/* What all listers share. */
struct synthesis {
    struct pt_trace *trace;
    const struct itrace_options *itrace;
    struct event events[SYNTHETIC_COUNT]; /* Only their names are set. */
    bool needs_stacks;                    /* If so, one lister must see all slices, in order. */
    bool needs_cpu_mode;                  /* The `cpu_mode` of each sample is shown. */
};

struct trace_lister {
    const struct synthesis *synthesis;
    struct sample_lister *samples; /* Its resolver, filter and tally serve the synthetic samples too. */
    struct pt_stacks stacks;
    struct pt_thread *thread; /* that of the current slice, or NULL if no stacks are needed */
    /* The event, task, time and period of the current sample. They seldom change from one to the next. */
    struct sample sample;
    bool sample_changed; /* The lister sets this, and the callback may clear it. */
    bool sample_passes;  /* The filter accepts `sample`. */
};

typedef void synthetic_callback(void *context, const struct synthetic_sample *sample);
typedef void trace_error_callback(void *context, const struct pt_slice *slice, const struct pt_event *error);

void trace_lister_free(struct trace_lister *lister);

/* Where an instruction of `block` is. Without a block, the location has only the address. */
struct location trace_lister_locate(const struct trace_lister *lister, const struct pt_block *block,
                                    unsigned index, uint64_t address);

static inline bool trace_lister_has_stack(const struct trace_lister *lister,
                                          const struct synthetic_sample *sample)
{
    return lister->synthesis->itrace->stacks && lister->thread && sample->kind != SYNTHETIC_BRANCHES;
}

/* Puts the sample's stack, or else its own address, into the resolver. Returns whether it is truncated. */
bool trace_lister_fill_stack(struct trace_lister *lister, const struct synthetic_sample *sample);

/* Calls back for each sample and each decoding error of the slice that the options and the filter accept. */
void trace_lister_take(struct trace_lister *lister, const struct pt_slice *slice, struct listing_state state,
                       synthetic_callback *on_sample, trace_error_callback *on_error, void *context);
