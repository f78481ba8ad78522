/*
 * An open perf.data file. Its side-band records (mmap, comm, fork and exit) have been applied to a machine.
 * Its records are indexed in runs: stretches of consecutive records, which any thread may read in any order.
 */
#pragma once

#include "format/appendix.h"
#include "format/tracepoint/tracepoints.h"
#include "model/health/health.h"
#include "model/stacks/resolver.h"

struct recording {
    struct perf_file file;
    struct machine *machine;
    struct record_tally tally;
    struct account account;
    struct tracepoints *tracepoints; /* or NULL */
    VECTOR(struct record_run) runs;
    VECTOR(struct auxtrace) auxtraces;
    /* Its hardware trace is being decoded, so health need not say that it is ignored. */
    bool decoded_aux;
    /* The task records show the command's start and exit: see model/tasks/command_span.h. */
    bool saw_whole_command;
    uint64_t first_time, last_time; /* the first and last timestamps of the samples */
    /* If some records lack a time, their position in the file orders them instead. */
    bool ordered_by_position;
    struct map deferred_chains; /* see struct resolver */
    /* Maps a sample's position to the increase of each of its counter values. */
    struct map counter_deltas;
    struct arena arena;
};

struct recording *recording_open(const char *path, const struct naming_options *options, struct error *error);
/* Takes ownership of an open file. */
struct recording *recording_index(struct perf_file *file, const struct naming_options *options,
                                  struct error *error);
void recording_close(struct recording *recording);

static inline void recording_release(struct recording **recording)
{
    recording_close(*recording);
}

/* A cursor over one block of the file's appendix; it is empty if there is none. */
static inline struct cursor recording_block(const struct recording *recording, enum appendix_block number)
{
    return appendix_block(output_contents(&recording->file.appendix), number);
}

struct resolver *recording_new_resolver(struct recording *recording);
/* Gathers the input of health_assess, from the file and from the tally of its samples. */
struct health_facts recording_facts(const struct recording *recording, const struct sample_tally *samples);

/*
 * A record's order time, by which the machine's history is indexed. It is the record's own time or, if some
 * records have none, its position in the file.
 */
ALWAYS_INLINE uint64_t recording_order_time(const struct recording *recording, uint64_t time,
                                            uint64_t position)
{
    return UNLIKELY(recording->ordered_by_position) ? position : time;
}

/*
 * A sample with counter values stands for one sample of each counted event, weighted by that counter's
 * growth. Sets the event and period for counter `index`; false if it did not grow or is unknown.
 */
bool recording_select_counter(const struct recording *recording, uint64_t position, size_t index,
                              struct sample *sample);

/* `worker` is as for workers_run. */
typedef void sample_visitor(void *context, unsigned worker, const struct sample *sample, uint64_t position);
/* Visits every sample, on all cores and in no order. Returns how many were malformed. */
uint64_t recording_visit_samples(const struct recording *recording, sample_visitor *visit, void *context);

/* May take any number of samples off the front of `records`, which are then not visited. */
typedef void sample_skimmer(void *context, unsigned worker, struct cursor *records);
/* As recording_visit_samples, with `skim` called after each visit. */
uint64_t recording_skim_samples(const struct recording *recording, sample_visitor *visit,
                                sample_skimmer *skim, void *context);

/* Neighbouring runs, for one thread to read. */
struct run_batch {
    const struct record_run *first, *end;
};
typedef VECTOR(struct run_batch) run_batches;
void recording_batches(const struct recording *recording, run_batches *batches);
/* Releases the memory behind a batch that has been read. */
void recording_release_batch(const struct recording *recording, struct run_batch batch);

ALWAYS_INLINE struct cursor recording_run_cursor(const struct recording *recording,
                                                 const struct record_run *run)
{
    return (struct cursor){.at = run->start, .end = run->end, .swapped = recording->file.events.swapped};
}

ALWAYS_INLINE uint64_t run_position(const struct record_run *run, const struct record *record)
{
    return run->position + (uint64_t)(record->start - run->start);
}
